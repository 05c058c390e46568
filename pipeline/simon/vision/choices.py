"""The ways to sample fixations and to make views. Planning reads them, so this file imports no torch."""

from typing import Literal

# What steers the fixations: nothing, the matte alone, or the matte and the saliency map.
Guidance = Literal["none", "foreground", "saliency"]
# How the fixations are placed. `sas` is the paper's saliency-aware sampling, and the others are ablations.
Sampler = Literal["sas", "random", "ring", "centre", "non-salient"]
# Where the first fixation is: at the saliency's peak, or at its centroid.
Start = Literal["peak", "centroid"]
# How the background is blurred: as in the released code, or as in the paper's equation 2.
Background = Literal["graded", "composite"]

# Each view of a whole image, and the range of the number that must follow its name, as in `blur 31`.
FILTER_SIZES: dict[str, tuple[int, int] | None] = {
    "sharp": None,
    "blur": (1, 223),
    "radial-blur": (1, 223),
    "noise": (1, 255),
    "shrink": (2, 112),
    "mosaic": (2, 112),
}


def draws_at_random(view_or_sampler: str) -> bool:
    """Return whether a built-in sampler, or a view such as `noise 25`, needs a seed for each image."""
    name, _, _size = view_or_sampler.partition(" ")
    return name in ("noise", "random")
