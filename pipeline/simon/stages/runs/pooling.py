"""Pools the runs of a cross-validation's folds into one result."""

import numpy as np
import xarray as xr

from simon.alignment.verdict import judge
from simon.artifacts import store
from simon.artifacts.artifact import of_stage
from simon.artifacts.jobs.job import Job
from simon.stages.runs import RunKind
from simon.stages.runs.combined import (
    any_uses_test_images,
    copy_run,
    distinct_notes,
    excerpt,
    read_input_runs,
)
from simon.stages.runs.inputs import RunInputs
from simon.stages.runs.scoring import write_scores
from simon.stages.runs.time_control import pool_time_controls

_OF_EACH_FOLD = ("gallery_size", "top1", "top5", "pairwise", "selection", "schedule", "choice", "members")


def pool_folds(job: Job) -> None:
    # The folds come first. If a model is kept, the run that trained it on all trials follows them.
    folders, runs = read_input_runs(job)
    n_folds = job.settings["folds"]
    folds = runs[:n_folds]
    galleries = [store.read(folder / "distances.zarr").load() for folder in folders[:n_folds]]
    if job.settings["keeps_weights"]:
        copy_run(job, folders[-1])
    _write_pooled_distances(job, galleries)
    verdict = judge([gallery.values for gallery in galleries], _trains_on_the_tested_subject(job))

    # What is not pooled describes the saved model or, where none is kept, the last fold's.
    pooled_names = {*verdict, "ranks", "confounded_by_time"}
    facts = {name: value for name, value in runs[-1].items() if name not in pooled_names}
    facts["selection"] = facts["selection"] | {"uses_test_images": any_uses_test_images(folds)}
    facts["notes"] = distinct_notes(folds)
    facts["time_alone"] = pool_time_controls([fold["time_alone"] for fold in folds])
    facts["fold_results"] = [excerpt(fold, _OF_EACH_FOLD) for fold in folds]
    facts["ranks"] = {image: rank for fold in folds for image, rank in fold["ranks"].items()}
    write_scores(job, verdict, facts)


def _trains_on_the_tested_subject(job: Job) -> bool:
    trained_runs = [run for run in of_stage("runs", [job.artifact]) if run.kind == RunKind.TRAINED]
    return any(job.settings["subject"] in RunInputs(run).training_subjects for run in trained_runs)


def _write_pooled_distances(job: Job, galleries: list[xr.DataArray]) -> None:
    """Write one matrix of all images, in which the distance to an image of another fold is NaN."""
    images = np.concatenate([gallery.image.values for gallery in galleries])
    folds = np.concatenate([np.full(len(gallery), fold) for fold, gallery in enumerate(galleries, 1)])
    labels = {"image": ("image", images), "candidate": ("candidate", images), "fold": ("image", folds)}
    pooled = job.create("distances", ("image", "candidate"), (len(images), len(images)), np.float64, labels)
    start = 0
    for gallery in galleries:
        in_fold = slice(start, start + len(gallery))
        rows = np.full((len(gallery), len(images)), np.nan)
        rows[:, in_fold] = gallery.values
        pooled[in_fold] = rows
        start = in_fold.stop
