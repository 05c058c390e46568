"""Checks and cleans a subject's trials. Whatever is fitted comes from training trials alone."""

from collections.abc import Iterator
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simon.core.errors import SimonError, join_names
from simon.datasets.common.layout import Split
from simon.datasets.subject import Notes, Subject, Trials
from simon.eeg.amplitudes import FEWEST_TO_JUDGE_A_CHANNEL, Amplitudes, gain, loose_channels, usual_amplitudes
from simon.eeg.rejection import Limits, exceeds, limits_as_json, limits_from_json, pooled_limits

_LARGEST_GAIN = 30  # A recording that differs more from the training trials is in other units.
_FEWEST_TO_JUDGE_A_SCALE = 3


class Cleaner:
    """Reads a subject's trials, and cleans them. Every session's training trials must be read first."""

    def __init__(self, subject: Subject, channels: list[str], reject: float | str | None) -> None:
        self.subject = subject
        self.channels = channels
        self.reject = reject
        # The notes on each session's training trials, which hold their usual amplitudes and their limits.
        self.fitted: dict[str, Notes] = {}

    def read(self, session: str, split: Split) -> tuple[Trials, Notes]:
        """Return the trials that are kept, and notes that JSON can hold."""
        trials, notes = self.subject.read(session, split, self.channels)
        notes = {"bad_channels": [], "flat_channels": [], "loose_channels": [], "warnings": [], **notes}
        if self.reject:
            notes[f"{split}_trials_rejected"] = 0
        if len(trials.sums):
            place = self.subject.place(session, split)
            notes["flat_channels"] = self._flat_channels(trials, place)
            if split == "train":
                trials = self._clean_training_trials(trials, place, notes)
            else:
                trials = self._clean_test_trials(trials, session, place, notes)
        if split == "train":
            self.fitted[session] = notes
        return trials, notes

    def limits(self, session: str) -> Limits:
        """Return the limits of a session's training trials or, if it has none, of the other sessions'."""
        return pooled_limits([limits_from_json(limits) for limits in self._fitted_for(session, "limits")])

    def _fitted_for(self, session: str, name: str) -> list[Any]:
        """Return a session's fitted value in a list or, if it has no training trials, the other sessions'."""
        if name in self.fitted[session]:
            return [self.fitted[session][name]]
        of_others = [notes[name] for notes in self.fitted.values() if name in notes]
        if not of_others:
            raise SimonError(f"{self.subject.name} has no usable training trials.")
        return of_others

    def _flat_channels(self, trials: Trials, place: str) -> list[str]:
        is_flat = np.asarray(~trials.sums.any(axis=(0, 2)))
        if is_flat.all():
            raise SimonError(f"{place}: every channel is flat.")
        return list(compress(self.channels, is_flat))

    def _clean_training_trials(self, trials: Trials, place: str, notes: Notes) -> Trials:
        """Fit the usual amplitudes and the limits, note them, and return the trials within the limits."""
        reference = usual_amplitudes(trials.sums)
        notes["amplitudes"] = reference.tolist()
        for recording, its_trials in _by_recording(trials, place):
            self._check_scale(recording, its_trials, reference)
        if not self.reject:
            return trials
        limits = self.subject.limits(self.reject, trials.sums, self.channels)
        notes["limits"] = limits_as_json(limits)
        return self._within_limits(trials, limits, "train", place, notes)

    def _clean_test_trials(self, trials: Trials, session: str, place: str, notes: Notes) -> Trials:
        """Zero the channels that have come loose since training, and return the trials within the limits."""
        reference = np.median(self._fitted_for(session, "amplitudes"), axis=0)
        limits = self.limits(session) if self.reject else None
        for recording, its_trials in _by_recording(trials, place):
            self._check_scale(recording, its_trials, reference)
            is_loose = self._loose_channels(recording, its_trials, reference, limits)
            trials.sums[:, is_loose] = 0
            if names := list(compress(self.channels, is_loose)):
                notes["loose_channels"] += names
                notes["warnings"].append(
                    f"In {recording}, {join_names(names)} is far larger than in the training trials, "
                    "as a loose electrode is. It is left out of that session's test trials."
                )
        if limits is None:
            return trials
        return self._within_limits(trials, limits, "test", place, notes)

    def _within_limits(
        self, trials: Trials, limits: Limits, split: Split, place: str, notes: Notes
    ) -> Trials:
        """Return the trials that exceed no channel's limit, and note how many do."""
        is_over = exceeds(trials.sums, limits)
        is_rejected = np.asarray(is_over.any(axis=1))
        worst = is_over.sum(axis=0).argmax()
        if is_rejected.all() and len(is_rejected) >= FEWEST_TO_JUDGE_A_CHANNEL:
            usual = np.median(np.ptp(trials.sums[:, worst], axis=1))
            raise SimonError(
                f"{place}: epochs.reject leaves no {split} trial. The limit of {self.channels[worst]} is "
                f"{1e6 * limits[worst]:.3g} microvolts, and its usual amplitude is {1e6 * usual:.3g}. "
                "Check the file's units, or add the channel to dataset.ignore_channels."
            )
        notes[f"{split}_trials_rejected"] = int(is_rejected.sum())
        if is_rejected.any():
            notes[f"{split}_most_rejected_for"] = self.channels[worst]
        return trials.only(~is_rejected)

    def _check_scale(self, recording: str, trials: NDArray[np.floating], reference: Amplitudes) -> None:
        """Raise if a recording's trials are in other units than the training trials."""
        if len(trials) < _FEWEST_TO_JUDGE_A_SCALE:
            return
        amplitudes = usual_amplitudes(trials)
        factor = gain(amplitudes, reference)
        if not 1 / _LARGEST_GAIN < factor < _LARGEST_GAIN:
            example = int(np.argmax((amplitudes > 0) & (reference > 0)))  # the first channel with signal
            raise SimonError(
                f"{recording} is {factor:.2g} times as large as {self.subject.name}'s training trials, so "
                f"one of them is in other units. Its channel {self.channels[example]} varies by "
                f"{amplitudes[example]:.2g}, and theirs by {reference[example]:.2g}. "
                "Save every recording in volts."
            )

    def _loose_channels(
        self, recording: str, trials: NDArray[np.floating], reference: Amplitudes, limits: Limits | None
    ) -> NDArray[np.bool_]:
        """Return which channels would swamp the whitening, or have most of a recording's trials rejected."""
        if len(trials) < FEWEST_TO_JUDGE_A_CHANNEL:
            return np.zeros(len(self.channels), bool)
        is_loose = loose_channels(usual_amplitudes(trials), reference)
        if limits is not None:
            is_loose |= exceeds(trials, limits).mean(axis=0) > 0.5
        if is_loose.sum() > len(self.channels) / 2:
            raise SimonError(
                f"In {recording}, {join_names(compress(self.channels, is_loose))} are far larger than in the "
                "training trials. Check that recording, or set `epochs.reject` to a number or to null."
            )
        return is_loose


def _by_recording(trials: Trials, place: str) -> Iterator[tuple[str, NDArray[np.floating]]]:
    """Yield each recording's name and (trial, channel, time). A single one is called `place`."""
    if trials.origins is None or len(set(trials.origins.recording)) == 1:
        yield place, trials.sums
        return
    for name in np.unique(trials.origins.recording):
        yield str(name), trials.sums[trials.origins.recording == name]
