"""Multivariate noise normalisation, estimated from training trials alone."""

import numpy as np
from numpy.typing import NDArray

_BLOCK = 64
_NOISY = 4  # times the median channel's standard deviation
_LEAST_VARIANCE = 1e-12  # of the largest; below it there is only rounding


def _shrunk_covariances(trials: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each trial's Ledoit-Wolf covariance of its standardised channels, scaled back."""
    _, n_chans, n_times = trials.shape
    standard = trials - trials.mean(2, keepdims=True)
    deviation = np.sqrt(np.einsum("nct,nct->nc", standard, standard) / n_times)
    standard /= np.where(deviation > 0, deviation, 1)[:, :, None]
    correlation = standard @ standard.swapaxes(1, 2) / n_times

    target = np.trace(correlation, axis1=1, axis2=2) / n_chans
    energy = np.square(correlation).sum((1, 2))
    noise = (np.square(np.einsum("nct,nct->nt", standard, standard)).mean(1) - energy) / n_times
    distance = energy - n_chans * target**2
    shrinkage = np.divide(noise, distance, out=np.zeros_like(noise), where=distance > 0).clip(0, 1)

    correlation *= 1 - shrinkage[:, None, None]
    correlation[:, range(n_chans), range(n_chans)] += (shrinkage * target)[:, None]
    return np.asarray(correlation * deviation[:, :, None] * deviation[:, None, :])


def noise_covariance(trials: NDArray[np.floating]) -> NDArray[np.float64]:
    """The mean covariance of (trial, channel, time)."""
    covariance = np.zeros((trials.shape[1],) * 2)
    for start in range(0, len(trials), _BLOCK):
        block = trials[start : start + _BLOCK].astype(np.float32, copy=False)
        covariance += _shrunk_covariances(block).sum(0, dtype=np.float64)
    return covariance / len(trials)


def pooled(covariances: NDArray[np.float64]) -> NDArray[np.float64]:
    """Several sessions' as one. A channel keeps its variance though some sessions lack it."""
    scale = np.maximum(1, (covariances.diagonal(axis1=1, axis2=2) > 0).sum(0)) ** -0.5
    return np.asarray(covariances.sum(0) * np.outer(scale, scale))


def noisy_channels(covariance: NDArray[np.float64]) -> NDArray[np.bool_]:
    deviations = np.sqrt(covariance.diagonal())
    return np.asarray(deviations > _NOISY * np.median(deviations[deviations > 0] if deviations.any() else 0))


def whitening_matrix(covariance: NDArray[np.float64]) -> NDArray[np.float32]:
    """The symmetric inverse square root. A flat channel gets a row and a column of zeros.

    Shrinkage keeps the direction that an average reference removes from being blown up.
    """
    live = np.ix_(*[covariance.diagonal() > 0] * 2)
    variances, axes = np.linalg.eigh(covariance[live])
    kept = variances > _LEAST_VARIANCE * variances.max(initial=0)
    matrix = np.zeros_like(covariance, np.float32)
    matrix[live] = axes[:, kept] / np.sqrt(variances[kept]) @ axes[:, kept].T
    return matrix
