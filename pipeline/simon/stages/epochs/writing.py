"""Writes a subject's whitened EEG, averaged for each image or as single trials."""

import sys
from typing import Any

import numpy as np

from simon.artifacts import store
from simon.artifacts.jobs.job import Job
from simon.core.errors import SimonError, join_names
from simon.datasets.common.layout import Split
from simon.eeg.epoching import times
from simon.stages.epochs.sessions import Sessions


def write_averages(job: Job) -> None:
    sessions = Sessions(job, average=True)
    for split in sessions.splits:
        images = np.array(sessions.subject.images[split])
        sums, counts = _sum_by_image(sessions, split)
        _report_images_without_trials(sessions, split, counts)
        if not counts.all():
            has_trials = counts > 0
            images, sums, counts = images[has_trials], sums[has_trials], counts[has_trials]
        sums /= counts[:, None, None].astype(np.float32)
        concepts = [sessions.subject.concepts[image] for image in images]
        labels = _labels(sessions, "image", {"image": images, "concept": concepts, "trials": counts})
        job.write(split, ("image", "channel", "time"), sums, labels)


def write_single_trials(job: Job) -> None:
    sessions = Sessions(job, average=False)
    subject = sessions.subject
    for split in sessions.splits:
        shown = [sessions.stored(session, split).images for session in subject.sessions]
        of_each_trial = {
            "image": np.array(subject.images[split])[np.concatenate(shown)],
            "session": np.repeat(subject.sessions, [len(images) for images in shown]),
        }
        shape = (len(of_each_trial["image"]), *_trial_shape(sessions))
        labels = _labels(sessions, "trial", of_each_trial)
        array = job.create(split, ("trial", "channel", "time"), shape, np.float32, labels)
        start = 0
        for block in sessions.whitened(split):
            array[start : start + len(block.sums)] = block.sums
            start += len(block.sums)


def _sum_by_image(sessions: Sessions, split: Split) -> tuple[np.ndarray, np.ndarray]:
    """Return the sum of each image's trials in all sessions, and their number."""
    n_images = len(sessions.subject.images[split])
    sums = np.zeros((n_images, *_trial_shape(sessions)), np.float32)
    counts = np.zeros(n_images, np.int64)
    for block in sessions.whitened(split):
        for image, row, count in zip(block.images, block.sums, block.counts, strict=True):
            sums[image] += row
            counts[image] += count
    return sums, counts


def _report_images_without_trials(sessions: Sessions, split: Split, counts: np.ndarray) -> None:
    """Note them in the record. Raise if the data set cannot do without them."""
    subject = sessions.subject
    images = np.array(subject.images[split])
    unseen = images[np.isin(images, sessions.images[split]) & (counts == 0)].tolist()
    sessions.job.notes[f"{split}_images_without_trials"] = unseen
    if not counts.any() or (unseen and subject.needs_every_image):
        raise SimonError(
            f"{subject.name} has no trials of {join_names(unseen)}. "
            "A session is missing or unusable, or these images are not part of the study."
        )
    if unseen:
        print(f"{subject.name}: no trial is left of {len(unseen):,} {split} images.", file=sys.stderr)


def _trial_shape(sessions: Sessions) -> tuple[int, int]:
    return len(sessions.channels), len(times(sessions.job.settings["window"]))


def _labels(sessions: Sessions, dim: str, of_each_row: dict[str, Any]) -> store.Labels:
    return {
        **{name: (dim, values) for name, values in of_each_row.items()},
        "channel": ("channel", sessions.channels),
        "time": ("time", times(sessions.job.settings["window"])),
    }
