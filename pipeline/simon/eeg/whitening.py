"""Multivariate noise normalisation, estimated from training trials alone."""

import numpy as np
from numpy.typing import NDArray

_TRIALS_AT_ONCE = 64
_NOISY = 4  # times the median channel's standard deviation
_LEAST_VARIANCE = 1e-12  # of the largest; below it there is only rounding


def _shrunk_covariances(trials: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return each trial's Ledoit-Wolf covariance, as (trial, channel, channel).

    As in scikit-learn's discriminant analysis, the channels are standardised first, and scaled back after.
    """
    _, n_chans, n_times = trials.shape
    standard = trials - trials.mean(axis=2, keepdims=True)
    deviation = np.sqrt(np.einsum("nct,nct->nc", standard, standard) / n_times)
    standard /= np.where(deviation > 0, deviation, 1)[:, :, None]
    correlation = standard @ standard.swapaxes(1, 2) / n_times

    # The shrinkage is the estimate's noise, over its squared distance from a multiple of the identity.
    target = np.trace(correlation, axis1=1, axis2=2) / n_chans
    energy = np.square(correlation).sum(axis=(1, 2))
    noise = (np.square(np.einsum("nct,nct->nt", standard, standard)).mean(axis=1) - energy) / n_times
    distance = energy - n_chans * target**2
    shrinkage = np.divide(noise, distance, out=np.zeros_like(noise), where=distance > 0).clip(0, 1)

    correlation *= 1 - shrinkage[:, None, None]
    correlation[:, range(n_chans), range(n_chans)] += (shrinkage * target)[:, None]
    return np.asarray(correlation * deviation[:, :, None] * deviation[:, None, :])


def noise_covariance(trials: NDArray[np.floating]) -> NDArray[np.float64]:
    """Return the mean covariance of (trial, channel, time), as (channel, channel)."""
    _, n_chans, _ = trials.shape
    covariance = np.zeros((n_chans, n_chans))
    for start in range(0, len(trials), _TRIALS_AT_ONCE):
        block = trials[start : start + _TRIALS_AT_ONCE].astype(np.float32, copy=False)
        covariance += _shrunk_covariances(block).sum(axis=0, dtype=np.float64)
    return covariance / len(trials)


def pooled(covariances: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the mean of (session, channel, channel). A channel keeps its variance where sessions lack it."""
    sessions_with_channel = (covariances.diagonal(axis1=1, axis2=2) > 0).sum(axis=0)
    scale = np.maximum(1, sessions_with_channel) ** -0.5
    return np.asarray(covariances.sum(axis=0) * np.outer(scale, scale))


def noisy_channels(covariance: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Return which channels vary far more than the median one that is not flat."""
    deviations = np.sqrt(covariance.diagonal())
    if not deviations.any():
        return np.zeros(len(deviations), bool)
    return np.asarray(deviations > _NOISY * np.median(deviations[deviations > 0]))


def whitening_matrix(covariance: NDArray[np.float64]) -> NDArray[np.float32]:
    """Return the covariance's symmetric inverse square root. A flat channel gets a row and a column of zeros.

    Shrinkage keeps the direction that an average reference removes from being blown up.
    """
    is_live = covariance.diagonal() > 0
    live = np.ix_(is_live, is_live)
    variances, axes = np.linalg.eigh(covariance[live])
    kept = variances > _LEAST_VARIANCE * variances.max(initial=0)
    matrix = np.zeros_like(covariance, np.float32)
    matrix[live] = axes[:, kept] / np.sqrt(variances[kept]) @ axes[:, kept].T
    return matrix
