"""Builds an artifact without computing any image twice, and says beforehand how many are left to compute."""

import sys
from collections.abc import Hashable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simon.artifacts.artifact import Artifact, of_stage
from simon.artifacts.reuse.choosing import Reuse, UnusableDonorError, most_origins
from simon.artifacts.reuse.donors import RowKeys, find_donors, input_arithmetic, same_work
from simon.artifacts.reuse.images import (
    ImageList,
    hash_stimuli,
    images_of_stimuli,
    list_old_stimuli,
    read_images,
    write_images,
)
from simon.stages import STAGES
from simon.stages.stimuli import list_photographs

if TYPE_CHECKING:
    from simon.artifacts.jobs.job import Job


def images_to_compute(root: Path, artifacts: Iterable[Artifact]) -> dict[str, int]:
    """Return, by key, how many images are left to compute for those of the artifacts that have donors.

    It imports neither NumPy nor torch. So it takes the number format to be that of the best donors, and
    it knows those of the first release only once the present stimuli are built.
    """
    lists: dict[str, ImageList | None] = {}  # by the stimuli's key
    counts = {}
    for artifact in artifacts:
        if not STAGES[artifact.stage].row_depends_on or not same_work(root, artifact):
            continue
        stimuli = stimuli_of(artifact)
        if stimuli.key not in lists:
            lists[stimuli.key] = _planned_images(root, stimuli)
        if images := lists[stimuli.key]:
            keys_of = row_keys(artifact, knows_pixels=all(images.pixels))
            origins = most_origins(keys_of(images), find_donors(root, artifact, keys_of))
            counts[artifact.key] = len(images.ids) - len(origins)
    return counts


def _planned_images(root: Path, stimuli: Artifact) -> ImageList | None:
    if images := images_of_stimuli(root, root / stimuli.path):
        return images
    if all(source.files(root) for source in stimuli.sources.values()):
        return list_photographs(root, stimuli)
    return None


def row_keys(artifact: Artifact, knows_pixels: bool = True) -> RowKeys:
    """Return what tells the artifact's rows apart. Until the pixels are known, the files stand for them."""
    field = STAGES[artifact.stage].row_depends_on
    assert field
    if field == "pixels" and not knows_pixels:
        field = "files"
    ids_matter = any(STAGES[upstream.stage].depends_on_image_ids(upstream) for upstream in artifact.lineage())
    return partial(_row_keys, field=field, ids_matter=ids_matter)


def _row_keys(images: ImageList, field: str, ids_matter: bool) -> Sequence[Hashable]:
    contents: list[str] = getattr(images, field)
    if ids_matter:
        return list(zip(contents, images.ids, strict=True))
    return contents


def stimuli_of(artifact: Artifact) -> Artifact:
    (stimuli,) = of_stage("stimuli", [artifact])
    return stimuli


def build_with_reuse(job: "Job", other_workspaces: Sequence[Path] = ()) -> None:
    """Do the job's work. If every row can be copied, the stage loads no network and needs no weights."""
    from simon.artifacts.jobs.job import WHOLE

    stage = STAGES[job.artifact.stage]
    images = None
    if stage.row_depends_on:
        for workspace in (job.root, *other_workspaces):
            list_old_stimuli(job.root, workspace)
        images = _images_of(job)
    if images:
        keys_of = row_keys(job.artifact)
        donors = find_donors(job.root, job.artifact, keys_of, other_workspaces)
        of_inputs = input_arithmetic(job.root, job.artifact, stimuli_of(job.artifact).key)
        job.reuse = Reuse(keys_of(images), donors, of_inputs)

    if not _copy_every_row(job):
        stage.build(job)
    if job.part != WHOLE:
        return
    stage.finish(job)
    if images:
        if job.artifact.stage == "stimuli":
            images = hash_stimuli(job.output)._replace(files=images.files)
        offer_for_reuse(job, images, job.reuse.input_arithmetic)
        if summary := describe_reuse(job.notes):
            print(f"{job.title(job.artifact.stage)}: {summary}", file=sys.stderr)


def describe_reuse(record: dict[str, Any]) -> str:
    """Return a sentence that counts the reused and the computed images, or nothing if none was reused."""
    if not record.get("images_reused"):
        return ""
    return f"Images reused: {record['images_reused']:,}. Computed: {record['images_computed']:,}."


def offer_for_reuse(job: "Job", images: ImageList, of_inputs: str) -> None:
    """Store all that lets the artifact be a donor, even where none of its inputs is left."""
    write_images(job.output, images)
    job.notes |= {"stimuli": stimuli_of(job.artifact).key, "input_arithmetic": of_inputs}


def _images_of(job: "Job") -> ImageList | None:
    """Return the job's images. They are unknown to a clone that has only pulled the first release's maps."""
    if job.artifact.stage == "stimuli":
        return list_photographs(job.root, job.artifact)
    for upstream in job.artifact.prerequisites():
        if images := read_images(job.root / upstream.path):
            return images
    return images_of_stimuli(job.root, job.root / stimuli_of(job.artifact).path)


def _copy_every_row(job: "Job") -> bool:
    """Return whether the donors have every row, and if so copy them. A part leaves that to the whole."""
    from simon.artifacts import store
    from simon.artifacts.jobs.checkpoints import has_checkpoints
    from simon.artifacts.jobs.job import WHOLE, open_array
    from simon.artifacts.reuse.copying import copy_rows

    # The stimuli have no input to take their labels from, and rows that are computed already must stay.
    if job.artifact.stage == "stimuli" or has_checkpoints(job):
        return False
    while origins := job.reuse.all_origins():
        if job.part != WHOLE:
            return True
        first_input = open_array(job.root, next(job.artifact.prerequisites()))
        try:
            copy_rows(job, origins, store.labels_along(first_input, "image"))
        except UnusableDonorError as error:
            job.reuse.give_up(error)
        else:
            job.notes |= {"images_computed": 0, "seconds_computing": 0.0}
            return True
    return False
