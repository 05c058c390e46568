"""Runs that are made of other runs: the best of some candidates, and an ensemble."""

import shutil
from pathlib import Path
from typing import Any

import torch
import xarray as xr

from simon.alignment.retrieval import ensemble_distances
from simon.alignment.saved import write_ensemble
from simon.alignment.selection import HELD_OUT
from simon.artifacts import store
from simon.artifacts.jobs.job import Job
from simon.artifacts.records import DONE, DONE_COPY, read_record
from simon.core.files import write_json
from simon.stages.runs.scores import read_scores
from simon.stages.runs.scoring import write_distances, write_scores


def read_parts(job: Job) -> tuple[list[Path], list[dict[str, Any]]]:
    """Return the checked folder and the scores of each run that this one is made of."""
    folders = [job.root / part.path for part in job.artifact.inputs.values()]
    for folder in folders:
        read_record(folder)
    return folders, [read_scores(folder) for folder in folders]


def copy_run(job: Job, folder: Path) -> None:
    shutil.copytree(folder, job.output, ignore=shutil.ignore_patterns(DONE, DONE_COPY), dirs_exist_ok=True)


def choose(job: Job) -> None:
    """By the held-out concepts alone, which all candidates share. A tie goes to the first."""
    folders, scores = read_parts(job)
    held_out = [own["selection"]["held_out_score"] for own in scores]
    best = held_out.index(max(held_out))
    copy_run(job, folders[best])
    choice = {
        "chosen": job.settings["candidates"][best],
        "by": HELD_OUT.monitors,
        "candidates": [
            {"settings": point, "held_out_score": score}
            for point, score in zip(job.settings["candidates"], held_out, strict=True)
        ],
    }
    write_json(job.output / "scores.json", scores[best] | {"choice": choice})


def ensemble(job: Job) -> None:
    folders, scores = read_parts(job)
    names = job.settings["ensemble"]
    if job.settings["keeps_weights"]:
        write_ensemble(job.output, dict(zip(names, folders, strict=True)), job.artifact.simulated)
    kept = ("top1", "top5", "pairwise", "selection", "choice", "calibration")
    controls = [own["time_alone"] for own in scores if own.get("time_alone")]
    more = {
        "selection": {
            "rule": "each member's own",
            "uses_test_images": any(own["selection"]["uses_test_images"] for own in scores),
        },
        "notes": list(dict.fromkeys(note for own in scores for note in own.get("notes", []))),
        "time_alone": min(controls, key=lambda control: control["p_value"], default=None),
        "members": {
            name: {k: own[k] for k in kept if k in own} for name, own in zip(names, scores, strict=True)
        },
        **{name: scores[0][name] for name in ("calibration",) if name in scores[0]},
    }
    if "ranks" not in scores[0]:  # the members were trained on all trials
        write_scores(job, {}, more)
        return
    # Members that clean differently can lose different images.
    parts = xr.align(*(store.read(folder / "distances.zarr") for folder in folders), join="inner")
    distances = ensemble_distances([torch.from_numpy(part.values) for part in parts])
    write_distances(job, distances.numpy(), parts[0].image.values, more)
