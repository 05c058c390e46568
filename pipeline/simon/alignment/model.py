"""Places EEG and images in one space."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from simon.alignment.adapter import ADAPTERS_KEPT_BYTES, PatchAdapter
from simon.alignment.geometry import Geometry, Lorentz, Sphere
from simon.alignment.settings import Alignment
from simon.alignment.targets import TARGETS, Target
from simon.networks.cpu_layers import ELU, Dropout

_MLP_WIDTH = 768
_MLP_DROPOUT = 0.85


class Aligner(nn.Module):
    """The whole model: an EEG encoder, the layers of the image side, and the space in which they meet.

    An image has one embedding for each view and layer, and `widths` has the width of each. With `has_grids`,
    each is a grid of such vectors. The encoder's output has the first of those widths. `image_scale` is the
    factor on image vectors before they enter hyperbolic space.

    The layers follow any autocast around them.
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

        def projector(n_inputs: int) -> nn.Module:
            return _projector(settings.projector, n_inputs, width)

        self.settings = settings
        self.encoder = encoder
        self.target = TARGETS[settings.combine](widths, projector)
        self.adapters = nn.ModuleList()
        if has_grids:
            kept_bytes = ADAPTERS_KEPT_BYTES // len(widths)
            self.adapters.extend(PatchAdapter(grid_width, kept_bytes) for grid_width in widths)
        self.eeg_projector = nn.Linear(widths[0], width) if settings.width else nn.Identity()
        self.shared = nn.Linear(width, width) if settings.shared_layer else nn.Identity()
        self.caption_projector = projector(widths[0]) if settings.caption_weight else nn.Identity()
        self.geometry: Geometry
        if settings.is_hyperbolic:
            self.geometry = Lorentz(width, image_scale, squared=settings.geometry == "lorentz-squared")
        else:
            self.geometry = Sphere(one_sided=settings.geometry == "one-sided")
        if settings.learn_scale:
            self.unbounded_scale = nn.Parameter(torch.tensor(_inverse_softplus(settings.scale)))

    def eeg_vectors(self, eeg: Tensor) -> Tensor:
        """Return the vectors (N, D) of (N, channel, time), before the geometry maps them."""
        vectors: Tensor = self.shared(self.eeg_projector(self.encoder(eeg)))
        return vectors

    def image_target(self, views: Sequence[Tensor]) -> Target:
        """Return what the embeddings of each view and layer combine to, before the geometry maps it."""
        if self.adapters:
            views = [adapt(view) for adapt, view in zip(self.adapters, views, strict=True)]
        start, end, fraction = self.target(views)
        if end is None:
            return Target(self.shared(start))
        return Target(self.shared(start), self.shared(end), fraction)

    def place(self, target: Target) -> Tensor:
        """Return the target's points (N, D)."""
        start = self.geometry.image_points(target.start)
        if target.end is None or target.fraction is None:
            return start
        return self.geometry.between(start, self.geometry.image_points(target.end), target.fraction)

    def eeg_points(self, eeg: Tensor) -> Tensor:
        """Return the points (N, D) of (N, channel, time)."""
        return self.geometry.eeg_points(self.eeg_vectors(eeg))

    def image_points(self, views: Sequence[Tensor]) -> Tensor:
        """Return the points (N, D) of images, given their embeddings for each view and layer."""
        return self.place(self.image_target(views))

    def caption_points(self, captions: Tensor) -> Tensor:
        """Return the points (N, D) of the captions' embeddings."""
        return self.geometry.image_points(self.shared(self.caption_projector(captions)))

    def logits(self, eeg_points: Tensor, image_points: Tensor) -> Tensor:
        """Return the scaled similarities (N, M) of two sets of points. Call this outside autocast."""
        scale = F.softplus(self.unbounded_scale) if self.settings.learn_scale else self.settings.scale
        return scale * self.geometry.similarities(eeg_points, image_points)


def _projector(kind: str, n_inputs: int, n_outputs: int) -> nn.Module:
    if kind == "linear":
        return nn.Linear(n_inputs, n_outputs)
    if kind == "mlp":
        return nn.Sequential(
            nn.Linear(n_inputs, _MLP_WIDTH),
            ELU(),
            Dropout(_MLP_DROPOUT),
            nn.Linear(_MLP_WIDTH, n_outputs),
        )
    return nn.Identity()


def _inverse_softplus(value: float) -> float:
    return value + math.log(-math.expm1(-value))
