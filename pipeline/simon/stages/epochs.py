"""A subject's whitened EEG: averaged for each image, or as single trials."""

import sys
from typing import Any

import numpy as np

from simon.artifacts import store
from simon.artifacts.jobs.job import Job
from simon.core.errors import SimonError, join_names
from simon.eeg.epoching import times
from simon.stages.sessions import Sessions


def epochs(job: Job) -> None:
    cut = Sessions(job, average=True)
    subject = cut.subject
    for split in cut.splits:
        images = np.array(subject.images[split])
        sums, counts = (
            np.zeros((len(images), *_trial_shape(cut)), np.float32),
            np.zeros(len(images), np.int64),
        )
        for block in cut.whitened(split):
            for image, row, count in zip(block.images, block.sums, block.counts, strict=True):
                sums[image] += row
                counts[image] += count
        is_wanted = np.isin(images, cut.images[split])
        unseen = job.notes[f"{split}_images_without_trials"] = images[is_wanted & (counts == 0)].tolist()
        if not counts.any() or (unseen and subject.needs_every_image):
            raise SimonError(
                f"{subject.name} has no trials of {join_names(unseen)}. "
                "A session is missing or unusable, or these images are not part of the study."
            )
        if unseen:
            print(f"{subject.name}: no trial is left of {len(unseen):,} {split} images.", file=sys.stderr)
        if not counts.all():
            images, sums, counts = images[counts > 0], sums[counts > 0], counts[counts > 0]
        sums /= counts[:, None, None].astype(np.float32)
        rows = {"image": images, "concept": [subject.concepts[image] for image in images], "trials": counts}
        job.write(split, ("image", "channel", "time"), sums, _labels(cut, "image", rows))


def trials(job: Job) -> None:
    cut = Sessions(job, average=False)
    for split in cut.splits:
        shown = [cut.stored(session, split).images for session in cut.subject.sessions]
        rows = {
            "image": np.array(cut.subject.images[split])[np.concatenate(shown)],
            "session": np.repeat(cut.subject.sessions, [len(images) for images in shown]),
        }
        shape = (len(rows["image"]), *_trial_shape(cut))
        array = job.create(
            split, ("trial", "channel", "time"), shape, np.float32, _labels(cut, "trial", rows)
        )
        start = 0
        for block in cut.whitened(split):
            array[start : start + len(block.sums)] = block.sums
            start += len(block.sums)


def _trial_shape(cut: Sessions) -> tuple[int, int]:
    return len(cut.channels), len(times(cut.job.settings["window"]))


def _labels(cut: Sessions, dim: str, rows: dict[str, Any]) -> store.Labels:
    return {
        **{name: (dim, values) for name, values in rows.items()},
        "channel": ("channel", cut.channels),
        "time": ("time", times(cut.job.settings["window"])),
    }
