"""From a continuous recording to baseline-corrected trials at 250 Hz."""

from collections.abc import Sequence
from functools import cache

import mne
import numpy as np
from numpy.typing import NDArray

RATE = 250
BASELINE_START = -0.2
Window = Sequence[float]  # the seconds that are kept, from the first and up to the second
WINDOW = (0.0, 1.0)
_REPETITION_SEED = 20200220
_BLOCK = 64
_IMPULSES = 1024  # at once, which bounds memory at high rates


def find_events(stim: NDArray[np.floating]) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
    """The sample and code of each rise of the trigger channel, as `mne.find_events` gives them."""
    codes = np.abs(stim.astype(np.int64))
    onsets = np.flatnonzero(codes[1:] > codes[:-1]) + 1
    return onsets, codes[onsets]


def times(window: Window = WINDOW) -> NDArray[np.float64]:
    return np.arange(round(window[0] * RATE), round(window[1] * RATE)) / RATE


def cut_span(sampling_rate: float, window: Window) -> tuple[int, int]:
    """The samples around an onset that an epoch is made from. One that ends before it sees nothing later."""
    start, stop = min(BASELINE_START, window[0]), max(0, window[1])
    return round(start * sampling_rate), round(stop * sampling_rate) + 1


def fits_recording(
    onsets: NDArray[np.intp], n_samples: int, sampling_rate: float, window: Window = WINDOW
) -> NDArray[np.bool_]:
    """Which onsets have their whole epoch inside the recording."""
    first, end = cut_span(sampling_rate, window)
    return (onsets + first >= 0) & (onsets + end <= n_samples)


def pace(seconds: NDArray[np.floating]) -> dict[str, float]:
    """A note of the usual time from one onset to the next, if there are two."""
    return {"seconds_a_trial": round(float(np.median(np.diff(seconds))), 4)} if len(seconds) > 1 else {}


def pick_repetitions(images: NDArray[np.integer], most: int | None) -> NDArray[np.intp]:
    """Indices of at most `most` trials of each image, by image. `images` is in time order.

    They are the trials that `sklearn.utils.shuffle` picks with the data set's own seed.
    """
    by_image = np.argsort(images, kind="stable")
    _, starts, counts = np.unique(images[by_image], return_index=True, return_counts=True)
    kept = {n: np.sort(np.random.RandomState(_REPETITION_SEED).permutation(n)[:most]) for n in set(counts)}
    picks: list[NDArray[np.intp]] = [start + kept[n] for start, n in zip(starts, counts, strict=True)]
    return np.asarray(by_image[np.concatenate(picks)])


@cache
def _epoch_map(sampling_rate: float, *window: float) -> NDArray[np.float32]:
    """Baseline correction, resampling and cropping are linear, so MNE's answer to impulses is all of it."""
    first, end = cut_span(sampling_rate, window)
    info = mne.create_info(1, sampling_rate, "eeg")
    baseline = (round(BASELINE_START * sampling_rate) / sampling_rate, 0)
    kept = np.round((times(window) - first / sampling_rate) * RATE).astype(int)

    def answers(start: int) -> NDArray[np.float32]:
        impulses = np.eye(min(_IMPULSES, end - first - start), end - first, start)[:, None]
        epochs = mne.EpochsArray(impulses, info, tmin=first / sampling_rate, baseline=baseline, verbose=False)
        return np.array(
            epochs.resample(RATE, verbose=False).get_data()[:, 0].take(kept, 1, mode="clip"), np.float32
        )

    return np.concatenate([answers(start) for start in range(0, end - first, _IMPULSES)])


def cut_epochs(
    signals: NDArray[np.floating],
    onsets: NDArray[np.intp],
    sampling_rate: float,
    channels: list[int],
    window: Window = WINDOW,
) -> NDArray[np.float32]:
    """(channel, sample) to (trial, channel, time), for the given onsets and rows of `signals`."""
    first, end = cut_span(sampling_rate, window)
    trials = np.empty((len(onsets), len(channels), len(times(window))), np.float32)
    buffer = np.empty((_BLOCK, len(signals), end - first), np.float32)
    for start in range(0, len(onsets), _BLOCK):
        block = onsets[start : start + _BLOCK]
        for row, onset in zip(buffer, block, strict=False):
            # The map ignores a constant. Taking one off first keeps amplifier offsets out of float32.
            np.subtract(signals[:, onset + first : onset + end], signals[:, onset, None], out=row)
        mapped = buffer[: len(block)].reshape(-1, end - first) @ _epoch_map(sampling_rate, *window)
        trials[start : start + _BLOCK] = mapped.reshape(len(block), len(signals), -1)[:, channels]
    return trials
