"""Pools the runs of a cross-validation's folds into one result."""

from typing import Any

import numpy as np
import xarray as xr

from simon.alignment.verdict import judge
from simon.artifacts import store
from simon.artifacts.artifact import with_ancestors
from simon.artifacts.jobs.job import Job
from simon.stages.runs.combined import copy_run, read_parts
from simon.stages.runs.scoring import write_scores
from simon.stages.runs.time_control import pool_time_controls

_OF_EACH_FOLD = ("gallery_size", "top1", "top5", "pairwise", "selection", "schedule", "choice", "members")


def pool_folds(job: Job) -> None:
    folders, scores = read_parts(job)
    n_folds = job.settings["folds"]
    of_folds = scores[:n_folds]
    galleries = [store.read(folder / "distances.zarr").load() for folder in folders[:n_folds]]
    if job.settings["keeps_weights"]:
        copy_run(job, folders[-1])
    _write_distances(job, galleries)
    verdict = judge([gallery.values for gallery in galleries], _trains_on_the_tested_subject(job))

    # The rest describes the saved model or, where none is kept, the last fold's.
    facts: dict[str, Any] = {
        name: value
        for name, value in scores[-1].items()
        if name not in (*verdict, "ranks", "confounded_by_time")
    }
    uses_test_images = any(own["selection"]["uses_test_images"] for own in of_folds)
    facts["selection"] = facts["selection"] | {"uses_test_images": uses_test_images}
    facts["notes"] = list(dict.fromkeys(note for own in of_folds for note in own["notes"]))
    facts["time_alone"] = pool_time_controls([own["time_alone"] for own in of_folds])
    facts["fold_results"] = [{name: own[name] for name in _OF_EACH_FOLD if name in own} for own in of_folds]
    facts["ranks"] = {image: rank for own in of_folds for image, rank in own["ranks"].items()}
    write_scores(job, verdict, facts)


def _trains_on_the_tested_subject(job: Job) -> bool:
    runs = with_ancestors([job.artifact]).values()
    return any(job.settings["subject"] in run.settings.get("training_subjects", ()) for run in runs)


def _write_distances(job: Job, galleries: list[xr.DataArray]) -> None:
    """Write one matrix of all images, in which the distance to an image of another fold is NaN."""
    images = np.concatenate([gallery.image.values for gallery in galleries])
    folds = np.concatenate([np.full(len(gallery), fold) for fold, gallery in enumerate(galleries, 1)])
    labels = {"image": ("image", images), "candidate": ("candidate", images), "fold": ("image", folds)}
    pooled = job.create("distances", ("image", "candidate"), (len(images),) * 2, np.float64, labels)
    start = 0
    for gallery in galleries:
        own = slice(start, start + len(gallery))
        rows = np.full((len(gallery), len(images)), np.nan)
        rows[:, own] = gallery.values
        pooled[own] = rows
        start = own.stop
