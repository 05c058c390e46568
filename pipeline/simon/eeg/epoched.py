"""Trials from a file that is already cut into epochs."""

from collections.abc import Collection, Iterator, Sequence
from itertools import groupby, product
from typing import Any

import mne
import numpy as np
from numpy.typing import NDArray

from simon.core.errors import SimonError
from simon.eeg.continuous import ContinuousRecording
from simon.eeg.epoching import BASELINE_START, Cutting, finish_epochs
from simon.eeg.filtering import band_pass
from simon.eeg.overlap import TimedEpochs, are_on_one_clock, find_overlaps
from simon.eeg.recording import Places, Recording, are_near

_SHORTEST_BASELINE = 0.05  # seconds; the mean of a shorter one would add more noise than it removes
_FASTEST_STREAM = 0.02  # seconds from one image to the next
_EXCERPT_EPOCHS = 50
Epoch = tuple[str, int]  # its file's name, and its number there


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
        moments = self.event_samples[places.astype(int)]
        is_evenly_spaced = len(np.unique(np.diff(self.data.events[:, 0]))) < 2
        is_by_image = len(list(groupby(images))) == len(set(images)) < len(images)
        return np.full(len(places), np.nan) if is_evenly_spaced and is_by_image else moments

    def used_samples(self, cutting: Cutting) -> slice:
        """Return the samples of a stored epoch that its trial is made from. A filter reads them all."""
        return slice(0, len(self.data.times)) if cutting.band else self._stretch(cutting)

    def excerpt(self) -> NDArray[np.float64]:
        return self.signals(self.good_channels, item=slice(0, _EXCERPT_EPOCHS))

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
    kind = EpochedRecording if isinstance(data, mne.BaseEpochs) else ContinuousRecording
    return kind(data, name, montage, ignored)


def overlapping_epochs(
    files: Sequence[EpochedRecording], tested: Collection[Epoch], cutting: Cutting
) -> set[Epoch]:
    """Return the epochs whose trials share a sample with that of a tested one, in any of the files."""
    channels = [name for name in files[0].good_channels if all(name in file.good_channels for file in files)]
    if not channels:
        return set()
    # A reference channel is flat, so this takes the one of median size.
    sizes = np.nan_to_num(files[0].signals(channels, item=slice(0, _EXCERPT_EPOCHS))).std(2).mean(0)
    channel = channels[np.argsort(sizes)[len(channels) // 2]]
    epochs = {
        file: TimedEpochs(file.one_channel(channel), file.event_samples + file.first_sample) for file in files
    }
    return {*_by_events(epochs, tested, cutting), *_by_samples(epochs, tested, cutting)}


def _by_events(
    epochs: dict[EpochedRecording, TimedEpochs], tested: Collection[Epoch], cutting: Cutting
) -> Iterator[Epoch]:
    for file, other in product(epochs, repeat=2):
        numbers = [number for number in range(len(other)) if (other.name, number) in tested]
        if not numbers or file.rate != other.rate:
            continue
        if are_on_one_clock(epochs[file], epochs[other], _FASTEST_STREAM * file.rate):
            ours, theirs = file.used_samples(cutting), other.used_samples(cutting)
            middles = epochs[file].starts + (ours.start + ours.stop) / 2
            tested_middles = epochs[other].starts[numbers] + (theirs.start + theirs.stop) / 2
            distance = (ours.stop - ours.start + theirs.stop - theirs.start) / 2
            yield from (
                (file.name, int(n)) for n in np.flatnonzero(are_near(middles, tested_middles, distance))
            )


def _by_samples(
    epochs: dict[EpochedRecording, TimedEpochs], tested: Collection[Epoch], cutting: Cutting
) -> Iterator[Epoch]:
    owners = [(file, number) for file in epochs for number in range(len(file))]
    for earlier, later, lag in find_overlaps([row for own in epochs.values() for row in own.signals]):
        first, second = (owners[number][0].used_samples(cutting) for number in (earlier, later))
        if lag + second.start < first.stop and first.start < lag + second.stop:
            pair = [(owners[number][0].name, owners[number][1]) for number in (earlier, later)]
            if any(epoch in tested for epoch in pair):
                yield from pair
