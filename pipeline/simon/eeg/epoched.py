"""Trials from a file that is already cut into epochs."""

from collections.abc import Iterator, Sequence
from typing import Any

import mne
import numpy as np
from mne.io.eeglab.eeglab import EpochsEEGLAB
from numpy.typing import NDArray

from simon.eeg.continuous import ContinuousRecording
from simon.eeg.epoching import BASELINE_START, Cutting, finish_epochs
from simon.eeg.filtering import band_pass
from simon.eeg.overlap import find_overlaps
from simon.eeg.recording import Places, Recording, are_near
from simon.errors import SimonError

_SHORTEST_BASELINE = 0.05  # seconds; the mean of a shorter one would add more noise than it removes
_FASTEST_STREAM = 0.02  # seconds from one image to the next
_EXCERPT_EPOCHS = 50


class EpochedRecording(Recording):
    def __init__(self, data: Any, name: str, montage: str | None = None, ignored: Sequence[str] = ()) -> None:
        super().__init__(data.drop_bad(verbose="error"), name, montage, ignored)
        self.first_sample = round(data.tmin * self.rate)  # from each onset

    def __len__(self) -> int:
        return len(self.data.events)

    @property
    def baseline_start(self) -> float | None:
        """As much of the usual baseline as the epochs hold."""
        start = max(BASELINE_START, self.first_sample / self.rate)
        return start if start <= -_SHORTEST_BASELINE else None

    def losses(self, places: Places, cutting: Cutting) -> dict[str, NDArray[np.bool_]]:
        self._stretch(cutting)
        return {}

    def overlaps(self, places: Places, others: Places, cutting: Cutting) -> NDArray[np.bool_]:
        """This goes by the epochs' events. `shared_samples` finds what those do not show."""
        events = self.data.events[:, 0]
        # MNE keeps events at the rate of the recording that the epochs were cut from.
        events_rate = float(np.ravel(getattr(self.data, "_raw_sfreq", self.rate))[0])
        gaps = np.diff(np.sort(events))
        # Epochs that were made from an array have evenly spaced events, which say nothing of their times.
        is_timed = len(set(gaps)) > 1 or events_rate != self.rate
        # EEGLAB's events count the samples of the epochs laid end to end.
        is_timed &= not isinstance(self.data, EpochsEEGLAB)
        if not len(gaps) or not is_timed or np.median(gaps) < _FASTEST_STREAM * events_rate:
            return np.zeros(len(places), bool)
        used = self.used_samples(cutting)
        distance = (used.stop - used.start) * events_rate / self.rate
        return are_near(events[places.astype(int)], events[others.astype(int)], distance)

    def used_samples(self, cutting: Cutting) -> slice:
        """Return the samples of a stored epoch that its trial is made from. A filter reads them all."""
        return slice(0, len(self.data.times)) if cutting.band else self._stretch(cutting)

    def excerpt(self) -> NDArray[np.float64]:
        return self.signals(self.good_channels, item=slice(0, _EXCERPT_EPOCHS))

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
    kind = EpochedRecording if isinstance(data, mne.BaseEpochs) else ContinuousRecording
    return kind(data, name, montage, ignored)


def shared_samples(
    files: Sequence[EpochedRecording], cutting: Cutting
) -> Iterator[tuple[tuple[str, int], tuple[str, int]]]:
    """Yield the pairs of epochs, each as its file's name and its number, whose trials share a sample."""
    channels = [name for name in files[0].good_channels if all(name in file.good_channels for file in files)]
    if not channels:
        return
    # A reference channel is flat, so this takes the one of median size.
    sizes = np.nan_to_num(files[0].signals(channels, item=slice(0, _EXCERPT_EPOCHS))).std(2).mean(0)
    channel = channels[np.argsort(sizes)[len(channels) // 2]]
    owners = [(file, number) for file in files for number in range(len(file))]
    epochs = [epoch for file in files for epoch in file.signals([channel])[:, 0]]
    for earlier, later, lag in find_overlaps(epochs):
        (first_file, first_number), (second_file, second_number) = owners[earlier], owners[later]
        first, second = first_file.used_samples(cutting), second_file.used_samples(cutting)
        if lag + second.start < first.stop and first.start < lag + second.stop:
            yield (first_file.name, first_number), (second_file.name, second_number)
