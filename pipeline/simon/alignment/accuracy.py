"""Accuracy against the number of averaged trials and the size of the gallery."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import hypergeom

_GALLERY_SIZES = (2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000, 20_000, 50_000, 100_000)


def accuracy_table(
    rank: Callable[[NDArray[np.intp]], NDArray[np.intp]],
    shown: Sequence[int],
    gallery_size: int,
    seed: int = 0,
) -> pd.DataFrame:
    """Return top-1 and top-5, in percent, for several numbers of averaged trials and sizes of gallery.

    `shown` has the image of each trial. Each image's trials are shuffled and split into groups of n, up to
    the fewest that any image has. `rank` takes the groups as (query, n) trial numbers, and returns the rank
    of the right image for each group's average.
    """
    images = np.asarray(shown)
    generator = np.random.default_rng(seed)
    trials_by_image = [generator.permutation(np.flatnonzero(images == image)) for image in np.unique(images)]
    fewest = min(len(trials) for trials in trials_by_image)
    powers_of_two = {2**power for power in range(fewest.bit_length())}
    smaller_sizes = [size for size in _GALLERY_SIZES if size < gallery_size]

    rows = []
    for n_averaged in sorted(powers_of_two | {fewest}):
        n_used = fewest - fewest % n_averaged
        ranks = rank(np.concatenate([trials[:n_used].reshape(-1, n_averaged) for trials in trials_by_image]))
        for size in [*smaller_sizes, gallery_size]:
            top1 = _top_k_in_smaller_gallery(ranks, 1, size, gallery_size)
            top5 = _top_k_in_smaller_gallery(ranks, 5, size, gallery_size)
            rows.append((n_averaged, size, top1, top5))
    return pd.DataFrame(rows, columns=["trials", "gallery_size", "top1", "top5"])


def _top_k_in_smaller_gallery(ranks: NDArray[np.intp], k: int, size: int, whole_size: int) -> float:
    """Return top-k in percent among `size` images, given the ranks among `whole_size`.

    It is exact: the mean over all ways to draw the other images. The right image is in the top k if fewer
    than k of those drawn rank above it, and that number has a hypergeometric distribution.
    """
    distinct_ranks, counts = np.unique(ranks, return_counts=True)
    chances = hypergeom.cdf(k - 1, M=max(1, whole_size - 1), n=distinct_ranks - 1, N=size - 1)
    return float(100 * np.average(chances, weights=counts))
