"""Recognises the same trials in two subjects' recordings, whatever their format, units or reference."""

import numpy as np
from numpy.typing import NDArray

Fingerprints = NDArray[np.float32]  # (trial, bin), each of unit length
_SAMPLES_A_BIN, _MOST_BINS = 5, 50
_PROBES = 32  # of each recording
_MOST_DIFFERENCE = 0.1  # one less the correlation
_MOST_RATIO = 0.15  # of the best match's difference to the next best's
# Short fingerprints match by chance more often, so more of them must. The shortest say nothing.
_SHORTEST, _SHORT = 3, 19


def fingerprints(trials: NDArray[np.floating]) -> Fingerprints:
    """Return how each trial's power over channels changes from one bin of time to the next.

    On a logarithmic scale the noise counts as much as the response does, and makes each trial unique.
    """
    n_bins = max(2, min(_MOST_BINS, trials.shape[2] // _SAMPLES_A_BIN))
    prints = np.zeros((len(trials), n_bins - 1), np.float32)
    is_live = np.asarray(trials.any(axis=(0, 2)))
    for row, trial in zip(prints, trials, strict=True):
        signals = trial[is_live, : n_bins * _SAMPLES_A_BIN].astype(np.float64)
        # The variance over channels ignores their reference, but needs a few of them.
        power = signals.var(0) if len(signals) > 2 else np.square(signals).mean(0)
        bins = np.resize(power, (n_bins, _SAMPLES_A_BIN)).mean(1)
        if bins.any() and (steps := np.diff(np.log(bins + 0.05 * bins.mean()))).any():
            row[:] = steps / np.linalg.norm(steps)
    return prints


def recordings_within(prints: Fingerprints, recordings: NDArray[np.str_], others: Fingerprints) -> list[str]:
    """Return the recordings of which trials are among the others'. `recordings` has each trial's."""
    if len(others) < 2 or not _SHORTEST <= prints.shape[1] == others.shape[1]:
        return []
    fewest_matches, least_share = (12, 0.6) if prints.shape[1] < _SHORT else (4, 0.15)
    found = []
    for name in np.unique(recordings):
        own = prints[recordings == name]
        probes = own[:: max(1, len(own) // _PROBES)]
        best, next_best = np.partition(1 - probes @ others.T, 1, axis=1)[:, :2].T
        matches = np.count_nonzero((best < _MOST_DIFFERENCE) & (best < _MOST_RATIO * next_best))
        if matches >= max(fewest_matches, least_share * len(probes)):
            found.append(str(name))
    return found
