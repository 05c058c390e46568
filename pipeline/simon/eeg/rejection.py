"""Finds the trials and channels that are too large to be the brain's, by their peak-to-peak amplitude."""

import numpy as np
from numpy.typing import NDArray
from scipy.stats import median_abs_deviation

Limits = NDArray[np.float64]  # one for each channel, and infinite where there is none
_DEVIATIONS = 3
_LEAST_LIMIT = 2  # times a channel's median
_MOST_REJECTED = 0.25
_OFF_SCALE = 1000  # times the median channel, as one in other units is


def fit_limits(trials: NDArray[np.floating]) -> Limits:
    """Return each channel's limit for (trial, channel, time), which must be training trials.

    Amplitudes are roughly log-normal, so the limit is three robust deviations above the median of their
    logarithms, and at least twice the median. Where that would reject over a quarter of the trials, as
    frequent blinks can, all limits are raised until it does not. Whitening then deals with the rest.
    """
    amplitudes = np.ptp(trials, axis=2).astype(np.float64)
    limits = np.full(trials.shape[1], np.inf)
    for channel, column in enumerate(amplitudes.T):
        if (logarithms := np.log(column[column > 0])).size:
            margin = np.exp(_DEVIATIONS * median_abs_deviation(logarithms, scale="normal"))
            limits[channel] = np.exp(np.median(logarithms)) * max(margin, _LEAST_LIMIT)
    excess = np.quantile((amplitudes / limits).max(1), 1 - _MOST_REJECTED, method="higher")
    limits *= max(1, excess * (1 + 1e-9))  # the trial at the quantile is within them
    return limits


def pooled_limits(sessions: list[Limits]) -> Limits:
    """Return each channel's median limit over the sessions in which it has one."""
    finite = [column[np.isfinite(column)] for column in np.transpose(sessions)]
    return np.array([np.median(limits) if len(limits) else np.inf for limits in finite])


def limits_as_json(limits: Limits) -> list[float | None]:
    """JSON has no infinity, so a channel without a limit gets None."""
    return [limit if np.isfinite(limit) else None for limit in limits.tolist()]


def limits_from_json(limits: list[float | None]) -> Limits:
    return np.array([np.inf if limit is None else limit for limit in limits])


def exceeds(trials: NDArray[np.floating], limits: Limits) -> NDArray[np.bool_]:
    """Return, as (trial, channel), where the amplitude is over the limit."""
    return np.asarray(np.ptp(trials, axis=2) > limits)


def unusable_channels(trials: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Return those that are mostly NaN, or so large that they would swamp the whitening."""
    if not len(trials):
        return np.zeros(trials.shape[1], bool)
    sizes = np.array([np.abs(trial).mean(1) for trial in trials])
    usual = np.median(np.nan_to_num(sizes, posinf=0), axis=0)
    live = np.sort(usual[usual > 0])
    typical = live[(len(live) - 1) // 2] if len(live) else 0
    return np.asarray((2 * np.isfinite(sizes).sum(0) < len(trials)) | (usual > _OFF_SCALE * typical))
