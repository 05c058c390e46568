"""Foveated views: a softened background, and blur that grows with the distance from a fixation.

Inside this file images are planar, (N, 3, H, W), so that a map weighs whole rows of one colour at a time.
"""

import math
from typing import Literal, get_args

import numpy as np
import torch
from torch import Tensor

from simon.vision.arrays import (
    Array,
    as_floats,
    as_images,
    block_size,
    in_parallel_blocks,
    require_at_least,
    require_choice,
)
from simon.vision.blur import pillow_blur
from simon.vision.choices import Background

BACKGROUND_LEVELS = 6
PERIPHERY_LEVELS = 4


def blur_background(
    images: Array, mattes: Array, background_blur: float = 0.5, feather: float = 4.0
) -> Tensor:
    """Return the (N, H, W, 3) uint8 images that all views start from, blurred outside (N, H, W) mattes."""
    images = as_images(images)
    mattes = as_floats(mattes, "mattes", images.shape[:3], low=0, high=1)
    require_at_least(0, background_blur=background_blur, feather=feather)

    def render(images: Tensor, mattes: Tensor) -> Tensor:
        return _interleave(_graded_background(_planar(images), mattes, background_blur, feather))

    size = block_size(images.device, mattes.shape[1:].numel())
    return in_parallel_blocks(render, size, images.new_empty(images.shape), images, mattes)


def render_views(
    images: Array,
    mattes: Array,
    fixations: Array,
    background_blur: float = 0.5,
    feather: float = 4.0,
    periphery_blur: float = 2.0,
    falloff: float = 1.2,
    background: Background | Literal["none"] = "graded",
) -> Tensor:
    """Return (N, K, H, W, 3) uint8 views: each image as it is seen from each of its K fixations.

    `images` is (N, H, W, 3) uint8, `mattes` is (N, H, W), and `fixations` is (N, K, 2), x then y.

    The blur rises from none at the fixation to `periphery_blur` one object radius away, as the distance to
    the power `falloff`. Blurs are standard deviations in pixels, and 0 turns that step off.

    A `composite` background is the paper's equation 2. With `none`, the whole image is the object.
    """
    images = as_images(images)
    count, height, width, _ = images.shape
    mattes = as_floats(mattes, "mattes", (count, height, width), low=0, high=1)
    fixations = as_floats(fixations, "fixations", (count, "K", 2))
    require_at_least(
        0, background_blur=background_blur, feather=feather, periphery_blur=periphery_blur, falloff=falloff
    )
    require_choice("background", background, (*get_args(Background), "none"))

    def render(images: Tensor, mattes: Tensor, fixations: Tensor) -> Tensor:
        planes = _planar(images)
        if background == "graded":
            planes = _graded_background(planes, mattes, background_blur, feather)
        elif background == "composite":
            planes = _composite_background(planes, mattes, background_blur)
        else:
            mattes = torch.ones_like(mattes)
        return _interleave(_foveate(planes, _blur_strength(mattes, fixations, falloff), periphery_blur))

    views = images.new_empty((count, fixations.shape[1], height, width, 3))
    size = block_size(images.device, views.shape[1:4].numel())
    return in_parallel_blocks(render, size, views, images, mattes, fixations)


def object_radius(mattes: Tensor) -> Tensor:
    """Return (N,) radii: half the diagonal of the box around all that each (N, H, W) matte touches."""
    _, height, width = mattes.shape
    diagonal = _extent(mattes.amax(dim=1)).hypot(_extent(mattes.amax(dim=2)))
    without_object = 0.45 * math.hypot(height, width)
    return torch.where(diagonal > 0, diagonal / 2, without_object).clamp(min=1)


def _extent(profiles: Tensor) -> Tensor:
    """Return the number of pixels (N,) from the first to the last that is touched in (N, length)."""
    is_touched = profiles.float() > 1e-3
    from_first = is_touched.cumsum(1) > 0
    until_last = is_touched.flip(1).cumsum(1).flip(1) > 0
    return (from_first & until_last).sum(1).float()


def _graded_background(planes: Tensor, mattes: Tensor, blur: float, feather: float) -> Tensor:
    """Blur the background of (N, 3, H, W) uint8, more strongly where the feathered matte is lower.

    Truncation turns a float32 rounding error into a whole grey level, so the order of this arithmetic is
    part of the method.
    """
    if blur == 0:
        return planes
    feathered = pillow_blur((255 * mattes.float()).byte(), feather)[:, None]
    # A GPU divides by a plain number through its reciprocal, which rounds differently.
    white, spacing = torch.tensor([255, blur / (BACKGROUND_LEVELS - 1)], device=planes.device)
    soft_matte = feathered / white
    # Each pixel is a mix of the two levels of blur that are nearest to the one that it should have.
    sigmas = np.linspace(0, blur, BACKGROUND_LEVELS, dtype=np.float32).tolist()
    wanted_sigma = blur * (1 - soft_matte)
    weights = [(1 - (wanted_sigma - sigma).abs_().div_(spacing)).clamp_(min=0) for sigma in sigmas]
    total = sum(weights)
    blurred = torch.zeros_like(planes, dtype=torch.float32)
    for sigma, weight in zip(sigmas, weights, strict=True):
        blurred += pillow_blur(planes, sigma).float().mul_(weight.div_(total))
    return blurred.floor_().mul_(1 - soft_matte).add_(planes.float().mul_(soft_matte)).byte()


def _composite_background(planes: Tensor, mattes: Tensor, blur: float) -> Tensor:
    """Lay the sharp object of (N, 3, H, W) uint8 over an evenly blurred copy."""
    return pillow_blur(planes, blur).float().lerp_(planes.float(), mattes.float()[:, None]).round_().byte()


def _blur_strength(mattes: Tensor, fixations: Tensor, falloff: float) -> Tensor:
    """Return (N, K, H, W) maps that rise from 0 at each fixation to 1 at one object radius from it."""
    _, height, width = mattes.shape
    rows = torch.arange(height, device=mattes.device)
    columns = torch.arange(width, device=mattes.device)
    x, y = fixations.float()[..., None, None].unbind(2)
    squared_distance = (columns - x).square() + (rows[:, None] - y).square()
    squared_eccentricity = squared_distance.div_(object_radius(mattes).square().view(-1, 1, 1, 1))
    # The power is taken through the logarithm, which is several times as fast as `pow`.
    return squared_eccentricity.clamp_(1e-30, 1).log_().mul_(falloff / 2).exp_()


def _foveate(planes: Tensor, strength: Tensor, blur: float) -> Tensor:
    """Return (N, K, 3, H, W) views of (N, 3, H, W), given (N, K, H, W) maps of the share of `blur` to use."""
    sigmas = np.linspace(0, blur, PERIPHERY_LEVELS).tolist()
    # The released code's rounding leaves a trace of the level before the last, and CLIP notices its absence.
    level = strength[:, :, None].mul(PERIPHERY_LEVELS - 1).clamp_(max=PERIPHERY_LEVELS - 1.001)
    views = planes[:, None].expand(-1, strength.shape[1], -1, -1, -1).float()
    # Each blur replaces the one before it where a pixel's level reaches it, and mixes in just below that.
    for sigma in sigmas[1:]:
        views.lerp_(pillow_blur(planes, sigma)[:, None].float(), level.clamp(0, 1))
        level -= 1
    return views.byte()


def _planar(images: Tensor) -> Tensor:
    """Turn (N, H, W, 3) into (N, 3, H, W)."""
    return images.movedim(-1, 1).contiguous()


def _interleave(planes: Tensor) -> Tensor:
    """Turn (..., 3, H, W) into (..., H, W, 3), in half the time of copying a permuted view."""
    return torch.stack(planes.unbind(-3), dim=-1)
