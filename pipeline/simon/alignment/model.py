"""Places EEG and images in one space."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from simon.alignment.geometry import Geometry, Lorentz, Sphere
from simon.alignment.settings import Alignment
from simon.alignment.targets import TARGETS, PatchAdapter, Target


class Aligner(nn.Module):
    """An EEG encoder to `widths[0]`, and a target made from embeddings, or grids, of these widths.

    Layers follow any autocast around them. `image_scale` is the Lorentz model's.
    """

    def __init__(
        self,
        encoder: nn.Module,
        widths: Sequence[int],
        settings: Alignment,
        image_scale: float = 1.0,
        has_grids: bool = False,
    ) -> None:
        super().__init__()
        width = settings.width or widths[0]

        def projector(given: int) -> nn.Module:
            if settings.projector == "mlp":
                return nn.Sequential(nn.Linear(given, 768), nn.ELU(), nn.Dropout(0.85), nn.Linear(768, width))
            return nn.Linear(given, width) if settings.projector == "linear" else nn.Identity()

        self.settings, self.encoder = settings, encoder
        self.target = TARGETS[settings.combine](widths, projector)
        self.adapters = nn.ModuleList(map(PatchAdapter, widths if has_grids else ()))
        self.eeg_projector = nn.Linear(widths[0], width) if settings.width else nn.Identity()
        self.shared = nn.Linear(width, width) if settings.shared_layer else nn.Identity()
        self.caption_projector = projector(widths[0]) if settings.caption_weight else nn.Identity()
        self.geometry: Geometry = (
            Lorentz(width, image_scale, squared=settings.geometry == "lorentz-squared")
            if settings.geometry.startswith("lorentz")
            else Sphere(one_sided=settings.geometry == "one-sided")
        )
        if settings.learn_scale:
            self.unbounded_scale = nn.Parameter(torch.tensor(_inverse_softplus(settings.scale)))

    def eeg_vectors(self, eeg: Tensor) -> Tensor:
        vectors: Tensor = self.shared(self.eeg_projector(self.encoder(eeg)))
        return vectors

    def image_target(self, views: Sequence[Tensor]) -> Target:
        if self.adapters:
            views = [adapt(view) for adapt, view in zip(self.adapters, views, strict=True)]
        start, end, fraction = self.target(views)
        return Target(self.shared(start), None if end is None else self.shared(end), fraction)

    def place(self, target: Target) -> Tensor:
        start = self.geometry.image_points(target.start)
        if target.end is None or target.fraction is None:
            return start
        return self.geometry.between(start, self.geometry.image_points(target.end), target.fraction)

    def eeg_points(self, eeg: Tensor) -> Tensor:
        """(N, channel, time) to (N, D)."""
        return self.geometry.eeg_points(self.eeg_vectors(eeg))

    def image_points(self, views: Sequence[Tensor]) -> Tensor:
        """The embeddings of each view and layer, to (N, D)."""
        return self.place(self.image_target(views))

    def caption_points(self, captions: Tensor) -> Tensor:
        return self.geometry.image_points(self.shared(self.caption_projector(captions)))

    def logits(self, eeg_points: Tensor, image_points: Tensor) -> Tensor:
        """Call it outside autocast."""
        scale = F.softplus(self.unbounded_scale) if self.settings.learn_scale else self.settings.scale
        return scale * self.geometry.similarities(eeg_points, image_points)


def _inverse_softplus(value: float) -> float:
    return value + math.log(-math.expm1(-value))
