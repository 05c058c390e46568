"""Recognises the same trials in two subjects' recordings, whatever their format, units or reference."""

import numpy as np
from numpy.typing import NDArray

Fingerprints = NDArray[np.float32]  # (trial, bin), each of unit length
_SAMPLES_A_BIN = 5
_MOST_BINS = 50
_PROBES = 32  # the trials of each recording that are looked for
_MOST_DIFFERENCE = 0.1  # one less the correlation
_MOST_RATIO = 0.15  # of the best match's difference to the next best's
_SHORTEST = 3  # bins; a shorter fingerprint says nothing
_SHORT = 19  # bins; a shorter one often matches by chance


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
        power = signals.var(axis=0) if len(signals) > 2 else np.square(signals).mean(axis=0)
        bins = np.resize(power, (n_bins, _SAMPLES_A_BIN)).mean(axis=1)
        if not bins.any():
            continue
        steps = np.diff(np.log(bins + 0.05 * bins.mean()))  # The floor keeps a quiet bin from dominating.
        if steps.any():
            row[:] = steps / np.linalg.norm(steps)
    return prints


def recordings_within(prints: Fingerprints, recordings: NDArray[np.str_], others: Fingerprints) -> list[str]:
    """Return the recordings of which trials are among the others'. `recordings` has each trial's."""
    n_bins = prints.shape[1]
    if len(others) < 2 or n_bins < _SHORTEST or n_bins != others.shape[1]:
        return []
    shared = []
    for name in np.unique(recordings):
        of_recording = prints[recordings == name]
        probes = of_recording[:: max(1, len(of_recording) // _PROBES)]
        differences = 1 - probes @ others.T
        best, next_best = np.partition(differences, 1, axis=1)[:, :2].T
        matches = np.count_nonzero((best < _MOST_DIFFERENCE) & (best < _MOST_RATIO * next_best))
        if matches >= _matches_needed(len(probes), n_bins):
            shared.append(str(name))
    return shared


def _matches_needed(n_probes: int, n_bins: int) -> float:
    """Return how many of a recording's probes must match for chance to be ruled out."""
    if n_bins < _SHORT:
        return max(12, 0.6 * n_probes)
    return max(4, 0.15 * n_probes)
