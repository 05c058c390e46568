"""Finds epochs that were cut from overlapping stretches of one recording, by their samples."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

_PROBE = 6  # steps from one sample to the next
_TOLERANCE = 1e-2  # of the usual step; files hold float32, and epochs have their own baselines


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
