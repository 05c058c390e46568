"""The pixels among which a sampler chooses its fixations. A position is x and then y, in pixels."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from simon.vision.choices import Start


@dataclass(frozen=True)
class Candidates:
    """C pixels of each of N images.

    An image that has fewer is padded with its first candidate, whose later copies lose every tie.
    """

    points: Tensor  # (N, 2, C)
    weights: Tensor  # (N, C): the saliency at each point, and never 0
    has_any: Tensor  # (N,): whether the image has a real candidate
    anchor: Tensor  # (N, 2): the saliency's peak or its centroid

    def pick(self, numbers: Tensor) -> Tensor:
        """Return the positions (N, 2) of one candidate of each image, given their (N,) numbers."""
        return self.points[torch.arange(len(numbers), device=numbers.device), :, numbers]

    def nearest_to(self, positions: Tensor) -> Tensor:
        """Return the candidates (N, 2) that are nearest to (N, 2) positions."""
        return self.pick(squared_distance(self.points, positions).argmin(dim=1))

    def draw(self, uniform: Tensor) -> Tensor:
        """Return (N, K, 2) candidates in proportion to their weights, given (N, K) uniform numbers."""
        is_padding = (self.points == self.points[:, :, :1]).all(1)
        is_padding[:, 0] = False
        cumulative = self.weights.double().masked_fill(is_padding, 0).cumsum(1)
        drawn = torch.searchsorted(cumulative, uniform.double() * cumulative[:, -1:])
        return self.points.gather(2, drawn[:, None].expand(-1, 2, -1)).mT

    def or_anchor(self, fixations: Tensor) -> Tensor:
        """Return the (N, K, 2) fixations, with the anchor in their place where an image has no candidate."""
        return torch.where(self.has_any[:, None, None], fixations, self.anchor[:, None])


def find_candidates(region: Tensor, saliency: Tensor, step: int, start: Start) -> Candidates:
    """Return every `step`th pixel of an (N, H, W) mask, weighted by the (N, H, W) saliency."""
    find_anchor = _salient_peak if start == "peak" else salient_centroid
    anchor = find_anchor(saliency, region)
    pixels, has_any = _every_nth_pixel(region.flatten(1), step)
    width = region.shape[2]
    points = torch.stack([pixels % width, pixels // width], dim=1).float()
    weights = saliency.flatten(1).gather(1, pixels) + 1e-6
    return Candidates(points, weights, has_any, anchor)


def _every_nth_pixel(region: Tensor, step: int) -> tuple[Tensor, Tensor]:
    """Return the indices (N, C) of every `step`th pixel of (N, H * W) masks, and which masks have any."""
    image_of_pixel, pixels = region.nonzero().T
    areas = torch.bincount(image_of_pixel, minlength=len(region))[:, None]
    starts = areas.cumsum(dim=0) - areas  # Each image's pixels begin here in `pixels`.
    offsets = torch.arange(0, max(1, int(areas.max())), step, device=region.device)
    offsets = torch.where(offsets < areas, offsets, 0)
    # One more entry gives an image with an empty mask something to index.
    return F.pad(pixels, (0, 1))[starts + offsets], areas[:, 0] > 0


def salient_centroid(saliency: Tensor, foreground: Tensor) -> Tensor:
    """Return the centroid (N, 2) of (N, H, W) saliency within the foreground, or the image if it has none."""
    is_empty = ~foreground.flatten(1).any(1)
    mass = (saliency.double() + 1e-12) * (foreground | is_empty[:, None, None])
    _, height, width = mass.shape
    x = (mass.sum(1) * torch.arange(width, device=mass.device)).sum(1)
    y = (mass.sum(2) * torch.arange(height, device=mass.device)).sum(1)
    return (torch.stack([x, y], dim=1) / mass.sum((1, 2))[:, None]).float()


def _salient_peak(saliency: Tensor, foreground: Tensor) -> Tensor:
    """Return the mean position (N, 2) of the saliency's maxima, or of those in the foreground if any are."""
    is_maximum = saliency == saliency.amax(dim=(1, 2), keepdim=True)
    image, y, x = is_maximum.nonzero().T
    is_inside = foreground[image, y, x]
    has_one_inside = torch.bincount(image[is_inside], minlength=len(saliency)) > 0
    is_counted = is_inside | ~has_one_inside[image]
    # The third column counts each image's maxima.
    terms = torch.stack([x, y, torch.ones_like(x)], dim=1) * is_counted[:, None]
    sums = terms.new_zeros(len(saliency), 3).index_add_(0, image, terms).double()
    return (sums[:, :2] / sums[:, 2:]).float()


def squared_distance(points: Tensor, positions: Tensor) -> Tensor:
    """Return the squared distances (N, C) from (N, 2, C) points to each image's one position (N, 2)."""
    return (points - positions[:, :, None]).square().sum(dim=1)


def power(values: Tensor, exponent: float) -> Tensor:
    """Return the power correctly rounded, unlike float32 kernels, so that ties fall alike on every device."""
    return values.double().pow(exponent).float()
