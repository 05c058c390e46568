"""Gives trials from a file that is already cut into epochs."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import mne
import numpy as np
from numpy.typing import NDArray

from simon.core.errors import SimonError
from simon.eeg.continuous import ContinuousRecording
from simon.eeg.epoching import BASELINE_START, Cutting, finish_epochs
from simon.eeg.filtering import band_pass
from simon.eeg.recording import Places, Recording

_SHORTEST_BASELINE = 0.05  # seconds; the mean of a shorter one would add more noise than it removes
_EXCERPT_EPOCHS = 50


class EpochedRecording(Recording):
    """An MNE Epochs. A trial's place is its epoch's number, from 0."""

    def __init__(self, data: Any, name: str, montage: str | None = None, ignored: Sequence[str] = ()) -> None:
        super().__init__(data.drop_bad(verbose="error"), name, montage, ignored)
        self.first_sample = round(data.tmin * self.rate)  # from each onset

    def __len__(self) -> int:
        return len(self.data.events)

    @property
    def baseline_start(self) -> float | None:
        """The start of as much of the usual baseline as the epochs hold, or None if that is too little."""
        start = max(BASELINE_START, self.first_sample / self.rate)
        return start if start <= -_SHORTEST_BASELINE else None

    def losses(self, places: Places, cutting: Cutting) -> dict[str, NDArray[np.bool_]]:
        self._stretch(cutting)  # It raises if the epochs do not hold the window.
        return {}

    @property
    def event_samples(self) -> NDArray[np.float64]:
        """Each epoch's event, at the epochs' rate. MNE keeps them at that of the recording they came from."""
        original_rate = float(np.ravel(getattr(self.data, "_raw_sfreq", self.rate))[0])
        return np.asarray(self.data.events[:, 0] * (self.rate / original_rate))

    def moments(self, places: Places, images: Sequence[str]) -> NDArray[np.float64]:
        """Return when these epochs were recorded, in any unit. `images` has what each one showed.

        Without real times, the file's order is taken for the order in time. An array of (image, repetition)
        has another, which shows in that each image's epochs follow each other. Its moments are NaN.
        """
        is_evenly_spaced = len(np.unique(np.diff(self.data.events[:, 0]))) < 2
        n_images = len(set(images))
        n_streaks = len(list(groupby(images)))
        is_grouped_by_image = n_images < len(images) and n_streaks == n_images
        if is_evenly_spaced and is_grouped_by_image:
            return np.full(len(places), np.nan)
        return np.asarray(self.event_samples[places.astype(int)])

    def used_samples(self, cutting: Cutting) -> slice:
        """Return the samples of a stored epoch that its trial is made from. A filter reads them all."""
        return slice(0, len(self.data.times)) if cutting.band else self._stretch(cutting)

    def excerpt(self) -> NDArray[np.float64]:
        return self.first_epochs(self.good_channels)

    def first_epochs(self, channels: Sequence[str]) -> NDArray[np.float64]:
        """Return (epoch, channel, sample) of the first few epochs."""
        return self.signals(channels, item=slice(0, _EXCERPT_EPOCHS))

    def one_channel(self, channel: str) -> NDArray[np.float64]:
        """Return (epoch, sample). Asked for all epochs at once, MNE would load the whole file."""
        step = self._epochs_at_once
        blocks = [slice(start, start + step) for start in range(0, len(self), step)]
        return np.concatenate([self.signals([channel], item=block)[:, 0] for block in blocks])

    @property
    def _epochs_at_once(self) -> int:
        return max(1, self._samples_at_once // len(self.data.times))

    def _block_length(self, places: Places, cutting: Cutting) -> int:
        return min(len(places), self._epochs_at_once)

    def _cut_block(self, places: Places, channels: list[str], cutting: Cutting) -> NDArray[np.float32]:
        epochs = self.signals(channels, item=places.astype(int))
        if cutting.band:
            epochs = band_pass(epochs, self.rate, cutting.band)
        return finish_epochs(list(epochs[..., self._stretch(cutting)]), self.rate, cutting)

    def _stretch(self, cutting: Cutting) -> slice:
        """Return the samples of the window and its baseline. They may end one early, as 250 from 0 s do."""
        first, end = cutting.span(self.rate)
        n_samples = len(self.data.times)
        if first < self.first_sample or end - 1 > self.first_sample + n_samples:
            start, stop = self.first_sample / self.rate, (self.first_sample + n_samples) / self.rate
            raise SimonError(
                f"{self.name} has epochs of {start:g} to {stop:g} s, but the window, with its baseline, "
                f"needs {first / self.rate:g} to {(end - 1) / self.rate:g} s. No samples are made up, so "
                "cut longer epochs, or train with an `epochs.window` that lies within them."
            )
        return slice(first - self.first_sample, min(end - self.first_sample, n_samples))


def as_recording(data: Any, name: str, montage: str | None = None, ignored: Sequence[str] = ()) -> Recording:
    """Return an MNE Raw or Epochs as the right kind of `Recording`."""
    if isinstance(data, mne.BaseEpochs):
        return EpochedRecording(data, name, montage, ignored)
    return ContinuousRecording(data, name, montage, ignored)
