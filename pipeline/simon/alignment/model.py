"""Places EEG and images in one space."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from simon.alignment.geometry import Geometry, Lorentz, Sphere
from simon.alignment.targets import TARGETS
from simon.settings import Alignment


class Aligner(nn.Module):
    """An EEG encoder to `widths[0]`, and a target made from views of these widths.

    Layers follow any autocast around them. `image_scale` is the Lorentz model's.
    """

    def __init__(
        self, encoder: nn.Module, widths: Sequence[int], settings: Alignment, image_scale: float = 1.0
    ) -> None:
        super().__init__()
        width = settings.width or widths[0]

        def projector(given: int) -> nn.Module:
            return nn.Identity() if settings.projector == "none" else nn.Linear(given, width)

        self.settings, self.encoder = settings, encoder
        self.target = TARGETS[settings.combine](widths, projector)
        self.eeg_projector = nn.Linear(widths[0], width) if settings.width else nn.Identity()
        self.caption_projector = projector(widths[0]) if settings.caption_weight else nn.Identity()
        self.geometry: Geometry = (
            Lorentz(width, image_scale, squared=settings.geometry == "lorentz-squared")
            if settings.geometry.startswith("lorentz")
            else Sphere(one_sided=settings.geometry == "one-sided")
        )
        if settings.learn_scale:
            self.unbounded_scale = nn.Parameter(torch.tensor(_inverse_softplus(settings.scale)))

    def eeg_points(self, eeg: Tensor) -> Tensor:
        """(N, channel, time) to (N, D)."""
        return self.geometry.eeg_points(self.eeg_projector(self.encoder(eeg)))

    def image_points(self, views: Sequence[Tensor]) -> Tensor:
        """The embeddings (N, width) of each view, to (N, D)."""
        points: Tensor = self.target(views, self.geometry)
        return points

    def caption_points(self, captions: Tensor) -> Tensor:
        return self.geometry.image_points(self.caption_projector(captions))

    def logits(self, eeg_points: Tensor, image_points: Tensor) -> Tensor:
        """Call it outside autocast."""
        scale = F.softplus(self.unbounded_scale) if self.settings.learn_scale else self.settings.scale
        return scale * self.geometry.similarities(eeg_points, image_points)


def _inverse_softplus(value: float) -> float:
    return value + math.log(-math.expm1(-value))
