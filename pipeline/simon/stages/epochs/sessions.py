"""Cuts, cleans and whitens a subject's sessions. Whatever is fitted comes from training trials alone."""

import sys
from collections import ChainMap
from collections.abc import Iterator
from functools import lru_cache
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from simon.artifacts.jobs.job import Job
from simon.core.errors import SimonError, join_names
from simon.core.files import digest, read_json, write_json
from simon.core.progress import progress_bar
from simon.datasets.cleaning import Cleaner
from simon.datasets.layout import SPLITS, Split
from simon.datasets.registry import DATASETS
from simon.datasets.subject import Trials
from simon.datasets.trial_log import TrialLog
from simon.eeg.channels import in_order, select_channels
from simon.eeg.rejection import limits_as_json
from simon.eeg.whitening import noise_covariance, noisy_channels, pooled, whitening_matrix

TRIAL_LOG = "trial_log"
_FIELDS = ("sums", "images", "counts")
_BLOCK = 1024
_ZEROED = ("bad_channels", "flat_channels", "loose_channels")
_CHANNEL_NOTES = (*_ZEROED, "other_channels", "ignored_channels")


class Sessions:
    """Trials wait on disk once they are cut. That bounds memory, and lets a killed job go on."""

    def __init__(self, job: Job, average: bool) -> None:
        dataset = DATASETS[job.source("recordings").dataset]
        self.job, self._average = job, average
        self.subject = subject = dataset.open_subject(job.root, job.artifact.sources, job.settings)
        self.splits = [split for split in SPLITS if subject.images[split]]
        job.notes["regions"] = regions = subject.regions
        self.channels = select_channels(
            job.settings["channels"], subject.channels, regions, subject.name
        ).channels
        self._cleaner = Cleaner(subject, self.channels, job.settings.get("reject"))
        self.images = dict(subject.images)
        if calibration := job.settings.get("calibration"):
            self.images["train"] = _share_of(subject.images["train"], **calibration)
            subject.keep_training_images(self.images["train"])
        self._whitening: dict[tuple[str, Split], np.ndarray] = {}
        self._read_whitened = lru_cache(1)(
            lambda session, split: subject.read(session, split, self.channels)[0]
        )
        if not subject.is_whitened:
            self._cut_all()
            self._write_trial_log()
            self._fit_whitening()

    def stored(self, session: str, split: Split) -> Trials:
        if self.subject.is_whitened:
            return self._read_whitened(session, split)
        return Trials(*(np.load(self._path(session, f"{split}-{field}.npy"), "r") for field in _FIELDS))

    def whitened(self, split: Split) -> Iterator[Trials]:
        for session in self.subject.sessions:
            whole, matrix = self.stored(session, split), self._whitening.get((session, split))
            for start in range(0, len(whole.sums), _BLOCK):
                sums, *rest = (getattr(whole, field)[start : start + _BLOCK] for field in _FIELDS)
                yield Trials(sums.astype(np.float32) if matrix is None else matrix @ sums, *rest)

    def _path(self, session: str, name: str) -> Path:
        return self.job.scratch / f"{self.subject.sessions.index(session)}-{name}"

    def _notes(self, session: str, split: Split) -> dict[str, Any]:
        return dict(read_json(self._path(session, f"{split}-notes.json")))

    def _cut_all(self) -> None:
        job, subject = self.job, self.subject
        job.notes["warnings"] = subject.check()
        job.notes["baseline_start"] = subject.cutting.baseline_start
        job.notes["reader_options"] = subject.reader_options
        for warning in job.notes["warnings"]:
            print(warning, file=sys.stderr)
        parts = [(session, split) for split in self.splits for session in subject.sessions]
        with progress_bar(job.title(f"{subject.name} {job.artifact.stage}"), len(parts), "part") as bar:
            for session, split in parts:
                if not self._path(session, f"{split}-notes.json").exists():
                    self._cut(session, split)
                elif split == "train":
                    self._cleaner.fitted[session] = self._notes(session, split)
                bar.update()
        job.notes["test_warnings"] = [warning for part in parts for warning in self._notes(*part)["warnings"]]
        job.notes["sessions"] = {}
        for session in subject.sessions:
            notes = _merged([self._notes(session, split) for split in self.splits])
            if self._cleaner.reject:
                notes["limits"] = limits_as_json(self._cleaner.limits(session))
            job.notes["sessions"][session] = notes
            if losses := _describe_losses(notes):
                print(f"{subject.name} {session}: {'; '.join(losses)}.", file=sys.stderr)

    def _cut(self, session: str, split: Split) -> None:
        cut, notes = self._cleaner.read(session, split)
        if split == "train" and len(cut.sums):
            np.save(self._path(session, "covariance.npy"), covariance := noise_covariance(cut.sums))
            notes["noisy_channels"] = self._noisy_channels(covariance)
        if cut.origins:
            np.savez(
                self._path(session, f"{split}-log.npz"), *TrialLog.of(cut, self.subject.images[split], split)
            )
        cut = cut.by_image() if self._average else cut
        for field in _FIELDS:
            np.save(self._path(session, f"{split}-{field}.npy"), getattr(cut, field))
        write_json(self._path(session, f"{split}-notes.json"), notes)

    def _write_trial_log(self) -> None:
        paths = [
            self._path(session, f"{split}-log.npz")
            for split in self.splits
            for session in self.subject.sessions
        ]
        if logs := [TrialLog(*np.load(path).values()) for path in paths if path.exists()]:
            columns = TrialLog.joined(logs)._asdict()
            prints = columns.pop("fingerprint")
            labels = {name: ("trial", values) for name, values in columns.items()}
            self.job.write(TRIAL_LOG, ("trial", "bin"), prints, labels)

    def _noisy_channels(self, covariance: np.ndarray) -> list[str]:
        """Electrodes are compared with electrodes alone, and MEG sensors with each other."""
        is_magnetic = np.isin(self.channels, list(self.subject.magnetic_channels))
        is_noisy = np.zeros(len(self.channels), bool)
        for alike in (is_magnetic, ~is_magnetic):
            is_noisy[alike] = noisy_channels(covariance[np.ix_(alike, alike)])
        return list(compress(self.channels, is_noisy))

    def _fit_whitening(self) -> None:
        """A session with test trials alone is whitened by the others' training trials, never by its own."""
        paths = {session: self._path(session, "covariance.npy") for session in self.subject.sessions}
        if not (fitted := {session: np.load(path) for session, path in paths.items() if path.exists()}):
            raise SimonError(f"{self.subject.name} has no usable training trials.")
        covariances = []
        for session in self.subject.sessions:
            covariances.append(
                fitted[session] if session in fitted else pooled(np.array(list(fitted.values())))
            )
            # A channel that only the test trials lack is left out of their whitening alone.
            for split in self.splits:
                notes = self._notes(session, split)
                is_good = ~np.isin(self.channels, [name for kind in _ZEROED for name in notes[kind]])
                self._whitening[session, split] = whitening_matrix(
                    covariances[-1] * np.outer(is_good, is_good)
                )
        dims = ("session", "channel", "other_channel")
        labels = dict(zip(dims, (self.subject.sessions, self.channels, self.channels), strict=True))
        self.job.write("covariance", dims, np.array(covariances), {dim: (dim, labels[dim]) for dim in dims})


def _share_of(images: list[str], share: float, seed: int) -> list[str]:
    """Return a random share of the images, two at least. A larger share holds a smaller one."""
    return sorted(images, key=lambda image: digest(seed, image))[: max(2, round(share * len(images)))]


def _merged(of_splits: list[dict[str, Any]]) -> dict[str, Any]:
    """Return one session's notes. Lists of channels are joined, and otherwise the training split's count."""
    notes = {
        name: value for name, value in ChainMap(*of_splits).items() if name not in ("amplitudes", "warnings")
    }
    for kind in notes.keys() & _CHANNEL_NOTES:
        notes[kind] = in_order({name for own in of_splits for name in own[kind]})
    notes["flat_channels"] = [name for name in notes["flat_channels"] if name not in notes["bad_channels"]]
    return notes


def _describe_losses(notes: dict[str, Any]) -> list[str]:
    losses = [
        f"{count:,} {name.replace('_', ' ')}" for name, count in notes.items() if "_trials_" in name and count
    ]
    if notes.get("noisy_channels"):
        losses.append(f"noisy: {join_names(notes['noisy_channels'])}")
    for kind in ("flat", "bad", "loose"):
        if notes[f"{kind}_channels"]:
            losses.append(f"{kind}, and left at zero: {join_names(notes[f'{kind}_channels'])}")
    return losses
