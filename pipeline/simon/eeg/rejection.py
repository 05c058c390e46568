"""Finds the trials and channels that are too large to be the brain's, by their peak-to-peak amplitude."""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Limits = NDArray[np.float64]  # one for each channel, and infinite where there is none
_DEVIATIONS = 3
_LEAST_MARGIN = 2
_OFF_SCALE = 1000  # times the median channel, as one in other units is


def fit_limits(trials: NDArray[np.floating], most_rejected: float = 0.25) -> Limits:
    """Return each channel's limit for (trial, channel, time), which must be training trials.

    A trial's size is the largest of its amplitudes, each over its channel's median. Sizes are roughly
    log-normal, so the limit is three robust deviations above the median of their logarithms, and at least
    twice the median. Where that would reject a larger share than `most_rejected`, as frequent blinks
    can, it is raised until it does not. Whitening then deals with the rest.
    """
    amplitudes = np.ptp(trials, axis=2).astype(np.float64)
    usual = np.median(amplitudes, axis=0)
    is_live = usual > 0
    if not is_live.any():
        return np.full_like(usual, np.inf)
    # A quiet channel, as one beside the reference is, gets no tighter limit than most. A flat one gets none.
    usual = np.where(is_live, np.maximum(usual, np.median(usual[is_live])), np.inf)
    sizes = (amplitudes / usual).max(axis=1)
    logarithms = np.log(sizes[sizes > 0])
    deviation = np.median(np.abs(logarithms - np.median(logarithms))) / NormalDist().inv_cdf(0.75)
    margin = max(np.exp(_DEVIATIONS * deviation), _LEAST_MARGIN)
    largest_size = max(np.exp(np.median(logarithms)) * margin, np.quantile(sizes, 1 - most_rejected))
    return np.asarray(usual * largest_size)


def pooled_limits(sessions: list[Limits]) -> Limits:
    """Return each channel's median limit over the sessions in which it has one."""
    finite = [column[np.isfinite(column)] for column in np.transpose(sessions)]
    return np.array([np.median(limits) if len(limits) else np.inf for limits in finite])


def limits_as_json(limits: Limits) -> list[float | None]:
    """Return the limits as a list. JSON has no infinity, so a channel without a limit gets None."""
    return [limit if np.isfinite(limit) else None for limit in limits.tolist()]


def limits_from_json(limits: list[float | None]) -> Limits:
    return np.array([np.inf if limit is None else limit for limit in limits])


def exceeds(trials: NDArray[np.floating], limits: Limits) -> NDArray[np.bool_]:
    """Return, as (trial, channel), where the amplitude is over the limit."""
    return np.asarray(np.ptp(trials, axis=2) > limits)


def unusable_channels(trials: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Return which channels of (trial, channel, time) are mostly NaN, or would swamp the whitening."""
    if not len(trials):
        return np.zeros(trials.shape[1], bool)
    sizes = np.array([np.abs(trial).mean(axis=1) for trial in trials])
    usual = np.median(np.nan_to_num(sizes, posinf=0), axis=0)
    live = np.sort(usual[usual > 0])
    typical = live[(len(live) - 1) // 2] if len(live) else 0
    is_mostly_nan = np.isfinite(sizes).sum(axis=0) < len(trials) / 2
    return np.asarray(is_mostly_nan | (usual > _OFF_SCALE * typical))
