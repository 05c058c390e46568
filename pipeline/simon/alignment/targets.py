"""How an image's embeddings, one for each view and layer, become the target that its EEG should reach.

`TARGETS` has a module for each value of `alignment.combine`. Each takes a list of (N, width) embeddings.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# Given an embedding's width, this makes a layer that maps it to the width of the shared space.
Projector = Callable[[int], nn.Module]
_LEARNED_VECTORS = 4


class Target(NamedTuple):
    """The vector `start` or, given an `end`, the point a `fraction` of the way there in the geometry."""

    start: Tensor  # (N, D)
    end: Tensor | None = None  # (N, D)
    fraction: Tensor | None = None  # (N, 1)


class Interpolation(nn.Module):
    """Aims between the first embedding and the second, at a fraction that it learns from the first."""

    def __init__(self, widths: Sequence[int], projector: Projector) -> None:
        super().__init__()
        semantic_width, perceptual_width = widths
        self.semantic = projector(semantic_width)
        self.perceptual = projector(perceptual_width)
        self.mix = nn.Linear(semantic_width, 1)

    def forward(self, views: Sequence[Tensor]) -> Target:
        semantic, perceptual = views
        fraction = self.mix(semantic).float().sigmoid()
        return Target(self.semantic(F.normalize(semantic)), self.perceptual(perceptual), fraction)


class Mean(nn.Module):
    """Projects the mean of the embeddings."""

    def __init__(self, widths: Sequence[int], projector: Projector) -> None:
        super().__init__()
        self.project = projector(widths[0])

    def forward(self, views: Sequence[Tensor]) -> Target:
        return Target(self.project(torch.stack(list(views)).mean(0)))


class Middle(Mean):
    """Projects the middle view. In training it gets only the view that the uncertainty prior chose."""

    def forward(self, views: Sequence[Tensor]) -> Target:
        return super().forward([views[len(views) // 2]])


class Mixture(nn.Module):
    """Each embedding has its own projector and one learned weight. The middle ones start with the most."""

    def __init__(self, widths: Sequence[int], projector: Projector) -> None:
        super().__init__()
        self.projectors = nn.ModuleList(map(projector, widths))
        distance_from_middle = (torch.arange(len(widths)) - (len(widths) - 1) / 2).abs()
        self.logits = nn.Parameter(-distance_from_middle)

    def forward(self, views: Sequence[Tensor]) -> Target:
        projected = [project(view) for project, view in zip(self.projectors, views, strict=True)]
        return Target(torch.stack(projected, dim=2).float().mul(self.logits.softmax(0)).sum(2))


class FeatureMixture(Mean):
    """Each feature has its own weights over the unit-length embeddings and a few learned vectors."""

    def __init__(self, widths: Sequence[int], projector: Projector) -> None:
        super().__init__(widths, projector)
        self.logits = nn.Parameter(torch.rand(len(widths) + _LEARNED_VECTORS, widths[0]))
        self.learned = nn.Parameter(torch.zeros(_LEARNED_VECTORS, widths[0]))

    def forward(self, views: Sequence[Tensor]) -> Target:
        weights = self.logits.softmax(0)  # There is a row for each view, and then for each learned vector.
        mixed = (weights[len(views) :] * self.learned).sum(0)
        for view, view_weights in zip(views, weights[: len(views)], strict=True):
            mixed = mixed.addcmul(F.normalize(view), view_weights)
        return Target(self.project(mixed))


TARGETS: dict[str, Callable[[Sequence[int], Projector], nn.Module]] = {
    "interpolate": Interpolation,
    "mean": Mean,
    "uncertainty": Middle,
    "mixture": Mixture,
    "feature-mixture": FeatureMixture,
}
