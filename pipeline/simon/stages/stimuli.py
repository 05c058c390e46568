"""The photographs, as one array."""

import os
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np
import xarray as xr

from simon.artifacts import store
from simon.artifacts.artifact import Artifact
from simon.artifacts.jobs.job import Job
from simon.artifacts.jobs.rows import fill_by_image
from simon.artifacts.records import DONE, read_record
from simon.core.errors import SimonError
from simon.datasets.copies import find_copies, thumbnail
from simon.datasets.dataset import Stimulus
from simon.datasets.photographs import read_stimulus
from simon.datasets.registry import DATASETS

_CHECKED = "checked_for_copies"
_MOST_SHOWN = 10
PIXEL_DIMS = ("y", "x", "colour")
COLOURS = {"colour": ("colour", ["red", "green", "blue"])}


def stimuli(job: Job) -> None:
    table = [
        stimulus
        for split, source in job.artifact.sources.items()
        for stimulus in DATASETS[source.dataset].list_stimuli(job.root, split, source)
    ]
    *columns, paths = zip(*table, strict=True)
    labels = dict(zip(("image", "split", "concept"), columns, strict=True))
    with ThreadPoolExecutor(int(os.environ.get("OMP_NUM_THREADS", 0)) or None) as pool:
        fill_by_image(
            job,
            {"stimuli": PIXEL_DIMS},
            {name: ("image", values) for name, values in labels.items()},
            lambda rows: (np.stack(list(pool.map(read_stimulus, paths[rows]))),),
            lambda pixels: [pixels],
            labels=COLOURS,
        )
    job.notes[_CHECKED] = True
    _refuse_copies(store.read(job.output / "stimuli.zarr"))


def check_stored_stimuli(root: Path, artifact: Artifact) -> None:
    """Refuse copies among stimuli that the first release stored, and so never checked."""
    if artifact.is_finished(root) and _CHECKED not in read_record(root / artifact.path, only=DONE):
        _refuse_copies(store.read(root / artifact.path / "stimuli.zarr"))


def _refuse_copies(array: xr.DataArray) -> None:
    labels = zip(*(array[name].values.tolist() for name in ("image", "split", "concept")), strict=True)
    stimuli = [Stimulus(image, split, concept, path="") for image, split, concept in labels]
    starts = range(0, len(array), store.SHARD_ROWS)
    thumbnails = (
        thumbnail(pixels) for start in starts for pixels in array[start : start + store.SHARD_ROWS].values
    )
    copies = find_copies(stimuli, thumbnails, lambda row: array[row].values, has_folds=True)
    if first_few := list(islice(copies, _MOST_SHOWN)):
        raise SimonError("\n".join([*first_few, "`simon validate` lists all such pairs."]))
