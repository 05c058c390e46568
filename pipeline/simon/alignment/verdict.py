"""Retrieval scores, their chance levels, and a permutation test.

A gallery's distances are a square matrix. Row i is the response to image i, and column i is that image.
Cross-validation gives one gallery for each fold, and each image is ranked within its own.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simon.alignment.chance import chance_levels

SIGNIFICANT = 0.05
_PERMUTATIONS = 9999
_PERMUTATIONS_AT_ONCE = 500
_DIGITS = 10

Distances = NDArray[np.floating]  # (image, candidate), of one gallery


def diagonal_ranks(distances: Distances) -> NDArray[np.intp]:
    """Return the rank, from 1, of each row's own image. A tie counts against the model."""
    return np.asarray((distances <= distances.diagonal()[:, None]).sum(1))


def judge(galleries: Sequence[Distances], folds_train_on_each_other: bool = False) -> dict[str, Any]:
    """Return the pooled scores of some galleries, what luck would give, and the p-value."""
    ranks = np.concatenate([diagonal_ranks(distances) for distances in galleries])
    sizes = np.concatenate([np.full(len(distances), len(distances)) for distances in galleries])
    p_value = permutation_p_value(galleries, folds_train_on_each_other)
    return {
        "top1": _mean(100 * (ranks == 1)),
        "top5": _mean(100 * (ranks <= 5)),
        "pairwise": _mean(100 * _share_ranked_below(ranks, sizes)),
        "mean_rank": _mean(ranks),
        "chance": _pooled_chance_levels(sizes),
        "p_value": p_value,
        "above_chance": p_value < SIGNIFICANT,
        "gallery_size": round(len(ranks) / len(galleries)),
        "gallery_sizes": [len(distances) for distances in galleries],
        "folds": len(galleries) if len(galleries) > 1 else None,
    }


def permutation_p_value(galleries: Sequence[Distances], folds_train_on_each_other: bool) -> float:
    """Return how often `pairwise` is at least as high when each gallery's images are dealt at random.

    When each fold's test trials train the other folds' models, a chance likeness of two trials counts
    twice: once for each of them. That doubles the variance of a linear model's pooled score, so the
    permuted scores are spread by the square root of two.
    """
    generator = np.random.default_rng(0)
    # Each is the sum, over all images, of the share of its gallery that ranks below the image's match.
    observed = 0.0
    expected = 0.0
    permuted = np.zeros(_PERMUTATIONS)
    for distances in galleries:
        size = len(distances)
        # This is the rank of every image for every response, and not only that of the right one.
        ranks = np.array([np.searchsorted(np.sort(row), row, "right") for row in distances])
        shares = _share_ranked_below(ranks, size)
        observed += shares.trace()
        expected += shares.mean() * size
        for start in range(0, _PERMUTATIONS, _PERMUTATIONS_AT_ONCE):
            block = permuted[start : start + _PERMUTATIONS_AT_ONCE]
            dealt = generator.permuted(np.tile(np.arange(size), (len(block), 1)), axis=1)
            block += shares[np.arange(size), dealt].sum(1)
    if folds_train_on_each_other:
        permuted = expected + np.sqrt(2) * (permuted - expected)
    # Rounding lets sums that differ only by the order of their terms count as equal.
    as_high = np.count_nonzero(permuted.round(6) >= round(observed, 6))
    return float((1 + as_high) / (1 + _PERMUTATIONS))


def _pooled_chance_levels(sizes: NDArray[np.integer]) -> dict[str, float]:
    """Return the mean chance levels of all images, given the size of each image's gallery."""
    levels = [chance_levels(size) for size in sizes.tolist()]
    return {score: _mean(np.array([level[score] for level in levels])) for score in levels[0]}


def _share_ranked_below(ranks: NDArray[Any], sizes: NDArray[np.integer] | int) -> NDArray[np.float64]:
    """Return the share of the gallery's other images that rank below. A lone image counts as chance."""
    others = np.asarray(sizes) - 1
    return np.where(others > 0, (sizes - ranks) / np.maximum(others, 1), 0.5)


def _mean(values: NDArray[Any]) -> float:
    return round(float(np.mean(values)), _DIGITS)
