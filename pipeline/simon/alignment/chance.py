"""The scores that guessing would give. Planning reads them, so this file imports neither torch nor NumPy."""


def chance_levels(size: int) -> dict[str, float]:
    """Return the mean scores of random rankings of `size` images. All but `mean_rank` are in percent."""
    return {
        "top1": 100 / size,
        "top5": 100 * min(5, size) / size,
        "pairwise": 50.0,
        "mean_rank": (size + 1) / 2,
    }
