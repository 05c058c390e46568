"""Places EEG and images in one hyperbolic space, and scores how well they match."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from simon.alignment import lorentz

# The released loss fixes both, and does not use the learned curvature.
LOSS_CURVATURE = 0.07
LOSS_SCALE = 100.00295


class Aligner(nn.Module):
    """An EEG encoder, and the projections of an image's semantic and perceptual vectors.

    Layers follow any autocast around them. The geometry is always float32.
    """

    def __init__(self, encoder: nn.Module, width: int, image_scale: float) -> None:
        super().__init__()
        self.encoder = encoder
        self.semantic = nn.Linear(width, width)
        self.perceptual = nn.Linear(width, width)
        self.mix = nn.Linear(width, 1)
        self.log_curvature = nn.Parameter(torch.zeros(()))
        self.log_eeg_scale = nn.Parameter(torch.tensor(math.log(width**-0.5)))
        self.image_scale = image_scale

    @property
    def curvature(self) -> Tensor:
        return self.log_curvature.exp()

    def eeg_points(self, eeg: Tensor) -> Tensor:
        """(N, channel, time) to (N, D)."""
        return lorentz.exp0(self.log_eeg_scale.exp() * self.encoder(eeg).float(), self.curvature)

    def image_points(self, semantic: Tensor, perceptual: Tensor) -> Tensor:
        """(N, D) twice to (N, D), on the geodesic from the semantic point to the perceptual one."""
        curvature = self.curvature
        start = lorentz.exp0(self.image_scale * self.semantic(F.normalize(semantic)).float(), curvature)
        end = lorentz.exp0(self.image_scale * self.perceptual(perceptual).float(), curvature)
        return lorentz.geodesic(start, end, self.mix(semantic).float().sigmoid(), curvature)


def contrastive_loss(eeg_points: Tensor, image_points: Tensor) -> Tensor:
    """The mean cross-entropy of both directions, where row i matches row i. Call it outside autocast."""
    logits = -LOSS_SCALE * lorentz.pairwise_distance(eeg_points, image_points, LOSS_CURVATURE)
    return -(logits.log_softmax(1).diagonal() + logits.log_softmax(0).diagonal()).mean() / 2
