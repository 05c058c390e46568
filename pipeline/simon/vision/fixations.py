"""Samples the fixations of each image. A position is x and then y, in pixels.

The paper's saliency-aware sampling gives fixations that are on the object, salient, and far from each other.
The other samplers are its ablations. `_SAMPLERS` lists them all.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import get_args

import torch
import torch.nn.functional as F
from torch import Tensor

from simon.vision.arrays import (
    Array,
    as_floats,
    as_seeds,
    block_size,
    in_blocks,
    random_rows,
    require_at_least,
    require_choice,
)
from simon.vision.candidates import Candidates, find_candidates, power, squared_distance
from simon.vision.choices import Guidance, Sampler, Start
from simon.vision.views import object_radius


@dataclass(frozen=True)
class _Request:
    """A block of images, and the arguments of `sample_fixations` that say how to sample them."""

    mattes: Tensor  # (N, H, W)
    saliency: Tensor  # (N, H, W)
    seeds: Tensor  # (N,)
    count: int
    threshold: float
    saliency_exponent: float
    candidate_step: int
    guidance: Guidance
    start: Start

    def guiding_mattes(self) -> Tensor:
        """Return the mattes. Without guidance, the whole image is the object."""
        if self.guidance == "none":
            return torch.ones_like(self.mattes)
        return self.mattes

    def candidates(self, is_inverted: bool = False) -> Candidates:
        """Return the foreground's pixels, weighted by saliency. Inverted, both are the opposite."""
        region = self.guiding_mattes().float() > self.threshold
        if is_inverted:
            region = ~region
        if self.guidance != "saliency":
            saliency = torch.ones_like(self.saliency, dtype=torch.float32)
        elif is_inverted:
            saliency = 1 - self.saliency.float().clamp(max=1)
        else:
            saliency = self.saliency.float()
        return find_candidates(region, saliency, self.candidate_step, self.start)

    def first_fixation(self, candidates: Candidates) -> Tensor:
        """Return the first fixation of each image, as (N, 2)."""
        # The printed equations start at the centroid itself, which need not be a candidate.
        if self.guidance == "none" or self.start == "centroid":
            return candidates.anchor
        return candidates.nearest_to(candidates.anchor)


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
    """Return (N, count, 2) float32 fixations, x then y, from (N, H, W) mattes and saliency maps.

    The candidates are every `candidate_step`th pixel whose matte exceeds `threshold`. The first fixation is
    the one nearest to the saliency's peak. Each further one has the highest product of its distance to the
    nearest fixation and its saliency to the power `saliency_exponent`. Ties go to the earliest candidate.
    With no candidates, every fixation is the peak.

    `guidance`, `sampler` and `start` choose an ablation. `seeds` has an integer for each image, from which
    the sampler `random` draws.
    """
    mattes = as_floats(mattes, "mattes", ("N", "H", "W"), low=0, high=1)
    saliency = as_floats(saliency, "saliency", mattes.shape, low=0)
    require_at_least(1, count=count, candidate_step=candidate_step)
    require_at_least(0, threshold=threshold, saliency_exponent=saliency_exponent)
    require_choice("guidance", guidance, get_args(Guidance))
    require_choice("sampler", sampler, get_args(Sampler))
    require_choice("start", start, get_args(Start))

    def sample(mattes: Tensor, saliency: Tensor, seeds: Tensor) -> Tensor:
        request = _Request(
            mattes, saliency, seeds, count, threshold, saliency_exponent, candidate_step, guidance, start
        )
        return _SAMPLERS[sampler](request)

    n_images, height, width = mattes.shape
    fixations = mattes.new_empty((n_images, count, 2), dtype=torch.float32)
    size = block_size(mattes.device, height * width // candidate_step + 1)
    return in_blocks(sample, size, fixations, mattes, saliency, as_seeds(seeds, n_images))


def _sample_saliency_aware(request: _Request) -> Tensor:
    """Spread the fixations over the salient pixels of the object."""
    return _spread(request, request.candidates())


def _sample_non_salient(request: _Request) -> Tensor:
    """Spread the fixations over the least salient pixels of the background."""
    return _spread(request, request.candidates(is_inverted=True))


def _spread(request: _Request, candidates: Candidates) -> Tensor:
    """Choose (N, count, 2) of the candidates by weighted farthest-point sampling."""
    weights = power(candidates.weights, request.saliency_exponent)
    fixations = [request.first_fixation(candidates)]
    to_nearest = torch.full_like(weights, torch.inf)  # Each candidate's squared distance to a fixation.
    for _ in range(request.count - 1):
        to_nearest = to_nearest.minimum(squared_distance(candidates.points, fixations[-1]))
        best = (power(to_nearest, 0.5) * weights).argmax(dim=1)
        fixations.append(candidates.pick(best))
    return candidates.or_anchor(torch.stack(fixations, dim=1))


def _sample_at_random(request: _Request) -> Tensor:
    """Draw each fixation from the candidates, in proportion to their saliency."""
    candidates = request.candidates()
    fixations = candidates.draw(random_rows(torch.rand, request.seeds, (request.count,)))
    if request.guidance == "none":
        fixations[:, 0] = request.first_fixation(candidates)
    return candidates.or_anchor(fixations)


def _sample_ring(request: _Request) -> Tensor:
    """Put the later fixations evenly around the first, from the right and clockwise, within the image."""
    candidates = request.candidates()
    first = request.first_fixation(candidates)
    radius = object_radius(request.guiding_mattes()) / 2
    n_around = request.count - 1
    angles = torch.arange(n_around, device=first.device) * (2 * math.pi / max(1, n_around))
    directions = torch.stack([angles.cos(), angles.sin()], dim=1)
    directions = F.pad(directions, (0, 0, 1, 0))  # A row of zeros leaves the first fixation where it is.
    fixations = first[:, None] + radius[:, None, None] * directions
    corner = _last_pixel(request.mattes)
    return candidates.or_anchor(fixations.clamp(torch.zeros_like(corner), corner))


def _sample_centre(request: _Request) -> Tensor:
    """Put every fixation at the image's centre."""
    centre = _last_pixel(request.mattes) / 2
    return centre.expand(len(request.mattes), request.count, 2)


def _last_pixel(maps: Tensor) -> Tensor:
    """Return the position of the bottom right pixel of (N, H, W) maps."""
    _, height, width = maps.shape
    return torch.tensor([width - 1, height - 1], dtype=torch.float32, device=maps.device)


# Each returns the (N, count, 2) fixations of a block of images.
_SAMPLERS: dict[Sampler, Callable[[_Request], Tensor]] = {
    "sas": _sample_saliency_aware,
    "random": _sample_at_random,
    "ring": _sample_ring,
    "centre": _sample_centre,
    "non-salient": _sample_non_salient,
}
