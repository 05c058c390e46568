"""A subject's whitened EEG: averaged for each image, or as single trials."""

import sys
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from simon import store
from simon.datasets import preprocessed, raw
from simon.datasets.layout import (
    PREPROCESSED_FILES,
    SPLITS,
    Split,
    concept_of,
    image_id,
    raw_sessions,
    split_files,
)
from simon.datasets.trials import Trials
from simon.eeg.epoching import times
from simon.errors import SimonError, listing
from simon.files import read_json, write_json
from simon.progress import progress_bar
from simon.stages.job import Job

_FIELDS = [field.name for field in fields(Trials)]


def epochs(job: Job) -> None:
    for split in SPLITS:
        images, sessions = _image_ids(job, split), list(_sessions(job, split, average=True).values())
        sums = np.zeros((len(images), *sessions[0].sums.shape[1:]), np.float32)
        counts = np.zeros(len(images), np.int64)
        while sessions:
            session = sessions.pop(0)
            for image, row, count in zip(session.images, session.sums, session.counts, strict=True):
                sums[image] += row
                counts[image] += count
        if (unseen := np.flatnonzero(counts == 0)).size:
            raise SimonError(
                f"{job.source('recordings').path} has no trials of {listing(images[i] for i in unseen)}. "
                "A session is missing, or these images are not part of the study."
            )
        sums /= counts[:, None, None].astype(np.float32)
        rows = {"image": images, "concept": [concept_of(image) for image in images], "trials": counts}
        job.write(split, ("image", "channel", "time"), sums, _labels(job, "image", rows))


def trials(job: Job) -> None:
    for split in SPLITS:
        images, sessions = np.array(_image_ids(job, split)), _sessions(job, split, average=False)
        rows = {
            "image": np.concatenate([images[session.images] for session in sessions.values()]),
            "session": np.repeat(list(sessions), [len(session.images) for session in sessions.values()]),
        }
        shape = (len(rows["image"]), len(job.settings["channels"]), len(times(job.settings["window"])))
        array = job.create(
            split, ("trial", "channel", "time"), shape, np.float32, _labels(job, "trial", rows)
        )
        start = 0
        for name in list(sessions):
            values = sessions.pop(name).sums
            for block in np.split(values, range(4096, len(values), 4096)):
                array[start : start + len(block)] = block.astype(np.float32)
                start += len(block)


def _labels(job: Job, dim: str, rows: dict[str, Any]) -> store.Labels:
    columns: store.Labels = {
        "channel": ("channel", job.settings["channels"]),
        "time": ("time", times(job.settings["window"])),
    }
    return {name: (dim, values) for name, values in rows.items()} | dict(columns)


def _image_ids(job: Job, split: Split) -> list[str]:
    return [image_id(split, name) for name in job.source(split).files(job.root)]


def _sessions(job: Job, split: Split, average: bool) -> dict[str, Trials]:
    folder = job.root / job.source("recordings").path
    if "repetitions" not in job.settings:
        path = split_files(folder, PREPROCESSED_FILES)[split]
        return {
            "all": preprocessed.read_trials(path, split, _image_ids(job, split), job.settings["channels"])
        }
    if "sessions" not in job.notes:
        _cut_sessions(job, folder, average)
    return {
        name: Trials(*(np.load(job.scratch / f"{name}-{split}-{field}.npy", "r") for field in _FIELDS))
        for name in job.notes["sessions"]
    }


def _cut_sessions(job: Job, folder: Path, average: bool) -> None:
    """Sessions wait on disk, which bounds memory and lets a killed job go on."""
    sessions, job.notes["sessions"] = raw_sessions(folder), {}
    n_images = {split: len(_image_ids(job, split)) for split in SPLITS}
    with progress_bar(job.title(f"{folder.name} {job.artifact.stage}"), len(sessions), "session") as bar:
        for name, files in sessions.items():
            if not (job.scratch / f"{name}.json").exists():
                _cut_session(job, name, files, n_images, average)
            job.notes["sessions"][name] = notes = read_json(job.scratch / f"{name}.json")
            if notes["flat_channels"]:
                bar.write(
                    f"{folder.name} {name}: flat, and left at zero: {listing(notes['flat_channels'])}.",
                    sys.stderr,
                )
            bar.update()


def _cut_session(
    job: Job, name: str, files: dict[Split, Path], n_images: dict[Split, int], average: bool
) -> None:
    session, notes = raw.read_session(
        files,
        n_images,
        job.settings["channels"],
        job.settings["repetitions"],
        job.settings["window"],
        average,
    )
    for split, rows in session.items():
        for field in _FIELDS:
            np.save(job.scratch / f"{name}-{split}-{field}.npy", getattr(rows, field))
    write_json(job.scratch / f"{name}.json", notes)
