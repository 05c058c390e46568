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
    """The mean, with Student's 95% interval and test. Of paired differences, it is the paired t-test."""
    values = np.asarray(values, float)
    # Equal values say nothing of the spread, though the formula would give p = 0.
    if np.ptp(values) < _ROUNDING:
        return Estimate(float(values.mean()), np.nan, np.nan, np.nan)
    test = stats.ttest_1samp(values, 0)
    low, high = test.confidence_interval(1 - ALPHA)
    return Estimate(float(values.mean()), float(low), float(high), float(test.pvalue))


def wilson(percent: float, n_images: int) -> tuple[float, float]:
    """The 95% interval of one subject's accuracy, which is all that a gallery of this size allows."""
    # SciPy's takes a whole number of hits, which a mean over seeds is not.
    share, spread = percent / 100, stats.norm.isf(ALPHA / 2) ** 2 / n_images
    reach = np.sqrt(spread * share * (1 - share) + spread**2 / 4)
    low, high = (100 * (share + spread / 2 + side * reach) / (1 + spread) for side in (-1, 1))
    return float(max(0, low)), float(min(100, high))


def holm(p_values: ArrayLike) -> NDArray[Any]:
    """Holm's correction. A NaN stays one, and is not counted."""
    p_values = np.asarray(p_values, float)
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    adjusted = np.full_like(p_values, np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


def anova(groups: list[NDArray[Any]]) -> tuple[float, float]:
    """One-way F and p."""
    if len(groups) < 2 or all(np.ptp(group) < _ROUNDING for group in groups):
        return np.nan, np.nan
    test = stats.f_oneway(*groups)
    return float(test.statistic), float(test.pvalue)


def sampling_margin(percent: float, other: float, n_trials: int) -> float:
    """How far apart two accuracies of this many retrievals are 95 times in 100: the pooled z-test."""
    pooled = (percent + other) / 2
    return float(stats.norm.isf(ALPHA / 2) * np.sqrt(2 * pooled * (100 - pooled) / n_trials))
