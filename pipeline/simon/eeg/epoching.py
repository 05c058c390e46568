"""Cuts a continuous recording into baseline-corrected trials at 250 Hz."""

from collections.abc import Sequence
from functools import cache
from typing import Literal, NamedTuple

import mne
import numpy as np
from numpy.typing import NDArray

from simon.eeg.filtering import Band, clean_within_epochs
from simon.eeg.rate import RATE

BASELINE_START = -0.2
Window = Sequence[float]  # the seconds that are kept, from the first and up to the second
WINDOW = (0.0, 1.0)
_REPETITION_SEED = 20200220
_TRIALS_AT_ONCE = 64
_IMPULSES_AT_ONCE = 1024  # This bounds memory at high rates.


def find_events(stim: NDArray[np.floating]) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
    """Return the sample and code of each rise of the trigger channel, as `mne.find_events` gives them."""
    codes = np.abs(stim.astype(np.int64))
    onsets = np.flatnonzero(codes[1:] > codes[:-1]) + 1
    return onsets, codes[onsets]


def times(window: Window = WINDOW) -> NDArray[np.float64]:
    """Return the second of each of a trial's samples, from its onset."""
    start, stop = window
    return np.arange(round(start * RATE), round(stop * RATE)) / RATE


class Cutting(NamedTuple):
    """How an epoch is made from the samples around an onset."""

    window: Window = WINDOW
    filter: Band | Literal["auto"] | None = None
    baseline_start: float | None = BASELINE_START  # None takes off the epoch's own mean

    @property
    def band(self) -> Band | None:
        """The filter that runs over the recording before it is cut, if there is one."""
        return None if isinstance(self.filter, str) else self.filter

    def span(self, sampling_rate: float) -> tuple[int, int]:
        """Return the first sample from the onset, and the one after the last, that an epoch is made from."""
        start, stop = self.window
        if self.baseline_start is not None:
            start = min(self.baseline_start, start)
            stop = max(0, stop)  # The baseline lasts until the onset.
        return round(start * sampling_rate), round(stop * sampling_rate) + 1


PLAIN = Cutting()


def fits_recording(
    onsets: NDArray[np.intp], n_samples: int, sampling_rate: float, cutting: Cutting
) -> NDArray[np.bool_]:
    """Return which onsets have their whole epoch inside the recording."""
    first, end = cutting.span(sampling_rate)
    return (onsets + first >= 0) & (onsets + end <= n_samples)


def pace(seconds: NDArray[np.floating]) -> dict[str, float]:
    """Return a note of the usual time from one onset to the next, if there are two."""
    if len(seconds) < 2:
        return {}
    return {"seconds_a_trial": round(float(np.median(np.diff(seconds))), 4)}


def pick_repetitions(images: NDArray[np.integer], most: int | None) -> NDArray[np.intp]:
    """Return the indices of at most `most` trials of each image, by image. `images` is in time order.

    They are the trials that `sklearn.utils.shuffle` picks with the data set's own seed.
    """
    by_image = np.argsort(images, kind="stable")
    _, starts, counts = np.unique(images[by_image], return_index=True, return_counts=True)
    # Each image's shuffle starts from the same seed, so it depends only on the number of its trials.
    kept_of_count = {}
    for count in set(counts):
        shuffled = np.random.RandomState(_REPETITION_SEED).permutation(count)
        kept_of_count[count] = np.sort(shuffled[:most])
    picks = [start + kept_of_count[count] for start, count in zip(starts, counts, strict=True)]
    return np.asarray(by_image[np.concatenate(picks)])


@cache
def _epoch_map(sampling_rate: float, n_samples: int, cutting: Cutting) -> NDArray[np.float32]:
    """Return the (sample, time) matrix that cleans an epoch, corrects its baseline and resamples it.

    All three steps are linear, so row n is what MNE makes of an epoch with a single impulse at sample n.
    """
    first, _ = cutting.span(sampling_rate)
    tmin = first / sampling_rate
    info = mne.create_info(1, sampling_rate, "eeg")
    baseline: tuple[float | None, float | None] = (None, None)
    if cutting.baseline_start is not None:
        last = (first + n_samples - 1) / sampling_rate
        baseline = (round(cutting.baseline_start * sampling_rate) / sampling_rate, min(0, last))
    kept = np.round((times(cutting.window) - tmin) * RATE).astype(int)

    rows = []
    for start in range(0, n_samples, _IMPULSES_AT_ONCE):
        impulses = np.eye(min(_IMPULSES_AT_ONCE, n_samples - start), n_samples, k=start)
        if cutting.filter == "auto":
            impulses = clean_within_epochs(impulses, sampling_rate)
        epochs = mne.EpochsArray(impulses[:, None], info, tmin=tmin, baseline=baseline, verbose=False)
        resampled = epochs.resample(RATE, verbose=False).get_data()[:, 0]
        # Clipping repeats the last sample of an epoch that ends one early.
        rows.append(np.array(resampled.take(kept, axis=1, mode="clip"), np.float32))
    return np.concatenate(rows)


def finish_epochs(
    spans: Sequence[NDArray[np.floating]], sampling_rate: float, cutting: Cutting
) -> NDArray[np.float32]:
    """Turn spans of (channel, sample) into (trial, channel, time). They may all end one sample early."""
    n_chans, n_samples = spans[0].shape
    first, _ = cutting.span(sampling_rate)
    onset = np.clip(-first, 0, n_samples - 1)
    buffer = np.empty((len(spans), n_chans, n_samples), np.float32)
    for row, span in zip(buffer, spans, strict=True):
        # The map ignores a constant. Taking one off first keeps amplifier offsets out of float32.
        np.subtract(span, span[:, onset, None], out=row)
    # The map is cached, so it takes no lists. A band has been applied already, and is no step of the map.
    filter_within_epochs = None if cutting.band else cutting.filter
    hashable = Cutting(tuple(cutting.window), filter_within_epochs, cutting.baseline_start)
    mapped = buffer.reshape(-1, n_samples) @ _epoch_map(sampling_rate, n_samples, hashable)
    return mapped.reshape(len(spans), n_chans, -1)


def cut_epochs(
    signals: NDArray[np.floating],
    onsets: NDArray[np.intp],
    sampling_rate: float,
    channels: list[int],
    cutting: Cutting = PLAIN,
) -> NDArray[np.float32]:
    """Return (trial, channel, time) at these onsets, from the rows `channels` of (channel, sample).

    The signals must have been through any band of `cutting` already.
    """
    first, end = cutting.span(sampling_rate)
    trials = np.empty((len(onsets), len(channels), len(times(cutting.window))), np.float32)
    for start in range(0, len(onsets), _TRIALS_AT_ONCE):
        block = slice(start, start + _TRIALS_AT_ONCE)
        spans = [signals[:, onset + first : onset + end] for onset in onsets[block]]
        trials[block] = finish_epochs(spans, sampling_rate, cutting)[:, channels]
    return trials
