"""Saliency-aware sampling: fixations that are on the object, salient, and far from each other."""

import math
from typing import get_args

import torch
import torch.nn.functional as F
from torch import Tensor

from simon.vision.arrays import (
    Array,
    as_floats,
    block_size,
    in_blocks,
    random_rows,
    require_at_least,
    require_choice,
)
from simon.vision.choices import Guidance, Sampler, Start
from simon.vision.views import object_radius


def sample_fixations(
    mattes: Array,
    saliency: Array,
    count: int = 3,
    threshold: float = 0.5,
    saliency_exponent: float = 0.5,
    candidate_step: int = 4,
    guidance: Guidance = "saliency",
    sampler: Sampler = "sas",
    start: Start = "peak",
    seeds: Array | None = None,
) -> Tensor:
    """(N, H, W) twice -> (N, count, 2) float32, x then y.

    The candidates are every `candidate_step`th pixel whose matte exceeds `threshold`. The first fixation is
    the one nearest to the saliency's peak. Each further one has the highest product of its distance to the
    nearest fixation and its saliency to the power `saliency_exponent`. Ties go to the earliest candidate.
    With no candidates, every fixation is the peak.

    `guidance`, `sampler` and `start` are the ablations. `seeds` has an integer an image, for `random`.
    """
    mattes = as_floats(mattes, "mattes", ("N", "H", "W"), 0, 1)
    saliency = as_floats(saliency, "saliency", mattes.shape, 0)
    require_at_least(1, count=count, candidate_step=candidate_step)
    require_at_least(0, threshold=threshold, saliency_exponent=saliency_exponent)
    require_choice("guidance", guidance, get_args(Guidance))
    require_choice("sampler", sampler, get_args(Sampler))
    require_choice("start", start, get_args(Start))
    n_images, height, width = mattes.shape
    centre = torch.tensor([(width - 1) / 2, (height - 1) / 2], device=mattes.device)
    if sampler == "centre":
        return centre.repeat(n_images, count, 1)

    def sample(mattes: Tensor, saliency: Tensor, seeds: Tensor) -> Tensor:
        mattes = torch.ones_like(mattes) if guidance == "none" else mattes
        foreground = mattes.float() > threshold
        saliency = saliency.float() if guidance == "saliency" else torch.ones_like(saliency).float()
        if sampler == "non-salient":
            foreground, saliency = ~foreground, 1 - saliency.clamp(max=1) * (guidance == "saliency")
        seed = (_peak if start == "peak" else salient_centroid)(saliency, foreground)
        pixels, has_candidates = _candidates(foreground.flatten(1), candidate_step)
        points = torch.stack([pixels % width, pixels // width], dim=1).float()
        weights = saliency.flatten(1).gather(1, pixels) + 1e-6
        # The printed equations start at the centroid itself, which need not be a candidate.
        first = seed if guidance == "none" or start == "centroid" else _nearest(points, seed)
        if sampler == "random":
            chosen = _draw(points, weights, random_rows(torch.rand, seeds, (count,)))
            chosen[:, 0] = first if guidance == "none" else chosen[:, 0]
        elif sampler == "ring":
            chosen = _ring(first, object_radius(mattes) / 2, count).clamp(0 * centre, 2 * centre)
        else:
            chosen = _spread(points, _power(weights, saliency_exponent), first, count)
        return torch.where(has_candidates[:, None, None], chosen, seed[:, None])

    fixations = mattes.new_empty((n_images, count, 2), dtype=torch.float32)
    size = block_size(mattes.device, height * width // candidate_step + 1)
    seeds = torch.arange(n_images) if seeds is None else torch.as_tensor(seeds)
    return in_blocks(sample, size, fixations, mattes, saliency, seeds)


def salient_centroid(saliency: Tensor, foreground: Tensor) -> Tensor:
    """The centroid (N, 2) of the saliency within the foreground, or within the image if there is none."""
    within = foreground | ~foreground.flatten(1).any(1)[:, None, None]
    mass = (saliency.double() + 1e-12) * within
    profiles = mass.sum(1), mass.sum(2)
    means = [(along * torch.arange(along.shape[1], device=mass.device)).sum(1) for along in profiles]
    return (torch.stack(means, dim=1) / mass.sum((1, 2))[:, None]).float()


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


def _squared_distance(points: Tensor, to: Tensor) -> Tensor:
    return (points - to[:, :, None]).square().sum(dim=1)


def _nearest(points: Tensor, to: Tensor) -> Tensor:
    return points[torch.arange(len(points)), :, _squared_distance(points, to).argmin(dim=1)]


def _spread(points: Tensor, weights: Tensor, first: Tensor, count: int) -> Tensor:
    """Weighted farthest-point sampling of `points` (N, 2, C)."""
    rows = torch.arange(len(points), device=points.device)
    chosen, nearest = [first], torch.full_like(weights, torch.inf)
    for _ in range(count - 1):
        nearest = nearest.minimum(_squared_distance(points, chosen[-1]))
        chosen.append(points[rows, :, (_power(nearest, 0.5) * weights).argmax(dim=1)])
    return torch.stack(chosen, dim=1)


def _draw(points: Tensor, weights: Tensor, uniform: Tensor) -> Tensor:
    """One of `points` for each uniform number, in proportion to its weight."""
    is_filling = (points == points[:, :, :1]).all(1)
    is_filling[:, 0] = False
    cumulative = weights.double().masked_fill(is_filling, 0).cumsum(1)
    drawn = torch.searchsorted(cumulative, uniform.double() * cumulative[:, -1:])
    return points.gather(2, drawn[:, None].expand(-1, 2, -1)).mT


def _ring(first: Tensor, radius: Tensor, count: int) -> Tensor:
    """`first`, and the others evenly around it, from the right and clockwise."""
    angles = torch.arange(count - 1, device=first.device) * (2 * math.pi / max(1, count - 1))
    directions = F.pad(torch.stack([angles.cos(), angles.sin()], dim=1), (0, 0, 1, 0))
    return first[:, None] + radius[:, None, None] * directions


def _power(values: Tensor, exponent: float) -> Tensor:
    """Correctly rounded, which float32 kernels are not, so that ties fall alike on every device."""
    return values.double().pow(exponent).float()
