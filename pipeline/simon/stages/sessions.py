"""Cuts, cleans and whitens a subject's sessions. Whatever is fitted comes from training trials alone."""

import sys
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import fields
from functools import lru_cache
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from simon.datasets.layout import SPLITS, Split
from simon.datasets.registry import DATASETS
from simon.datasets.subject import Trials
from simon.eeg.channels import in_order, select_channels
from simon.eeg.rejection import Limits, exceeds, limits_as_json, limits_from_json, pooled_limits
from simon.eeg.whitening import noise_covariance, noisy_channels, pooled, whitening_matrix
from simon.errors import SimonError, listing
from simon.files import read_json, write_json
from simon.progress import progress_bar
from simon.stages.job import Job

_FIELDS = [field.name for field in fields(Trials)]
_BLOCK = 1024
_ZEROED = ("bad_channels", "flat_channels")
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
        self._whitening: dict[tuple[str, Split], np.ndarray] = {}
        self._read_whitened = lru_cache(1)(
            lambda session, split: subject.read(session, split, self.channels)[0]
        )
        if not subject.is_whitened:
            self._cut_all()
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
                bar.update()
        job.notes["sessions"] = {}
        for session in subject.sessions:
            notes = _merged([self._notes(session, split) for split in self.splits])
            if "reject" in job.settings:
                notes["limits"] = limits_as_json(self._fitted_limits(session))
            job.notes["sessions"][session] = notes
            if losses := _describe_losses(notes):
                print(f"{subject.name} {session}: {'; '.join(losses)}.", file=sys.stderr)

    def _cut(self, session: str, split: Split) -> None:
        cut, notes = self.subject.read(session, split, self.channels)
        notes.setdefault("bad_channels", [])
        notes["flat_channels"] = []
        if len(cut.sums):
            is_flat = np.asarray(~cut.sums.any(axis=(0, 2)))
            if is_flat.all():
                raise SimonError(f"{self.subject.place(session, split)}: every channel is flat.")
            notes["flat_channels"] = list(compress(self.channels, is_flat))
        if "reject" in self.job.settings:
            cut = self._reject(session, split, cut, notes)
        if split == "train" and len(cut.sums):
            np.save(self._path(session, "covariance.npy"), covariance := noise_covariance(cut.sums))
            notes["noisy_channels"] = self._noisy_channels(covariance)
        cut = cut.by_image() if self._average else cut
        for field in _FIELDS:
            np.save(self._path(session, f"{split}-{field}.npy"), getattr(cut, field))
        write_json(self._path(session, f"{split}-notes.json"), notes)

    def _reject(self, session: str, split: Split, cut: Trials, notes: dict[str, Any]) -> Trials:
        """Return the trials within the limits, and add the limits and the number rejected to the notes."""
        notes[f"{split}_trials_rejected"] = 0
        if not len(cut.sums):
            return cut
        if split == "train":
            limits = self.subject.limits(self.job.settings["reject"], cut.sums, self.channels)
        else:
            limits = self._fitted_limits(session)
        is_over = exceeds(cut.sums, limits)
        is_rejected = np.asarray(is_over.any(1))
        if is_rejected.all():
            worst = is_over.sum(0).argmax()
            usual = np.median(np.ptp(cut.sums[:, worst], axis=1))
            raise SimonError(
                f"{self.subject.place(session, split)}: epochs.reject leaves no {split} trial. The limit of "
                f"{self.channels[worst]} is {1e6 * limits[worst]:.3g} microvolts, and its usual amplitude is "
                f"{1e6 * usual:.3g}. Check the file's units, or add the channel to dataset.ignore_channels."
            )
        notes |= {"limits": limits_as_json(limits), f"{split}_trials_rejected": int(is_rejected.sum())}
        return cut.only(~is_rejected)

    def _fitted_limits(self, session: str) -> Limits:
        """Return the limits of a session's training trials or, if it has none, of the other sessions'."""
        training = {name: self._notes(name, "train") for name in self.subject.sessions}
        fitted = {
            name: limits_from_json(notes["limits"]) for name, notes in training.items() if "limits" in notes
        }
        if not fitted:
            raise self._no_training_trials()
        return fitted[session] if session in fitted else pooled_limits(list(fitted.values()))

    def _no_training_trials(self) -> SimonError:
        return SimonError(f"{self.subject.name} has no usable training trials.")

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
            raise self._no_training_trials()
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


def _merged(of_splits: list[dict[str, Any]]) -> dict[str, Any]:
    """Return one session's notes. Lists of channels are joined, and otherwise the training split's count."""
    notes = dict(ChainMap(*of_splits))
    for kind in notes.keys() & _CHANNEL_NOTES:
        notes[kind] = in_order({name for own in of_splits for name in own[kind]})
    notes["flat_channels"] = [name for name in notes["flat_channels"] if name not in notes["bad_channels"]]
    return notes


def _describe_losses(notes: dict[str, Any]) -> list[str]:
    losses = [
        f"{count:,} {name.replace('_', ' ')}" for name, count in notes.items() if "_trials_" in name and count
    ]
    if notes.get("noisy_channels"):
        losses.append(f"noisy: {listing(notes['noisy_channels'])}")
    for kind in ("flat", "bad"):
        if notes[f"{kind}_channels"]:
            losses.append(f"{kind}, and left at zero: {listing(notes[f'{kind}_channels'])}")
    return losses
