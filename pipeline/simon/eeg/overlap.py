"""Finds epochs that were cut from overlapping stretches of one recording, by their samples or events."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.signal import detrend
from scipy.spatial import KDTree

_PROBE = 6  # steps from one sample to the next
_TOLERANCE = 1e-2  # of the usual step; files hold float32, and epochs have their own baselines
_PAIRS = 40
_SHORTEST_STRETCH = 8  # samples
_LEAST_LIKENESS = 0.6


class Overlap(NamedTuple):
    earlier: int
    later: int
    lag: int  # samples from the start of the earlier epoch to that of the later one


def find_overlaps(epochs: Sequence[NDArray[np.floating]]) -> Iterator[Overlap]:
    """Yield each pair of one channel's epochs in which one goes on with the other's samples.

    Steps between samples are compared, since a baseline does not change them. Each epoch's first steps
    are looked up at every position of every epoch, and a match is then checked to its end.
    """
    steps = [np.nan_to_num(np.diff(epoch), posinf=0, neginf=0) for epoch in epochs]
    probed = [number for number, own in enumerate(steps) if len(own) >= _PROBE and own[:_PROBE].any()]
    if not probed:
        return
    probes = np.array([steps[number][:_PROBE] for number in probed])
    tolerance = _TOLERANCE * np.median(np.abs(probes[probes != 0]))
    tree = KDTree(probes)
    for earlier, own in enumerate(steps):
        if len(own) < _PROBE:
            continue
        stretches = np.lib.stride_tricks.sliding_window_view(own, _PROBE)
        for lag, matches in enumerate(tree.query_ball_point(stretches, tolerance, p=np.inf)):
            for later in (probed[match] for match in matches):
                shared = min(len(own) - lag, len(steps[later]))
                difference = own[lag : lag + shared] - steps[later][:shared]
                if later != earlier and np.abs(difference).max() <= tolerance:
                    yield Overlap(earlier, later, lag)


class TimedEpochs(NamedTuple):
    signals: NDArray[np.floating]  # (epoch, sample) of one channel
    starts: NDArray[np.float64]  # of each epoch's first sample, in samples, if its event can be believed


def are_on_one_clock(first: TimedEpochs, second: TimedEpochs, shortest_lag: float) -> bool:
    """Return whether epochs that overlap by their events also agree in their signals there.

    Events may be made up, as an array's are, or be of two recordings that both count from zero. Real ones
    are confirmed in this way even after each epoch was filtered or resampled by itself.
    """
    likenesses = [*_likenesses(first, second, shortest_lag), *_likenesses(second, first, shortest_lag)]
    return bool(likenesses) and bool(np.median(likenesses) > _LEAST_LIKENESS)


def _likenesses(earlier: TimedEpochs, later: TimedEpochs, shortest_lag: float) -> Iterator[float]:
    """Yield, for a sample of the pairs that overlap by their events, the correlation of what they share."""
    order, length = np.argsort(later.starts), earlier.signals.shape[1]
    lows = np.searchsorted(later.starts[order], earlier.starts + shortest_lag)
    highs = np.searchsorted(later.starts[order], earlier.starts + length - _SHORTEST_STRETCH)
    candidates = np.flatnonzero(highs > lows)
    for number in candidates[:: max(1, len(candidates) // _PAIRS)]:
        other = order[(lows[number] + highs[number] - 1) // 2]
        positions = later.starts[other] - earlier.starts[number] + np.arange(later.signals.shape[1])
        positions = positions[positions <= length - 1]
        ours = np.interp(positions, np.arange(length), earlier.signals[number])
        stretches = detrend(np.nan_to_num([ours, later.signals[other, : len(positions)]]))
        if stretches.any(axis=1).all():
            yield float(np.corrcoef(stretches)[0, 1])
