"""Runs that are made of other runs: the best of some candidates, and an ensemble."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import xarray as xr

from simon.alignment.schedule import HELD_OUT_SCORE
from simon.artifacts import store
from simon.artifacts.artifact import of_stage
from simon.artifacts.jobs.job import Job
from simon.artifacts.records import DONE, DONE_COPY, read_record
from simon.core.files import write_json
from simon.stages.runs.scores import SCORES, Scores, read_scores
from simon.stages.runs.scoring import write_distances, write_scores

_OF_EACH_MEMBER = ("top1", "top5", "pairwise", "selection", "choice", "calibration")


def read_input_runs(job: Job) -> tuple[list[Path], list[Scores]]:
    """Return the checked folder and the scores of each run that this one is made of."""
    folders = [job.root / run.path for run in job.artifact.inputs.values()]
    for folder in folders:
        read_record(folder)
    return folders, [read_scores(folder) for folder in folders]


def copy_run(job: Job, folder: Path) -> None:
    shutil.copytree(folder, job.output, ignore=shutil.ignore_patterns(DONE, DONE_COPY), dirs_exist_ok=True)


def any_uses_test_images(runs: Sequence[Scores]) -> bool:
    return any(run["selection"]["uses_test_images"] for run in runs)


def distinct_notes(runs: Sequence[Scores]) -> list[str]:
    return list(dict.fromkeys(note for run in runs for note in run.get("notes", [])))


def excerpt(scores: Scores, names: Sequence[str]) -> Scores:
    """Return those of the named scores that the run has."""
    return {name: scores[name] for name in names if name in scores}


def choose(job: Job) -> None:
    """Copy the candidate that is best on the held-out concepts, which all share. A tie goes to the first."""
    folders, candidates = read_input_runs(job)
    held_out_scores = [candidate["selection"]["held_out_score"] for candidate in candidates]
    best = held_out_scores.index(max(held_out_scores))
    copy_run(job, folders[best])
    choice = {
        "chosen": job.settings["candidates"][best],
        "by": HELD_OUT_SCORE,
        "candidates": [
            {"settings": settings, "held_out_score": score}
            for settings, score in zip(job.settings["candidates"], held_out_scores, strict=True)
        ],
    }
    write_json(job.output / SCORES, candidates[best] | {"choice": choice})


def ensemble(job: Job) -> None:
    """Score the mean of the members' standardised distances, and keep a copy of each member's model."""
    # Torch takes seconds to import, and choosing and pooling need none of it.
    import torch

    from simon.alignment.retrieval import ensemble_distances
    from simon.alignment.saved import write_ensemble

    folders, members = read_input_runs(job)
    names = job.settings["ensemble"]
    if job.settings["keeps_weights"]:
        write_ensemble(job.output, dict(zip(names, folders, strict=True)), job.artifact.simulated)
    facts = _ensemble_facts(names, members)
    is_tested = all(run.settings.get("is_tested", True) for run in of_stage("runs", [job.artifact]))
    if not is_tested:
        write_scores(job, verdict={}, facts=facts)
        return
    # Members that clean differently can lose different images.
    of_members = xr.align(*(store.read(folder / "distances.zarr") for folder in folders), join="inner")
    distances = ensemble_distances([torch.from_numpy(array.values) for array in of_members])
    write_distances(job, distances.numpy(), of_members[0].image.values, facts)


def _ensemble_facts(names: list[str], members: list[Scores]) -> dict[str, Any]:
    time_controls = [member["time_alone"] for member in members if member.get("time_alone")]
    return {
        "selection": {"rule": "each member's own", "uses_test_images": any_uses_test_images(members)},
        "notes": distinct_notes(members),
        "time_alone": min(time_controls, key=lambda control: control["p_value"], default=None),
        "members": {
            name: excerpt(member, _OF_EACH_MEMBER) for name, member in zip(names, members, strict=True)
        },
        **excerpt(members[0], ["calibration"]),
    }
