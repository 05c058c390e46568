"""Mattes and saliency maps in pixels, from DINOv2's maps on the patch grid."""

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

MAPS = ("attention", "objectness")

SNAP_SIDE = 112  # edges are found at this size, whatever the image's
SNAP_DISTANCES = (1, 3, 7)  # up to one patch
SNAP_ROUNDS = 6
HALO_WIDTH = 12
PLAIN_RANGE = 5  # grey levels within 3 x 3 pixels
EDGE = 0.15  # the objectness at the matte's edge; above 0, as patches beside an object resemble it


def matte_from_patches(patches: Array, size: int, images: Array | None = None) -> Tensor:
    """(N, 2, g, g) -> (N, size, size) float32 in [0, 1].

    Given the (N, H, W, 3) uint8 `images`, the matte's edges move onto theirs.
    """
    patches = _as_patches(patches, size)
    guides = [] if images is None else [as_images(images, (len(patches), "H", "W"))]

    def matte(patches: Tensor, images: Tensor | None = None) -> Tensor:
        score = F.interpolate(patches[:, 1:], SNAP_SIDE, mode="bilinear")
        if images is not None:
            colours = F.interpolate(images.movedim(-1, 1).float(), SNAP_SIDE, mode="area").contiguous()
            score = _clear_halo(_snap(score, colours), colours)
        score = F.interpolate(_smooth(score, 1.5), size, mode="bilinear")[:, 0]
        # A ramp and not a sigmoid: the views take the object's size from where the matte is not 0.
        return (0.5 + 4 * (score - EDGE)).clamp(0, 1)

    mattes = patches.new_empty((len(patches), size, size))
    return in_parallel_blocks(
        matte, block_size(patches.device, max(size, SNAP_SIDE) ** 2), mattes, patches, *guides
    )


def saliency_from_patches(patches: Array, size: int) -> Tensor:
    """(N, 2, g, g) -> (N, size, size) float32 in [0, 1]: smoothed attention on the object, peaking at 1."""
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
    require_at_least(1, size=size)
    patches = as_floats(patches, "patches", ("N", len(MAPS), "g", "g"))
    return as_tensor(patches, "patches", (*patches.shape[:3], patches.shape[2])).float()


def _smooth(maps: Tensor, sigma: float) -> Tensor:
    """A Gaussian blur of square maps, cut off where its tail would be slow denormal numbers."""
    cells = torch.arange(maps.shape[-1], device=maps.device)
    distance = (cells[:, None] - cells).abs()
    kernel = (-0.5 * (distance / sigma) ** 2).masked_fill(distance > 4 * sigma, -torch.inf).softmax(dim=1)
    return kernel @ maps @ kernel.T


def _snap(score: Tensor, colours: Tensor) -> Tensor:
    """Average each pixel's score with its neighbours of similar colour, several times.

    After the pixel-adaptive mask refinement of Araslanov and Roth (2020).
    """
    contrast = torch.stack(
        [(other - colours).abs_().mean(dim=1, keepdim=True) for other in _neighbours(colours)]
    )
    # Relative to the local contrast, so that faint edges count too. The added grey level ignores noise.
    weights = (contrast / -(contrast.mean(dim=0) / 4 + 1)).softmax(dim=0)
    for _ in range(SNAP_ROUNDS):
        neighbours, score = _neighbours(score), torch.zeros_like(score)
        for weight, neighbour in zip(weights, neighbours, strict=True):
            score.addcmul_(weight, neighbour)
    return score


def _clear_halo(score: Tensor, colours: Tensor) -> Tensor:
    """Let a plain background, such as sky, flow into the matte until it meets an edge.

    It gives the patches beside an object nothing else to describe, so they resemble the object.
    """
    plain = (_dilate(colours) + _dilate(-colours)).amax(dim=1, keepdim=True) <= PLAIN_RANGE
    background = (score < EDGE) & plain
    for _ in range(HALO_WIDTH):
        background = _dilate(background) & plain
    return torch.where(background, score.clamp(max=-0.5), score)


def _dilate(maps: Tensor) -> Tensor:
    """The maximum of each 3 x 3 pixels, of masks too."""
    for axis in (2, 3):
        first, last = maps.narrow(axis, 0, 1), maps.narrow(axis, -1, 1)
        before, centre, after = torch.cat([first, maps, last], axis).unfold(axis, 3, 1).unbind(4)
        maps = before.maximum(centre).maximum(after)
    return maps


def _neighbours(maps: Tensor) -> list[Tensor]:
    """The maps shifted in eight directions by each distance, with their edges repeated."""
    margin = max(SNAP_DISTANCES)
    shifted = F.pad(maps, [margin] * 4, mode="replicate").unfold(2, SNAP_SIDE, 1).unfold(3, SNAP_SIDE, 1)
    shifts = [(y, x) for far in SNAP_DISTANCES for y in (-far, 0, far) for x in (-far, 0, far) if y or x]
    return [shifted[:, :, margin + y, margin + x] for y, x in shifts]
