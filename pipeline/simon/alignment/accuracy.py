"""Accuracy against the number of averaged trials and the size of the gallery."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import hypergeom

_GALLERY_SIZES = [size * 10**power for power in range(5) for size in (2, 5, 10)]


def accuracy_table(
    rank: Callable[[NDArray[np.intp]], NDArray[np.intp]],
    shown: Sequence[int],
    gallery_size: int,
    seed: int = 0,
) -> pd.DataFrame:
    """`rank` takes (query, n) trial numbers, and gives the rank of the right image for each one's average.

    Each image's trials are shuffled and split into groups of n, up to the fewest that any image has.
    A smaller gallery's accuracy is exact: the mean over all ways to draw its other images.
    """
    images, rng = np.asarray(shown), np.random.default_rng(seed)
    trials = [rng.permutation(np.flatnonzero(images == image)) for image in np.unique(images)]
    fewest = min(map(len, trials))
    rows = []
    for count in sorted({2**power for power in range(fewest.bit_length())} | {fewest}):
        ranks = rank(np.concatenate([own[: fewest // count * count].reshape(-1, count) for own in trials]))
        distinct, times = np.unique(ranks, return_counts=True)
        for size in [*(size for size in _GALLERY_SIZES if size < gallery_size), gallery_size]:
            top = [hypergeom.cdf(k - 1, max(1, gallery_size - 1), distinct - 1, size - 1) for k in (1, 5)]
            rows.append((count, size, *(100 * np.average(chances, weights=times) for chances in top)))
    return pd.DataFrame(rows, columns=["trials", "gallery_size", "top1", "top5"])
