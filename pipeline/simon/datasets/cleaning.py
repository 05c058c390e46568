"""Checks and cleans a subject's trials. Whatever is fitted comes from training trials alone."""

from collections.abc import Iterator
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simon.core.errors import SimonError, join_names
from simon.datasets.layout import Split
from simon.datasets.subject import Subject, Trials
from simon.eeg.amplitudes import FEWEST_TO_JUDGE_A_CHANNEL, Amplitudes, gain, loose_channels, usual_amplitudes
from simon.eeg.rejection import Limits, exceeds, limits_as_json, limits_from_json, pooled_limits

Notes = dict[str, Any]
_LARGEST_GAIN = 30
_FEWEST_TO_JUDGE_A_SCALE = 3


class Cleaner:
    """`fitted` has the notes that `read` gave of each session's training trials, which must be read first."""

    def __init__(self, subject: Subject, channels: list[str], reject: float | str | None) -> None:
        self.subject, self.channels, self.reject = subject, channels, reject
        self.fitted: dict[str, Notes] = {}

    def read(self, session: str, split: Split) -> tuple[Trials, Notes]:
        """Return the trials that are kept, and notes that JSON can hold."""
        trials, notes = self.subject.read(session, split, self.channels)
        notes = {"bad_channels": [], "flat_channels": [], "loose_channels": [], "warnings": [], **notes}
        if self.reject:
            notes[f"{split}_trials_rejected"] = 0
        if len(trials.sums):
            is_flat = np.asarray(~trials.sums.any(axis=(0, 2)))
            if is_flat.all():
                raise SimonError(f"{self.subject.place(session, split)}: every channel is flat.")
            notes["flat_channels"] = list(compress(self.channels, is_flat))
            trials = self._clean(session, split, trials, notes)
        if split == "train":
            self.fitted[session] = notes
        return trials, notes

    def limits(self, session: str) -> Limits:
        """Return the limits of a session's training trials or, if it has none, of the other sessions'."""
        return pooled_limits([limits_from_json(limits) for limits in self._fitted(session, "limits")])

    def _fitted(self, session: str, name: str) -> list[Any]:
        if name in self.fitted[session]:
            return [self.fitted[session][name]]
        if not (of_others := [notes[name] for notes in self.fitted.values() if name in notes]):
            raise SimonError(f"{self.subject.name} has no usable training trials.")
        return of_others

    def _clean(self, session: str, split: Split, trials: Trials, notes: Notes) -> Trials:
        place, limits = self.subject.place(session, split), None
        if split == "train":
            reference = usual_amplitudes(trials.sums)
            notes["amplitudes"] = reference.tolist()
            if self.reject:
                limits = self.subject.limits(self.reject, trials.sums, self.channels)
                notes["limits"] = limits_as_json(limits)
        else:
            reference = np.median(self._fitted(session, "amplitudes"), axis=0)
            if self.reject:
                limits = self.limits(session)
        for recording, sample in _by_recording(trials, place):
            self._check_scale(recording, sample, reference)
            if split == "test":
                is_loose = self._loose_channels(recording, sample, reference, limits)
                trials.sums[:, is_loose] = 0
                if names := list(compress(self.channels, is_loose)):
                    notes["loose_channels"] += names
                    notes["warnings"].append(
                        f"In {recording}, {join_names(names)} is far larger than in the training trials, "
                        "as a loose electrode is. It is left out of that session's test trials."
                    )
        if limits is None:
            return trials
        is_over = exceeds(trials.sums, limits)
        is_rejected = np.asarray(is_over.any(1))
        if is_rejected.all() and len(is_rejected) >= FEWEST_TO_JUDGE_A_CHANNEL:
            worst = is_over.sum(0).argmax()
            usual = np.median(np.ptp(trials.sums[:, worst], axis=1))
            raise SimonError(
                f"{place}: epochs.reject leaves no {split} trial. The limit of {self.channels[worst]} is "
                f"{1e6 * limits[worst]:.3g} microvolts, and its usual amplitude is {1e6 * usual:.3g}. "
                "Check the file's units, or add the channel to dataset.ignore_channels."
            )
        notes[f"{split}_trials_rejected"] = int(is_rejected.sum())
        if is_rejected.any():
            notes[f"{split}_most_rejected_for"] = self.channels[is_over.sum(0).argmax()]
        return trials.only(~is_rejected)

    def _check_scale(self, recording: str, trials: NDArray[np.floating], reference: Amplitudes) -> None:
        amplitudes = usual_amplitudes(trials)
        times = gain(amplitudes, reference)
        if len(trials) >= _FEWEST_TO_JUDGE_A_SCALE and not 1 / _LARGEST_GAIN < times < _LARGEST_GAIN:
            row = int(np.argmax((amplitudes > 0) & (reference > 0)))
            raise SimonError(
                f"{recording} is {times:.2g} times as large as {self.subject.name}'s training trials, so one "
                f"of them is in other units. Its channel {self.channels[row]} varies by "
                f"{amplitudes[row]:.2g}, and theirs by {reference[row]:.2g}. Save every recording in volts."
            )

    def _loose_channels(
        self, recording: str, trials: NDArray[np.floating], reference: Amplitudes, limits: Limits | None
    ) -> NDArray[np.bool_]:
        """Return those that would swamp the whitening, or have most of this recording's trials rejected."""
        if len(trials) < FEWEST_TO_JUDGE_A_CHANNEL:
            return np.zeros(len(self.channels), bool)
        is_loose = loose_channels(usual_amplitudes(trials), reference)
        if limits is not None:
            is_loose |= exceeds(trials, limits).mean(0) > 0.5
        if 2 * is_loose.sum() > len(self.channels):
            raise SimonError(
                f"In {recording}, {join_names(compress(self.channels, is_loose))} are far larger than in the "
                "training trials. Check that recording, or set `epochs.reject` to a number or to null."
            )
        return is_loose


def _by_recording(trials: Trials, place: str) -> Iterator[tuple[str, NDArray[np.floating]]]:
    if trials.origins is None or len(names := np.unique(trials.origins.recording)) == 1:
        yield place, trials.sums
    else:
        for name in names:
            yield str(name), trials.sums[trials.origins.recording == name]
