"""Finds epochs that were cut from overlapping stretches of one recording, by their events or samples."""

from collections.abc import Collection, Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.signal import detrend
from scipy.spatial import KDTree

from simon.eeg.epoched import EpochedRecording
from simon.eeg.epoching import Cutting
from simon.eeg.recording import are_near

Epoch = tuple[str, int]  # its file's name, and its number there

_FASTEST_STREAM = 0.02  # seconds from one image to the next
_COMPARED_PAIRS = 40
_SHORTEST_STRETCH = 8  # samples
_LEAST_CORRELATION = 0.6
_PROBE_STEPS = 6  # A step is the difference from one sample to the next.
_TOLERANCE = 1e-2  # of the usual step; files hold float32, and epochs have their own baselines


class _File(NamedTuple):
    """What is compared of a file of epochs."""

    name: str
    rate: float
    signals: NDArray[np.floating]  # (epoch, sample) of one channel
    starts: NDArray[np.float64]  # of each epoch's first sample, in samples, if its event can be believed
    used: slice  # the samples of an epoch that its trial is made from


class _Overlap(NamedTuple):
    earlier: int
    later: int
    lag: int  # samples from the start of the earlier epoch to that of the later one


def overlapping_epochs(
    recordings: Sequence[EpochedRecording], tested: Collection[Epoch], cutting: Cutting
) -> set[Epoch]:
    """Return the epochs whose trials share a sample with that of a tested one, in any of the files."""
    channel = _typical_channel(recordings)
    if channel is None:
        return set()
    files = [
        _File(
            name=recording.name,
            rate=recording.rate,
            signals=recording.one_channel(channel),
            starts=recording.event_samples + recording.first_sample,
            used=recording.used_samples(cutting),
        )
        for recording in recordings
    ]
    return {*_overlapping_by_events(files, tested), *_overlapping_by_samples(files, tested)}


def _typical_channel(recordings: Sequence[EpochedRecording]) -> str | None:
    """Return the channel of median size among those good in every file, since a reference is flat."""
    first = recordings[0]
    channels = [
        name for name in first.good_channels if all(name in other.good_channels for other in recordings)
    ]
    if not channels:
        return None
    sizes = np.nan_to_num(first.first_epochs(channels)).std(axis=2).mean(axis=0)
    return channels[int(np.argsort(sizes)[len(channels) // 2])]


def _overlapping_by_events(files: list[_File], tested: Collection[Epoch]) -> Iterator[Epoch]:
    """Yield the epochs whose events are too near a tested one's, in the same file or another."""
    for file, other in product(files, repeat=2):
        tested_numbers = [number for number in range(len(other.starts)) if (other.name, number) in tested]
        if not tested_numbers or file.rate != other.rate or not _are_on_one_clock(file, other):
            continue
        # Two stretches overlap if their middles are nearer than their mean length.
        middles = file.starts + (file.used.start + file.used.stop) / 2
        tested_middles = other.starts[tested_numbers] + (other.used.start + other.used.stop) / 2
        mean_length = (file.used.stop - file.used.start + other.used.stop - other.used.start) / 2
        for number in np.flatnonzero(are_near(middles, tested_middles, mean_length)):
            yield file.name, int(number)


def _are_on_one_clock(first: _File, second: _File) -> bool:
    """Return whether epochs that overlap by their events also agree in their signals there.

    Events may be made up, as an array's are, or be of two recordings that both count from zero. Real ones
    are confirmed in this way even after each epoch was filtered or resampled by itself.
    """
    correlations = [*_correlations(first, second), *_correlations(second, first)]
    return bool(correlations) and bool(np.median(correlations) > _LEAST_CORRELATION)


def _correlations(earlier: _File, later: _File) -> Iterator[float]:
    """Yield, for a sample of the pairs that overlap by their events, the correlation of what they share."""
    n_samples = earlier.signals.shape[1]
    order = np.argsort(later.starts)
    # For each earlier epoch, these bound the later ones that start within it.
    firsts = np.searchsorted(later.starts[order], earlier.starts + _FASTEST_STREAM * earlier.rate)
    ends = np.searchsorted(later.starts[order], earlier.starts + n_samples - _SHORTEST_STRETCH)
    candidates = np.flatnonzero(ends > firsts)
    for number in candidates[:: max(1, len(candidates) // _COMPARED_PAIRS)]:
        partner = order[(firsts[number] + ends[number] - 1) // 2]
        # The partner's samples fall at these positions in the earlier epoch, which may be between samples.
        positions = later.starts[partner] - earlier.starts[number] + np.arange(later.signals.shape[1])
        positions = positions[positions <= n_samples - 1]
        of_earlier = np.interp(positions, np.arange(n_samples), earlier.signals[number])
        of_later = later.signals[partner, : len(positions)]
        stretches = detrend(np.nan_to_num([of_earlier, of_later]))
        if stretches.any(axis=1).all():
            yield float(np.corrcoef(stretches)[0, 1])


def _overlapping_by_samples(files: list[_File], tested: Collection[Epoch]) -> Iterator[Epoch]:
    """Yield both epochs of each pair whose trials hold the same samples, if one of the two is tested."""
    epochs = [(file.name, number) for file in files for number in range(len(file.signals))]
    signals = [signal for file in files for signal in file.signals]
    used = [file.used for file in files for _signal in file.signals]
    for earlier, later, lag in _find_overlaps(signals):
        trials_overlap = (
            lag + used[later].start < used[earlier].stop and used[earlier].start < lag + used[later].stop
        )
        if trials_overlap and (epochs[earlier] in tested or epochs[later] in tested):
            yield epochs[earlier]
            yield epochs[later]


def _find_overlaps(epochs: Sequence[NDArray[np.floating]]) -> Iterator[_Overlap]:
    """Yield each pair of one channel's epochs in which one goes on with the other's samples.

    Steps between samples are compared, since a baseline does not change them. Each epoch's first steps, its
    probe, are looked up at every position of every epoch, and a match is then checked to its end.
    """
    steps = [np.nan_to_num(np.diff(epoch), posinf=0, neginf=0) for epoch in epochs]
    long_enough = [number for number in range(len(steps)) if len(steps[number]) >= _PROBE_STEPS]
    probed = [number for number in long_enough if steps[number][:_PROBE_STEPS].any()]
    if not probed:
        return
    probes = np.array([steps[number][:_PROBE_STEPS] for number in probed])
    tolerance = _TOLERANCE * np.median(np.abs(probes[probes != 0]))
    tree = KDTree(probes)
    for earlier in long_enough:
        stretches = np.lib.stride_tricks.sliding_window_view(steps[earlier], _PROBE_STEPS)
        for lag, matches in enumerate(tree.query_ball_point(stretches, tolerance, p=np.inf)):
            for match in matches:
                later = probed[match]
                if later != earlier and _agree(steps[earlier][lag:], steps[later], tolerance):
                    yield _Overlap(earlier, later, lag)


def _agree(first: NDArray[np.floating], second: NDArray[np.floating], tolerance: float) -> bool:
    """Return whether two series agree for as long as both last."""
    length = min(len(first), len(second))
    return bool(np.abs(first[:length] - second[:length]).max() <= tolerance)
