"""Saliency-aware sampling: fixations that are on the object, salient, and far from each other."""

import torch
import torch.nn.functional as F
from torch import Tensor

from simon.vision.arrays import Array, as_floats, block_size, in_blocks, require_at_least


def sample_fixations(
    mattes: Array,
    saliency: Array,
    count: int = 3,
    threshold: float = 0.5,
    saliency_exponent: float = 0.5,
    candidate_step: int = 4,
) -> Tensor:
    """(N, H, W) twice -> (N, count, 2) float32, x then y.

    The candidates are every `candidate_step`th pixel whose matte exceeds `threshold`. The first fixation is
    the one nearest to the saliency's peak. Each further one has the highest product of its distance to the
    nearest fixation and its saliency to the power `saliency_exponent`. Ties go to the earliest candidate.
    With no candidates, every fixation is the peak.
    """
    mattes = as_floats(mattes, "mattes", ("N", "H", "W"), 0, 1)
    saliency = as_floats(saliency, "saliency", mattes.shape, 0)
    require_at_least(1, count=count, candidate_step=candidate_step)
    require_at_least(0, threshold=threshold, saliency_exponent=saliency_exponent)

    def sample(mattes: Tensor, saliency: Tensor) -> Tensor:
        foreground, saliency = mattes.float() > threshold, saliency.float()
        seed = _peak(saliency, foreground)
        pixels, has_foreground = _candidates(foreground.flatten(1), candidate_step)
        width = mattes.shape[2]
        points = torch.stack([pixels % width, pixels // width], dim=1).float()
        weights = _power(saliency.flatten(1).gather(1, pixels) + 1e-6, saliency_exponent)
        return torch.where(
            has_foreground[:, None, None], _spread(points, weights, seed, count), seed[:, None]
        )

    fixations = mattes.new_empty((len(mattes), count, 2), dtype=torch.float32)
    size = block_size(mattes.device, mattes.shape[1:].numel() // candidate_step + 1)
    return in_blocks(sample, size, fixations, mattes, saliency)


def _peak(saliency: Tensor, foreground: Tensor) -> Tensor:
    """The mean position (N, 2) of the saliency's maxima; of those in the foreground, if any are."""
    maxima = saliency == saliency.amax(dim=(1, 2), keepdim=True)
    image, y, x = maxima.nonzero().T
    inside = foreground[image, y, x]
    any_inside = torch.bincount(image[inside], minlength=len(saliency)) > 0
    kept = inside == any_inside[image]
    terms = torch.stack([x, y, torch.ones_like(x)], dim=1) * kept[:, None]
    sums = terms.new_zeros(len(saliency), 3).index_add_(0, image, terms).double()
    return (sums[:, :2] / sums[:, 2:]).float()


def _candidates(foreground: Tensor, step: int) -> tuple[Tensor, Tensor]:
    """The flat indices (N, C) of every `step`th foreground pixel, and which images have any.

    Short rows are filled with their first candidate, whose later copies lose every tie.
    """
    image, pixels = foreground.nonzero().T
    areas = torch.bincount(image, minlength=len(foreground))[:, None]
    ranks = torch.arange(0, max(1, int(areas.max())), step, device=foreground.device)
    starts = areas.cumsum(dim=0) - areas
    # The padding gives an image with no foreground something to index.
    return F.pad(pixels, (0, 1))[starts + ranks * (ranks < areas)], areas[:, 0] > 0


def _spread(points: Tensor, weights: Tensor, seed: Tensor, count: int) -> Tensor:
    """Weighted farthest-point sampling of `points` (N, 2, C), from the one nearest to `seed`."""
    rows = torch.arange(len(points), device=points.device)

    def squared_distance(to: Tensor) -> Tensor:
        return (points - to[:, :, None]).square().sum(dim=1)

    chosen = [points[rows, :, squared_distance(seed).argmin(dim=1)]]
    nearest = torch.full_like(weights, torch.inf)
    for _ in range(count - 1):
        nearest = nearest.minimum(squared_distance(chosen[-1]))
        chosen.append(points[rows, :, (_power(nearest, 0.5) * weights).argmax(dim=1)])
    return torch.stack(chosen, dim=1)


def _power(values: Tensor, exponent: float) -> Tensor:
    """Correctly rounded, which float32 kernels are not, so that ties fall alike on every device."""
    return values.double().pow(exponent).float()
