"""Compares a recording's usual amplitudes with those of the training trials."""

import numpy as np
from numpy.typing import NDArray

Amplitudes = NDArray[np.float64]  # one for each channel, and zero for a flat one
# With fewer trials than this, a few artefacts cannot be told from a fault of a whole channel.
FEWEST_TO_JUDGE_A_CHANNEL = 8
_SAMPLED_TRIALS = 200
_LOOSE = 8  # times what the other channels' growth explains


def usual_amplitudes(trials: NDArray[np.floating]) -> Amplitudes:
    """Return each channel's median standard deviation within a trial, from a sample of the trials."""
    sample = trials[:: max(1, len(trials) // _SAMPLED_TRIALS)]
    return np.asarray(np.median(sample.std(axis=2), axis=0), np.float64)


def gain(amplitudes: Amplitudes, reference: Amplitudes) -> float:
    """Return how many times as large as the reference the median channel is."""
    is_live = (amplitudes > 0) & (reference > 0)
    if not is_live.any():
        return 1.0
    return float(np.quantile(amplitudes[is_live] / reference[is_live], 0.5, method="lower"))


def loose_channels(amplitudes: Amplitudes, reference: Amplitudes) -> NDArray[np.bool_]:
    """Return the channels that have grown far more than the others, as one that lost contact does."""
    limits = _LOOSE * gain(amplitudes, reference) * reference
    return np.asarray((reference > 0) & (amplitudes > limits))
