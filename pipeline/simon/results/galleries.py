"""Makes the scores of galleries of different sizes comparable. It is plain Python, since planning uses it."""

from collections.abc import Iterable
from functools import cache
from math import comb
from statistics import fmean
from typing import Any

Scores = dict[str, Any]
_PLACES = {"top1": 1, "top5": 5}


def common_size(runs: Iterable[Scores]) -> int | None:
    """Return the size that these runs must be scored at to be averaged, or None if their galleries agree."""
    sizes = {tuple(run["gallery_sizes"]) for run in runs}
    return min(map(min, sizes)) if len(sizes) > 1 else None


def image_scores(run: Scores, metric: str, size: int | None) -> dict[str, float]:
    """Return each image's top-1 or top-5 in percent, in its own gallery or else in one of this size.

    In a smaller gallery it is the exact mean over all ways to draw the other images.
    """
    own_sizes = [own for own in run["gallery_sizes"] for _ in range(own)]
    return {
        image: 100 * _chance_of_a_hit(rank, own, size or own, _PLACES[metric])
        for (image, rank), own in zip(run["ranks"].items(), own_sizes, strict=True)
    }


def at_size(run: Scores, size: int | None) -> Scores:
    """Return a run's scores as they would be among this many images. None leaves them as they are."""
    if size is None:
        return run
    top = {metric: fmean(image_scores(run, metric, size).values()) for metric in _PLACES}
    chance = {metric: 100 * min(places, size) / size for metric, places in _PLACES.items()}
    return run | {
        **top,
        "mean_rank": 1 + (size - 1) * (1 - run["pairwise"] / 100),
        "gallery_size": size,
        "chance": {**chance, "pairwise": 50.0, "mean_rank": (size + 1) / 2},
    }


@cache
def _chance_of_a_hit(rank: int, own_size: int, size: int, places: int) -> float:
    """It is a hit when fewer than `places` of the drawn images are among those that rank above it."""
    ways = sum(
        comb(rank - 1, above) * comb(own_size - rank, size - 1 - above) for above in range(min(places, size))
    )
    return ways / comb(own_size - 1, size - 1)
