"""A subject's whitened EEG: averaged for each image, or as single trials."""

import sys
from collections.abc import Iterator
from dataclasses import fields
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from simon import store
from simon.datasets.layout import SPLITS, Split
from simon.datasets.registry import DATASETS
from simon.datasets.subject import Subject, Trials
from simon.eeg.channels import in_order, select_channels
from simon.eeg.epoching import times
from simon.eeg.whitening import noise_covariance, noisy_channels, pooled, whitening_matrix
from simon.errors import SimonError, listing
from simon.files import read_json, write_json
from simon.progress import progress_bar
from simon.stages.job import Job

_FIELDS = [field.name for field in fields(Trials)]
_BLOCK = 1024


def epochs(job: Job) -> None:
    cut = _Sessions(job, average=True)
    for split in SPLITS:
        images = np.array(cut.subject.images[split])
        sums, counts = np.zeros((len(images), *cut.shape), np.float32), np.zeros(len(images), np.int64)
        for block in cut.whitened(split):
            for image, row, count in zip(block.images, block.sums, block.counts, strict=True):
                sums[image] += row
                counts[image] += count
        unseen = job.notes[f"{split}_images_without_trials"] = images[counts == 0].tolist()
        if len(unseen) == len(images) or (unseen and cut.subject.needs_every_image):
            raise SimonError(
                f"{cut.name} has no trials of {listing(unseen)}. "
                "A session is missing or unusable, or these images are not part of the study."
            )
        if unseen:
            print(f"{cut.name}: no trial is left of {len(unseen):,} {split} images.", file=sys.stderr)
            images, sums, counts = images[counts > 0], sums[counts > 0], counts[counts > 0]
        sums /= counts[:, None, None].astype(np.float32)
        rows = {
            "image": images,
            "concept": [cut.subject.concepts[image] for image in images],
            "trials": counts,
        }
        job.write(split, ("image", "channel", "time"), sums, cut.labels("image", rows))


def trials(job: Job) -> None:
    cut = _Sessions(job, average=False)
    for split in SPLITS:
        shown = [cut.stored(session, split).images for session in cut.subject.sessions]
        rows = {
            "image": np.array(cut.subject.images[split])[np.concatenate(shown)],
            "session": np.repeat(cut.subject.sessions, [len(images) for images in shown]),
        }
        shape = (len(rows["image"]), *cut.shape)
        array = job.create(split, ("trial", "channel", "time"), shape, np.float32, cut.labels("trial", rows))
        start = 0
        for block in cut.whitened(split):
            array[start : start + len(block.sums)] = block.sums
            start += len(block.sums)


class _Sessions:
    """Cuts each session, which then waits on disk. That bounds memory, and lets a killed job go on."""

    def __init__(self, job: Job, average: bool) -> None:
        dataset = DATASETS[job.source("recordings").dataset]
        self.job, self.subject = job, dataset.open_subject(job.root, job.artifact.sources, job.settings)
        self.name = self.subject.name
        job.notes["regions"] = regions = self.subject.regions
        self.channels = select_channels(
            job.settings["channels"], self.subject.channels, regions, self.name
        ).channels
        self.shape = len(self.channels), len(times(job.settings["window"]))
        self._whitening: dict[str, np.ndarray] = {}
        self._read_whitened = lru_cache(1)(
            lambda session, split: self.subject.read(session, split, self.channels)[0]
        )
        if self.subject.is_whitened:
            return
        self.subject.check()
        job.notes["baseline_start"] = self.subject.cutting.baseline_start
        job.notes["sessions"] = {}
        with progress_bar(
            job.title(f"{self.name} {job.artifact.stage}"), len(self.subject.sessions), "session"
        ) as bar:
            for session in self.subject.sessions:
                if not self._path(session, "notes.json").exists():
                    self._cut(self.subject, session, average)
                job.notes["sessions"][session] = notes = read_json(self._path(session, "notes.json"))
                if losses := _losses(notes):
                    bar.write(f"{self.name} {session}: {'; '.join(losses)}.", sys.stderr)
                bar.update()
        self._fit_whitening()

    def labels(self, dim: str, rows: dict[str, Any]) -> store.Labels:
        columns: store.Labels = {
            "channel": ("channel", self.channels),
            "time": ("time", times(self.job.settings["window"])),
        }
        return {name: (dim, values) for name, values in rows.items()} | dict(columns)

    def stored(self, session: str, split: Split) -> Trials:
        if self.subject.is_whitened:
            return self._read_whitened(session, split)
        return Trials(*(np.load(self._path(session, f"{split}-{field}.npy"), "r") for field in _FIELDS))

    def whitened(self, split: Split) -> Iterator[Trials]:
        for session in self.subject.sessions:
            whole, matrix = self.stored(session, split), self._whitening.get(session)
            for start in range(0, len(whole.sums), _BLOCK):
                sums, *rest = (getattr(whole, field)[start : start + _BLOCK] for field in _FIELDS)
                yield Trials(sums.astype(np.float32) if matrix is None else matrix @ sums, *rest)

    def _path(self, session: str, name: str) -> Path:
        return self.job.scratch / f"{self.subject.sessions.index(session)}-{name}"

    def _cut(self, subject: Subject, session: str, average: bool) -> None:
        notes: dict[str, Any] = {}
        for split in SPLITS:
            cut, own = subject.read(session, split, self.channels)
            names, is_live = np.array(self.channels), cut.sums.any(axis=(0, 2))
            bad = sorted({*notes.get("bad_channels", []), *own.get("bad_channels", [])})
            flat = {*notes.get("flat_channels", []), *names[~is_live & bool(len(cut.sums))].tolist()}
            notes = own | notes | {"bad_channels": bad, "flat_channels": in_order(flat - set(bad))}
            if split == "train" and len(cut.sums):
                np.save(self._path(session, "covariance.npy"), covariance := noise_covariance(cut.sums))
                notes["noisy_channels"] = names[noisy_channels(covariance)].tolist()
            if len(cut.sums) and not is_live.any():
                raise SimonError(f"{subject.place(session, split)}: every channel is flat.")
            cut = cut.by_image() if average else cut
            for field in _FIELDS:
                np.save(self._path(session, f"{split}-{field}.npy"), getattr(cut, field))
        write_json(self._path(session, "notes.json"), notes)

    def _fit_whitening(self) -> None:
        """A session with test trials alone is whitened by the others' training trials, never by its own."""
        paths = {session: self._path(session, "covariance.npy") for session in self.subject.sessions}
        if not (fitted := {session: np.load(path) for session, path in paths.items() if path.exists()}):
            raise SimonError(f"{self.name} has no usable training trials.")
        covariances = []
        for session, notes in self.job.notes["sessions"].items():
            is_good = ~np.isin(self.channels, [*notes["bad_channels"], *notes["flat_channels"]])
            covariance = fitted[session] if session in fitted else pooled(np.array(list(fitted.values())))
            covariances.append(covariance * np.outer(is_good, is_good))
            self._whitening[session] = whitening_matrix(covariances[-1])
        dims = ("session", "channel", "other_channel")
        labels = dict(zip(dims, (self.subject.sessions, self.channels, self.channels), strict=True))
        self.job.write("covariance", dims, np.array(covariances), {dim: (dim, labels[dim]) for dim in dims})


def _losses(notes: dict[str, Any]) -> list[str]:
    lost = [
        f"{count:,} {name.replace('_', ' ')}" for name, count in notes.items() if "_trials_" in name and count
    ]
    zeroed = [(kind, notes.get(f"{kind}_channels")) for kind in ("flat", "bad")]
    lost += [f"noisy: {listing(noisy)}"] if (noisy := notes.get("noisy_channels")) else []
    return lost + [f"{kind}, and left at zero: {listing(names)}" for kind, names in zeroed if names]
