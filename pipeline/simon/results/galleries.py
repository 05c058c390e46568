"""Makes the scores of galleries of different sizes comparable. It is plain Python, since planning uses it."""

from collections.abc import Iterable
from functools import cache
from math import comb
from statistics import fmean
from typing import Any

from simon.alignment.chance import chance_levels

Scores = dict[str, Any]
_PLACES = {"top1": 1, "top5": 5}


def common_size(runs: Iterable[Scores]) -> int | None:
    """Return the size that these runs must be scored at to be averaged, or None if their galleries agree."""
    sizes: set[tuple[int, ...]] = {tuple(run["gallery_sizes"]) for run in runs}
    if len(sizes) <= 1:
        return None
    return min(min(sizes_of_run) for sizes_of_run in sizes)


def image_scores(run: Scores, metric: str, size: int | None) -> dict[str, float]:
    """Return each image's top-1 or top-5 in percent, in its own gallery or else in one of this size.

    In a smaller gallery it is the exact mean over all ways to draw the other images.
    """
    # With folds, a run has several galleries, and its ranks list the images of each in turn.
    full_sizes = [full_size for full_size in run["gallery_sizes"] for _ in range(full_size)]
    scores = {}
    for (image, rank), full_size in zip(run["ranks"].items(), full_sizes, strict=True):
        scores[image] = 100 * _chance_of_a_hit(rank, full_size, size or full_size, _PLACES[metric])
    return scores


def at_size(run: Scores, size: int | None) -> Scores:
    """Return a run's scores as they would be among this many images. None leaves them as they are."""
    if size is None:
        return run
    top = {metric: fmean(image_scores(run, metric, size).values()) for metric in _PLACES}
    return run | {
        **top,
        "mean_rank": 1 + (size - 1) * (1 - run["pairwise"] / 100),
        "gallery_size": size,
        "chance": chance_levels(size),
    }


@cache
def _chance_of_a_hit(rank: int, full_size: int, size: int, places: int) -> float:
    """Return the chance that an image is in the first `places` of a smaller gallery that is drawn at random.

    It is there when fewer than `places` of the drawn images are among those that rank above it.
    """
    ways = 0
    for drawn_above in range(min(places, size)):
        drawn_below = size - 1 - drawn_above
        ways += comb(rank - 1, drawn_above) * comb(full_size - rank, drawn_below)
    return ways / comb(full_size - 1, size - 1)
