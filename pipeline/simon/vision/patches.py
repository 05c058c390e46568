"""Mattes and saliency maps in pixels, from DINOv2's maps on the patch grid."""

from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor

from simon.vision.arrays import (
    Array,
    as_floats,
    as_images,
    as_tensor,
    block_size,
    in_parallel_blocks,
    require_at_least,
)

# These name the second axis of `patches`, which is (N, 2, g, g) for a grid of g x g patches.
MAPS = ("attention", "objectness")

# Edges are found at this size in pixels, whatever the image's size.
SNAP_SIDE = 112
# A pixel is compared with its neighbours at these distances, of which the last is one patch.
SNAP_DISTANCES = (1, 3, 7)
SNAP_ROUNDS = 6
HALO_WIDTH = 12
# A region is plain if 3 x 3 pixels span no more grey levels than this.
PLAIN_RANGE = 5
# The objectness at the matte's edge is above 0, because the patches beside an object resemble it.
EDGE = 0.15


def matte_from_patches(patches: Array, size: int, images: Array | None = None) -> Tensor:
    """Return (N, size, size) float32 mattes in [0, 1], from (N, 2, g, g) maps.

    Given the (N, H, W, 3) uint8 `images`, the matte's edges move onto theirs.
    """
    patches = _as_patches(patches, size)
    inputs = [patches]
    if images is not None:
        inputs.append(as_images(images, (len(patches), "H", "W")))

    def matte(patches: Tensor, images: Tensor | None = None) -> Tensor:
        _attention, objectness = patches.chunk(2, dim=1)
        score = F.interpolate(objectness, SNAP_SIDE, mode="bilinear")
        if images is not None:
            colours = F.interpolate(images.movedim(-1, 1).float(), SNAP_SIDE, mode="area").contiguous()
            score = _clear_halo(_snap(score, colours), colours)
        score = F.interpolate(_smooth(score, 1.5), size, mode="bilinear")[:, 0]
        # Unlike a sigmoid, a ramp reaches 0, and the views take the object's size from where it does not.
        return (0.5 + 4 * (score - EDGE)).clamp(0, 1)

    mattes = patches.new_empty((len(patches), size, size))
    images_at_once = block_size(patches.device, max(size, SNAP_SIDE) ** 2)
    return in_parallel_blocks(matte, images_at_once, mattes, *inputs)


def saliency_from_patches(patches: Array, size: int) -> Tensor:
    """Return (N, size, size) float32 saliency in [0, 1], from (N, 2, g, g) maps.

    It is the smoothed attention on the object, scaled to a peak of 1.
    """
    patches = _as_patches(patches, size)
    # A centre bias that falls to 0 keeps fixations, which repel each other, off the image's border.
    bias = ((torch.arange(size, device=patches.device) + 0.5) * torch.pi / size).sin()

    def saliency(patches: Tensor) -> Tensor:
        attention, objectness = patches.chunk(2, dim=1)
        coarse = _smooth(attention * (4 * objectness).sigmoid(), 0.8)
        fine = F.interpolate(coarse, size, mode="bicubic")[:, 0].clamp(min=0) * bias * bias[:, None]
        return fine / fine.amax(dim=(1, 2), keepdim=True).clamp(min=1e-30)

    maps = patches.new_empty((len(patches), size, size))
    return in_parallel_blocks(saliency, block_size(patches.device, size**2), maps, patches)


def _as_patches(patches: Array, size: int) -> Tensor:
    """Return the maps as float32, or raise unless their grid is square and `size` is positive."""
    require_at_least(1, size=size)
    patches = as_floats(patches, "patches", ("N", len(MAPS), "g", "g"))
    n_images, n_maps, side, _ = patches.shape
    return as_tensor(patches, "patches", (n_images, n_maps, side, side)).float()


def _smooth(maps: Tensor, sigma: float) -> Tensor:
    """Blur square maps with a Gaussian that is cut off where its tail would be slow denormal numbers."""
    cells = torch.arange(maps.shape[-1], device=maps.device)
    distance = (cells[:, None] - cells).abs()
    kernel = (-0.5 * (distance / sigma) ** 2).masked_fill(distance > 4 * sigma, -torch.inf).softmax(dim=1)
    return kernel @ maps @ kernel.T


def _snap(score: Tensor, colours: Tensor) -> Tensor:
    """Average each pixel's score with its neighbours of similar colour, several times.

    `score` is (N, 1, side, side) and `colours` is (N, 3, side, side). This follows the pixel-adaptive mask
    refinement of Araslanov and Roth (2020).
    """
    contrasts = [(other - colours).abs_().mean(dim=1, keepdim=True) for other in _neighbours(colours)]
    contrast = torch.stack(contrasts)
    # Dividing by the local contrast makes faint edges count too. The added grey level ignores noise.
    weights = (contrast / -(contrast.mean(dim=0) / 4 + 1)).softmax(dim=0)
    for _ in range(SNAP_ROUNDS):
        neighbours = _neighbours(score)
        score = torch.zeros_like(score)
        for weight, neighbour in zip(weights, neighbours, strict=True):
            score.addcmul_(weight, neighbour)
    return score


def _clear_halo(score: Tensor, colours: Tensor) -> Tensor:
    """Let a plain background, such as sky, flow into the matte until it meets an edge.

    There, the patches beside an object have nothing else to describe, so they resemble the object.
    """
    local_range = _dilate(colours) + _dilate(-colours)  # This is the maximum less the minimum.
    is_plain = local_range.amax(dim=1, keepdim=True) <= PLAIN_RANGE
    background = (score < EDGE) & is_plain
    for _ in range(HALO_WIDTH):
        background = _dilate(background) & is_plain
    return torch.where(background, score.clamp(max=-0.5), score)


def _dilate(maps: Tensor) -> Tensor:
    """Return the maximum of each 3 x 3 pixels of (N, C, H, W) maps or masks."""
    for axis in (2, 3):
        first = maps.narrow(axis, 0, 1)
        last = maps.narrow(axis, -1, 1)
        before, centre, after = torch.cat([first, maps, last], axis).unfold(axis, 3, 1).unbind(4)
        maps = before.maximum(centre).maximum(after)
    return maps


def _neighbours(maps: Tensor) -> list[Tensor]:
    """Return the maps shifted in eight directions by each distance, with their edges repeated."""
    margin = max(SNAP_DISTANCES)
    shifted = F.pad(maps, [margin] * 4, mode="replicate").unfold(2, SNAP_SIDE, 1).unfold(3, SNAP_SIDE, 1)
    neighbours = []
    for distance in SNAP_DISTANCES:
        for y, x in product((-distance, 0, distance), repeat=2):
            if (y, x) != (0, 0):
                neighbours.append(shifted[:, :, margin + y, margin + x])
    return neighbours
