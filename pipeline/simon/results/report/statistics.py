"""Intervals and tests. A figure that the data cannot give is NaN."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

ALPHA = 0.05
_ROUNDING = 1e-9


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float
    p: float  # of the mean being zero, two-sided


UNTESTED = Estimate(np.nan, np.nan, np.nan, np.nan)


def estimate(values: ArrayLike) -> Estimate:
    """Return the mean, with Student's 95% interval and test. Given differences, it is the paired t-test."""
    values = np.asarray(values, float)
    # Equal values say nothing of the spread, though the formula would give p = 0.
    if np.ptp(values) < _ROUNDING:
        return Estimate(float(values.mean()), np.nan, np.nan, np.nan)
    test = stats.ttest_1samp(values, 0)
    low, high = test.confidence_interval(1 - ALPHA)
    return Estimate(float(values.mean()), float(low), float(high), float(test.pvalue))


def wilson(percent: float, n_images: int) -> tuple[float, float]:
    """Return Wilson's 95% interval, in percent, of one subject's accuracy on this many images."""
    # SciPy's takes a whole number of hits, which a mean over seeds is not.
    share = percent / 100
    spread = stats.norm.isf(ALPHA / 2) ** 2 / n_images
    reach = np.sqrt(spread * share * (1 - share) + spread**2 / 4)
    low = 100 * (share + spread / 2 - reach) / (1 + spread)
    high = 100 * (share + spread / 2 + reach) / (1 + spread)
    return float(max(0, low)), float(min(100, high))


def holm(p_values: ArrayLike) -> NDArray[Any]:
    """Return the p-values with Holm's correction. A NaN stays a NaN, and does not count as a test."""
    p_values = np.asarray(p_values, float)
    n_tests = np.isfinite(p_values).sum()
    order = np.argsort(p_values)[:n_tests]  # NaNs sort last.
    adjusted = np.full_like(p_values, np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(n_tests, 0, -1)).clip(max=1)
    return adjusted


def anova(groups: list[NDArray[Any]]) -> tuple[float, float]:
    """Return F and p of a one-way ANOVA."""
    if len(groups) < 2 or all(np.ptp(group) < _ROUNDING for group in groups):
        return np.nan, np.nan
    test = stats.f_oneway(*groups)
    return float(test.statistic), float(test.pvalue)


def sampling_margin(percent: float, other: float, n_trials: int) -> float:
    """Return the largest gap between two accuracies of this many retrievals that a pooled z-test accepts."""
    pooled = (percent + other) / 2
    return float(stats.norm.isf(ALPHA / 2) * np.sqrt(2 * pooled * (100 - pooled) / n_trials))
