"""How the embeddings of an image's views become the one point that its EEG should reach."""

from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from simon.alignment.geometry import Geometry

# Makes a layer from a width of embedding to that of the shared space.
Projector = Callable[[int], nn.Module]


class Interpolation(nn.Module):
    """A point on the way from the first view to the second, at a fraction that the first one gives."""

    def __init__(self, widths: Sequence[int], projector: Projector) -> None:
        super().__init__()
        self.semantic, self.perceptual = map(projector, widths)
        self.mix = nn.Linear(widths[0], 1)

    def forward(self, views: Sequence[Tensor], geometry: Geometry) -> Tensor:
        semantic, perceptual = views
        start = geometry.image_points(self.semantic(F.normalize(semantic)))
        end = geometry.image_points(self.perceptual(perceptual))
        return geometry.between(start, end, self.mix(semantic).float().sigmoid())


class Mean(nn.Module):
    def __init__(self, widths: Sequence[int], projector: Projector) -> None:
        super().__init__()
        self.project = projector(widths[0])

    def forward(self, views: Sequence[Tensor], geometry: Geometry) -> Tensor:
        return geometry.image_points(self.project(torch.stack(list(views)).mean(0)))


class Middle(Mean):
    """The middle one of the views. In training, the objective passes each pair's own alone."""

    def forward(self, views: Sequence[Tensor], geometry: Geometry) -> Tensor:
        return super().forward([views[len(views) // 2]], geometry)


TARGETS: dict[str, Callable[[Sequence[int], Projector], nn.Module]] = {
    "interpolate": Interpolation,
    "mean": Mean,
    "uncertainty": Middle,
}
