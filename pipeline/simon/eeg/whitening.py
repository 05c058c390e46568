"""Multivariate noise normalisation, estimated from training trials alone."""

import numpy as np
from numpy.typing import NDArray

_BLOCK = 64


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


def whitening_matrix(trials: NDArray[np.float32]) -> NDArray[np.float32]:
    """The symmetric inverse square root of the mean covariance of (trial, channel, time).

    A channel that is flat throughout gets a row and a column of zeros.
    """
    covariance = np.zeros((trials.shape[1],) * 2)
    for start in range(0, len(trials), _BLOCK):
        covariance += _shrunk_covariances(trials[start : start + _BLOCK]).sum(0, dtype=np.float64)
    live = np.ix_(*[covariance.diagonal() > 0] * 2)
    variances, axes = np.linalg.eigh(covariance[live] / len(trials))
    matrix = np.zeros_like(covariance, np.float32)
    matrix[live] = axes / np.sqrt(variances) @ axes.T
    return matrix
