"""How an image's embeddings, one for each view and layer, become the target that its EEG should reach."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

# Makes a layer from a width of embedding to that of the shared space.
Projector = Callable[[int], nn.Module]
_LEARNED_VECTORS = 4
_ADAPTER_WIDTH = 256


class Target(NamedTuple):
    """A vector or, with all three, the point a fraction of the way to another in the space's own geometry."""

    start: Tensor
    end: Tensor | None = None
    fraction: Tensor | None = None


class Interpolation(nn.Module):
    """Between the first embedding and the second, at a fraction that the first one gives."""

    def __init__(self, widths: Sequence[int], projector: Projector) -> None:
        super().__init__()
        self.semantic, self.perceptual = map(projector, widths)
        self.mix = nn.Linear(widths[0], 1)

    def forward(self, views: Sequence[Tensor]) -> Target:
        semantic, perceptual = views
        fraction = self.mix(semantic).float().sigmoid()
        return Target(self.semantic(F.normalize(semantic)), self.perceptual(perceptual), fraction)


class Mean(nn.Module):
    def __init__(self, widths: Sequence[int], projector: Projector) -> None:
        super().__init__()
        self.project = projector(widths[0])

    def forward(self, views: Sequence[Tensor]) -> Target:
        return Target(self.project(torch.stack(list(views)).mean(0)))


class Middle(Mean):
    """The middle one of the views. In training, the objective passes each pair's own alone."""

    def forward(self, views: Sequence[Tensor]) -> Target:
        return super().forward([views[len(views) // 2]])


class Mixture(nn.Module):
    """Each embedding has its own projector and one learned weight. The middle ones start with the most."""

    def __init__(self, widths: Sequence[int], projector: Projector) -> None:
        super().__init__()
        self.projectors = nn.ModuleList(map(projector, widths))
        self.logits = nn.Parameter(-(torch.arange(len(widths)) - (len(widths) - 1) / 2).abs())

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
        weights = self.logits.softmax(0)
        mixed = (weights[len(views) :] * self.learned).sum(0)
        for view, own in zip(views, weights, strict=False):
            mixed = mixed.addcmul(F.normalize(view), own)
        return Target(self.project(mixed))


class PatchAdapter(nn.Module):
    """A residual bottleneck over a grid of patches, and then their mean: (N, y, x, width) to (N, width)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        steps = ((width, _ADAPTER_WIDTH, 1), (_ADAPTER_WIDTH, _ADAPTER_WIDTH, 3), (_ADAPTER_WIDTH, width, 1))
        self.layers = nn.Sequential(
            *(
                nn.Sequential(nn.Conv2d(given, made, size, padding="same"), nn.GroupNorm(32, made), nn.GELU())
                for given, made, size in steps
            )
        ).to(memory_format=torch.channels_last)

    def forward(self, grids: Tensor) -> Tensor:
        # A whole batch's activations would take 7 GB, so each part's are made again for the backward pass.
        parts = grids.split(16 if grids.is_cpu else 256)
        if len(parts) == 1 or not torch.is_grad_enabled():
            return torch.cat([self._pool(part) for part in parts])
        return torch.cat([checkpoint(self._pool, part, use_reentrant=False) for part in parts])

    def _pool(self, grids: Tensor) -> Tensor:
        planes = grids.float().permute(0, 3, 1, 2)
        adapted = self.layers(planes).permute(0, 2, 3, 1).flatten(1, 2)
        # As a product, since the gradient of `mean` is not contiguous and slows GELU's sixfold.
        shares = adapted.new_full((len(adapted), 1, adapted.shape[1]), 1 / adapted.shape[1])
        pooled: Tensor = planes.mean((2, 3)) + shares.bmm(adapted)[:, 0]
        return pooled


TARGETS: dict[str, Callable[[Sequence[int], Projector], nn.Module]] = {
    "interpolate": Interpolation,
    "mean": Mean,
    "uncertainty": Middle,
    "mixture": Mixture,
    "feature-mixture": FeatureMixture,
}
