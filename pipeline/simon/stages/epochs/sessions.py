"""Cuts, cleans and whitens a subject's sessions. Whatever is fitted comes from training trials alone."""

import re
import sys
from collections.abc import Iterator
from functools import lru_cache
from itertools import compress
from pathlib import Path

import numpy as np

from simon.artifacts.jobs.job import Job
from simon.core.errors import SimonError, join_names
from simon.core.files import digest, read_json, write_json
from simon.core.progress import progress_bar
from simon.datasets.common.cleaning import Cleaner
from simon.datasets.common.layout import SPLITS, Split
from simon.datasets.common.trial_log import TrialLog
from simon.datasets.registry import DATASETS
from simon.datasets.subject import Notes, Trials
from simon.eeg.channels import in_order, select_channels
from simon.eeg.rejection import limits_as_json
from simon.eeg.whitening import noise_covariance, noisy_channels, pooled, whitening_matrix
from simon.stages.epochs.stored_log import write_trial_log

_BLOCK_ROWS = 1024
_ZEROED_CHANNELS = ("bad_channels", "flat_channels", "loose_channels")
_CHANNEL_LISTS = (*_ZEROED_CHANNELS, "other_channels", "ignored_channels")
_UNRECORDED_NOTES = ("amplitudes", "warnings")
# A data set notes how many trials it loses as `<split>_trials_<cause>`, and names its own causes.
_COUNT_OF_LOST_TRIALS = re.compile(r"(train|test)_trials_.+")


class Sessions:
    """A subject's trials. They wait on disk once cut, which bounds memory and lets a killed job go on."""

    def __init__(self, job: Job, average: bool) -> None:
        dataset = DATASETS[job.source("recordings").dataset]
        subject = dataset.open_subject(job.root, job.artifact.sources, job.settings)
        self.job = job
        self.subject = subject
        self.splits = [split for split in SPLITS if subject.images[split]]
        self._average = average

        regions = subject.regions
        job.notes["regions"] = regions
        selection = select_channels(job.settings["channels"], subject.channels, regions, subject.name)
        self.channels = selection.channels
        self.images = dict(subject.images)
        if calibration := job.settings.get("calibration"):
            self.images["train"] = _share_of(subject.images["train"], **calibration)
            subject.keep_training_images(self.images["train"])

        self._cleaner = Cleaner(subject, self.channels, job.settings.get("reject"))
        self._whitening: dict[tuple[str, Split], np.ndarray] = {}
        self._read_whitened = lru_cache(maxsize=1)(self._read_whitened_file)
        if not subject.is_whitened:
            self._note_reading()
            self._cut_all()
            self._note_sessions()
            self._write_trial_log()
            self._fit_whitening()

    def stored(self, session: str, split: Split) -> Trials:
        """Return a session's trials as they were cut, or as they came if others have whitened them."""
        if self.subject.is_whitened:
            return self._read_whitened(session, split)
        return Trials(
            sums=np.load(self._path(session, f"{split}-sums.npy"), mmap_mode="r"),
            images=np.load(self._path(session, f"{split}-images.npy"), mmap_mode="r"),
            counts=np.load(self._path(session, f"{split}-counts.npy"), mmap_mode="r"),
        )

    def whitened(self, split: Split) -> Iterator[Trials]:
        """Yield all sessions' whitened trials, a block at a time."""
        for session in self.subject.sessions:
            trials = self.stored(session, split)
            for start in range(0, len(trials.sums), _BLOCK_ROWS):
                rows = slice(start, start + _BLOCK_ROWS)
                if self.subject.is_whitened:
                    sums = trials.sums[rows].astype(np.float32)
                else:
                    sums = self._whitening[session, split] @ trials.sums[rows]
                yield Trials(sums, trials.images[rows], trials.counts[rows])

    def _read_whitened_file(self, session: str, split: Split) -> Trials:
        trials, _ = self.subject.read(session, split, self.channels)
        return trials

    def _path(self, session: str, name: str) -> Path:
        """Return a file in the scratch folder. Sessions are numbered, since a name could be any text."""
        return self.job.scratch / f"{self.subject.sessions.index(session)}-{name}"

    def _notes_path(self, session: str, split: Split) -> Path:
        return self._path(session, f"{split}-notes.json")

    def _notes(self, session: str, split: Split) -> Notes:
        return dict(read_json(self._notes_path(session, split)))

    def _in_cutting_order(self) -> list[tuple[str, Split]]:
        """Return each session with each split. Training comes first, since cleaning is fitted to it."""
        return [(session, split) for split in self.splits for session in self.subject.sessions]

    def _note_reading(self) -> None:
        """Note how the recordings are read, and warn of what the subject's check finds."""
        notes = self.job.notes
        notes["warnings"] = self.subject.check()
        notes["baseline_start"] = self.subject.cutting.baseline_start
        notes["reader_options"] = self.subject.reader_options
        for warning in notes["warnings"]:
            print(warning, file=sys.stderr)

    def _cut_all(self) -> None:
        order = self._in_cutting_order()
        title = self.job.title(f"{self.subject.name} {self.job.artifact.stage}")
        with progress_bar(title, len(order), "split") as bar:
            for session, split in order:
                if not self._notes_path(session, split).exists():
                    self._cut(session, split)
                elif split == "train":  # A killed job has cut these, and fitted the cleaning to them.
                    self._cleaner.fitted[session] = self._notes(session, split)
                bar.update()

    def _cut(self, session: str, split: Split) -> None:
        trials, notes = self._cleaner.read(session, split)
        if split == "train" and len(trials.sums):
            covariance = noise_covariance(trials.sums)
            np.save(self._path(session, "covariance.npy"), covariance)
            notes["noisy_channels"] = self._noisy_channels(covariance)
        if trials.origins:
            log = TrialLog.of(trials, self.subject.images[split], split)
            np.savez(self._path(session, f"{split}-log.npz"), **log._asdict())
        if self._average:
            trials = trials.by_image()
        np.save(self._path(session, f"{split}-sums.npy"), trials.sums)
        np.save(self._path(session, f"{split}-images.npy"), trials.images)
        np.save(self._path(session, f"{split}-counts.npy"), trials.counts)
        write_json(self._notes_path(session, split), notes)  # This comes last, and marks the cut as done.

    def _note_sessions(self) -> None:
        """Note each session's limits and losses in the record, and print the losses."""
        test_warnings = []
        for session, split in self._in_cutting_order():
            test_warnings += self._notes(session, split)["warnings"]
        self.job.notes["test_warnings"] = test_warnings
        self.job.notes["sessions"] = {}
        for session in self.subject.sessions:
            notes = _merged([self._notes(session, split) for split in self.splits])
            if self._cleaner.reject:
                notes["limits"] = limits_as_json(self._cleaner.limits(session))
            self.job.notes["sessions"][session] = notes
            if losses := _describe_losses(notes):
                print(f"{self.subject.name} {session}: {'; '.join(losses)}.", file=sys.stderr)

    def _write_trial_log(self) -> None:
        paths = [self._path(session, f"{split}-log.npz") for session, split in self._in_cutting_order()]
        logs = [TrialLog(**np.load(path)) for path in paths if path.exists()]
        if logs:
            write_trial_log(self.job, TrialLog.joined(logs))

    def _noisy_channels(self, covariance: np.ndarray) -> list[str]:
        """Return the channels that are far noisier than their like. Electrodes and MEG are judged apart."""
        is_magnetic = np.isin(self.channels, list(self.subject.magnetic_channels))
        is_noisy = np.zeros(len(self.channels), bool)
        for is_of_the_kind in (is_magnetic, ~is_magnetic):
            is_noisy[is_of_the_kind] = noisy_channels(covariance[np.ix_(is_of_the_kind, is_of_the_kind)])
        return list(compress(self.channels, is_noisy))

    def _fit_whitening(self) -> None:
        """Make the whitening matrix of each session and split, and store the sessions' covariances."""
        sessions = self.subject.sessions
        covariances = self._covariances()
        for session, covariance in zip(sessions, covariances, strict=True):
            # A channel that only the test trials lack is left out of their whitening alone.
            for split in self.splits:
                notes = self._notes(session, split)
                zeroed = [channel for kind in _ZEROED_CHANNELS for channel in notes[kind]]
                is_good = ~np.isin(self.channels, zeroed)
                self._whitening[session, split] = whitening_matrix(covariance * np.outer(is_good, is_good))
        labels = {
            "session": ("session", sessions),
            "channel": ("channel", self.channels),
            "other_channel": ("other_channel", self.channels),
        }
        self.job.write("covariance", ("session", "channel", "other_channel"), np.array(covariances), labels)

    def _covariances(self) -> list[np.ndarray]:
        """Return each session's noise covariance. One with no training trials gets the others' pooled."""
        paths = {session: self._path(session, "covariance.npy") for session in self.subject.sessions}
        fitted = {session: np.load(path) for session, path in paths.items() if path.exists()}
        if not fitted:
            raise SimonError(f"{self.subject.name} has no usable training trials.")
        covariances = []
        for session in self.subject.sessions:
            if session in fitted:
                covariances.append(fitted[session])
            else:
                covariances.append(pooled(np.array(list(fitted.values()))))
        return covariances


def _share_of(images: list[str], share: float, seed: int) -> list[str]:
    """Return a random share of the images, two at least. A larger share holds a smaller one."""
    shuffled = sorted(images, key=lambda image: digest(seed, image))
    return shuffled[: max(2, round(share * len(images)))]


def _merged(of_splits: list[Notes]) -> Notes:
    """Return one session's notes. Lists of channels are joined, and elsewhere the training split's win."""
    merged: Notes = {}
    for notes in reversed(of_splits):
        merged |= {name: value for name, value in notes.items() if name not in _UNRECORDED_NOTES}
    for kind in merged.keys() & _CHANNEL_LISTS:
        merged[kind] = in_order({channel for notes in of_splits for channel in notes[kind]})
    merged["flat_channels"] = [name for name in merged["flat_channels"] if name not in merged["bad_channels"]]
    return merged


def _describe_losses(notes: Notes) -> list[str]:
    """Return a phrase for each cause of lost trials, and for each kind of faulty channel."""
    losses = []
    for name, count in notes.items():
        if _COUNT_OF_LOST_TRIALS.fullmatch(name) and count:
            losses.append(f"{count:,} {name.replace('_', ' ')}")
    if notes.get("noisy_channels"):
        losses.append(f"noisy: {join_names(notes['noisy_channels'])}")
    for kind in ("flat", "bad", "loose"):
        if channels := notes[f"{kind}_channels"]:
            losses.append(f"{kind}, and left at zero: {join_names(channels)}")
    return losses
