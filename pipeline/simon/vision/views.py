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
    """(N, H, W, 3) uint8 and (N, H, W) -> (N, H, W, 3) uint8: the image that all views start from."""
    images = as_images(images)
    mattes = as_floats(mattes, "mattes", images.shape[:3], 0, 1)
    require_at_least(0, background_blur=background_blur, feather=feather)

    def render(images: Tensor, mattes: Tensor) -> Tensor:
        return _interleave(_base(images, mattes, background_blur, feather))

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
    """(N, H, W, 3) uint8, (N, H, W) and (N, K, 2) as x, y -> (N, K, H, W, 3) uint8.

    The blur rises from none at the fixation to `periphery_blur` one object radius away, as the distance to
    the power `falloff`. Blurs are standard deviations in pixels, and 0 turns that step off.

    A `composite` background is the paper's equation 2. With `none`, the whole image is the object.
    """
    images = as_images(images)
    count, height, width, _ = images.shape
    mattes = as_floats(mattes, "mattes", (count, height, width), 0, 1)
    fixations = as_floats(fixations, "fixations", (count, "K", 2))
    require_at_least(
        0, background_blur=background_blur, feather=feather, periphery_blur=periphery_blur, falloff=falloff
    )
    require_choice("background", background, (*get_args(Background), "none"))
    rows, columns = (torch.arange(size, device=images.device) for size in (height, width))

    def render(images: Tensor, mattes: Tensor, fixations: Tensor) -> Tensor:
        mattes = torch.ones_like(mattes) if background == "none" else mattes
        x, y = fixations.float()[..., None, None].unbind(2)
        squared_distance = (columns - x).square() + (rows[:, None] - y).square()
        eccentricity = squared_distance.div_(object_radius(mattes).square().view(-1, 1, 1, 1))
        # The power is taken through the logarithm, which is several times as fast as `pow`.
        strength = eccentricity.clamp_(1e-30, 1).log_().mul_(falloff / 2).exp_()
        if background == "composite":
            base = _composite(images, mattes, background_blur)
        else:
            base = _base(images, mattes, background_blur * (background == "graded"), feather)
        return _interleave(_foveate(base, strength, periphery_blur))

    views = images.new_empty((count, fixations.shape[1], height, width, 3))
    size = block_size(images.device, views.shape[1:4].numel())
    return in_parallel_blocks(render, size, views, images, mattes, fixations)


def object_radius(mattes: Tensor) -> Tensor:
    """(N, H, W) -> (N,): half the diagonal of the box around everything that the matte touches."""

    def extent(axis: int) -> Tensor:
        touched = mattes.amax(dim=axis).float() > 1e-3
        return ((touched.cumsum(1) > 0) & (touched.flip(1).cumsum(1).flip(1) > 0)).sum(1).float()

    diagonal = extent(1).hypot(extent(2))
    return torch.where(diagonal > 0, diagonal / 2, 0.45 * math.hypot(*mattes.shape[1:])).clamp(min=1)


def _base(images: Tensor, mattes: Tensor, blur: float, feather: float) -> Tensor:
    """Blur the background of (N, H, W, 3), giving (N, 3, H, W).

    Truncation turns a float32 rounding error into a whole grey level, so the order of this arithmetic is
    part of the method.
    """
    planes = images.movedim(-1, 1).contiguous()
    if blur == 0:
        return planes
    feathered = pillow_blur((255 * mattes.float()).byte(), feather)[:, None]
    # A GPU divides by a plain number through its reciprocal, which rounds differently.
    white, spacing = torch.tensor([255, blur / (BACKGROUND_LEVELS - 1)], device=planes.device)
    soft = feathered / white
    sigmas = np.linspace(0, blur, BACKGROUND_LEVELS, dtype=np.float32).tolist()
    wanted = blur * (1 - soft)
    weights = [(1 - (wanted - sigma).abs_().div_(spacing)).clamp_(min=0) for sigma in sigmas]
    total = sum(weights)
    blurred = torch.zeros_like(planes, dtype=torch.float32)
    for sigma, weight in zip(sigmas, weights, strict=True):
        blurred += pillow_blur(planes, sigma).float().mul_(weight.div_(total))
    return blurred.floor_().mul_(1 - soft).add_(planes.float().mul_(soft)).byte()


def _composite(images: Tensor, mattes: Tensor, blur: float) -> Tensor:
    planes = images.movedim(-1, 1).contiguous()
    return pillow_blur(planes, blur).float().lerp_(planes.float(), mattes.float()[:, None]).round_().byte()


def _foveate(base: Tensor, strength: Tensor, blur: float) -> Tensor:
    """(N, 3, H, W) under K maps (N, K, H, W) of the share of `blur` to apply -> (N, K, 3, H, W)."""
    sigmas = np.linspace(0, blur, PERIPHERY_LEVELS).tolist()
    # The released code's rounding leaves a trace of the level before the last, and CLIP notices its absence.
    position = strength[:, :, None].mul(PERIPHERY_LEVELS - 1).clamp_(max=PERIPHERY_LEVELS - 1.001)
    views = base[:, None].expand(-1, strength.shape[1], -1, -1, -1).float()
    for sigma in sigmas[1:]:
        views.lerp_(pillow_blur(base, sigma)[:, None].float(), position.clamp(0, 1))
        position -= 1
    return views.byte()


def _interleave(planes: Tensor) -> Tensor:
    """(..., 3, H, W) -> (..., H, W, 3), in half the time of copying a permuted view."""
    return torch.stack(planes.unbind(-3), dim=-1)
