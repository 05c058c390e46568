"""The stage that reads the photographs into one array of 224 by 224 pixels."""

import os
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from simon.artifacts.artifact import Artifact
from simon.artifacts.receipts import Receipts
from simon.artifacts.records import read_notes
from simon.artifacts.reuse.images import ImageList, short_hash
from simon.core.errors import SimonError
from simon.datasets.dataset import Stimulus
from simon.stages.common.costs import PIXELS, Cost, dataset_of
from simon.stages.common.stage import ImageStage

if TYPE_CHECKING:
    from simon.artifacts.jobs.job import Job
    from simon.stages.plan import Plan


PIXEL_DIMS = ("y", "x", "colour")
COLOURS = {"colour": ("colour", ["red", "green", "blue"])}
_CHECKED_FOR_COPIES = "checked_for_copies"
_MOST_COPIES_SHOWN = 10


class Stimuli(ImageStage):
    name = "stimuli"
    rule = "resize_stimuli"
    uses_device = False
    shows_photographs = True
    row_depends_on = "files"
    image_bytes = 3 * PIXELS

    def plan(self, plan: "Plan") -> Artifact:
        return self.artifact(sources=plan.inputs.image_sources(plan.dataset))

    def build(self, job: "Job") -> None:
        import numpy as np

        from simon.artifacts.jobs.rows import fill_by_image
        from simon.datasets.common.photographs import read_stimulus

        stimuli = _list_stimuli(job.root, job.artifact)
        paths = np.array([stimulus.path for stimulus in stimuli], dtype=object)
        labels = {
            "image": ("image", [stimulus.image for stimulus in stimuli]),
            "split": ("image", [stimulus.split for stimulus in stimuli]),
            "concept": ("image", [stimulus.concept for stimulus in stimuli]),
        }
        with ThreadPoolExecutor(int(os.environ.get("OMP_NUM_THREADS", 0)) or None) as pool:
            fill_by_image(
                job,
                {"stimuli": PIXEL_DIMS},
                labels,
                read=lambda rows: (np.stack(list(pool.map(read_stimulus, paths[rows]))),),
                compute=lambda pixels: [pixels],
                labels=COLOURS,
            )

    def finish(self, job: "Job") -> None:
        job.notes[_CHECKED_FOR_COPIES] = True
        _refuse_copies(job.output)

    def image_cost(self, artifact: Artifact) -> Cost:
        return Cost(seconds=0.003)

    def memory_mb(self, root: Path, artifact: Artifact) -> int:
        return 1500


def list_photographs(root: Path, artifact: Artifact) -> ImageList:
    """Return the images that some stimuli are made from, without their pixels."""
    checksums: dict[str, str] = {}  # by the file's path
    for source in artifact.sources.values():
        paths = source.files(root)
        checksums |= {paths[name]: checksum for name, checksum in Receipts(root).hashes(source).items()}
    stimuli = _list_stimuli(root, artifact)
    return ImageList(
        ids=[stimulus.image for stimulus in stimuli],
        concepts=[stimulus.concept for stimulus in stimuli],
        files=[
            short_hash(f"{checksums[stimulus.path]} {artifact.revision}".encode()) for stimulus in stimuli
        ],
        pixels=[""] * len(stimuli),
    )


def _list_stimuli(root: Path, artifact: Artifact) -> list[Stimulus]:
    stimuli = []
    for split, source in artifact.sources.items():
        stimuli += dataset_of(artifact).list_stimuli(root, split, source)
    return stimuli


def check_stored_stimuli(root: Path, artifact: Artifact) -> None:
    """Refuse copies among stimuli that the first release stored, and so never checked."""
    if artifact.is_finished(root) and _CHECKED_FOR_COPIES not in read_notes(root / artifact.path):
        _refuse_copies(root / artifact.path)


def _refuse_copies(folder: Path) -> None:
    """Raise if a picture is both trained on and tested, under two names."""
    from simon.artifacts import store
    from simon.datasets.common.copies import find_copies, thumbnail

    array = store.read(folder / "stimuli.zarr")
    labels = zip(
        array.image.values.tolist(), array.split.values.tolist(), array.concept.values.tolist(), strict=True
    )
    stimuli = [Stimulus(image, split, concept, path="") for image, split, concept in labels]
    shards = (
        array[start : start + store.SHARD_ROWS].values for start in range(0, len(array), store.SHARD_ROWS)
    )
    thumbnails = (thumbnail(pixels) for shard in shards for pixels in shard)
    copies = find_copies(stimuli, thumbnails, lambda row: array[row].values, has_folds=True)
    if first_few := list(islice(copies, _MOST_COPIES_SHOWN)):
        raise SimonError("\n".join([*first_few, "`simon validate` lists all such pairs."]))


STAGE = Stimuli()
