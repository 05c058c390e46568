"""The spaces in which EEG and images meet. Each computes in float32 or better, outside autocast.

Both have the same methods:

    eeg_points, image_points   map a network's (N, D) vectors to (N, D) points of the space
    between                    returns the points that lie an (N, 1) fraction of the way between two sets
    similarities               returns (N, M) scores for the loss, in which higher is closer
    gallery                    prepares M image points, doing all the work that no query changes
    distances                  returns the float64 distances (N, M) to a gallery, by which it is ranked
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from simon.alignment import lorentz

# The released loss uses this fixed curvature, and not the learned one.
LOSS_CURVATURE = 0.07


class Lorentz(nn.Module):
    """Hyperbolic space. `squared` is the loss as printed: the squared distance, at the learned curvature."""

    def __init__(self, width: int, image_scale: float, squared: bool) -> None:
        super().__init__()
        self.log_curvature = nn.Parameter(torch.zeros(()))
        self.log_eeg_scale = nn.Parameter(torch.tensor(math.log(width**-0.5)))
        self.image_scale = image_scale
        self.squared = squared

    @property
    def curvature(self) -> Tensor:
        return self.log_curvature.exp()

    def eeg_points(self, vectors: Tensor) -> Tensor:
        return lorentz.exp0(vectors.float(), self.curvature, self.log_eeg_scale.exp())

    def image_points(self, vectors: Tensor) -> Tensor:
        return lorentz.exp0(vectors.float(), self.curvature, self.image_scale)

    def between(self, start: Tensor, end: Tensor, fraction: Tensor) -> Tensor:
        return lorentz.geodesic(start, end, fraction, self.curvature)

    def similarities(self, eeg: Tensor, images: Tensor) -> Tensor:
        if self.squared:
            return -lorentz.pairwise_distance(eeg, images, self.curvature).square()
        return -lorentz.pairwise_distance(eeg, images, LOSS_CURVATURE)

    def gallery(self, images: Tensor) -> Tensor:
        # Far from the origin the inner product cancels, and float32 would make false ties.
        return lorentz.with_time(images.double(), self.curvature.double())

    def distances(self, eeg: Tensor, gallery: Tensor) -> Tensor:
        return lorentz.distance_to(eeg.double(), gallery, self.curvature.double())


class Sphere(nn.Module):
    """Ranks by cosine. A one-sided loss leaves the EEG vector its length, which then sharpens the logits."""

    def __init__(self, one_sided: bool) -> None:
        super().__init__()
        self.one_sided = one_sided

    def eeg_points(self, vectors: Tensor) -> Tensor:
        if self.one_sided:
            return vectors.float()
        return F.normalize(vectors.float())

    def image_points(self, vectors: Tensor) -> Tensor:
        return F.normalize(vectors.float())

    def between(self, start: Tensor, end: Tensor, fraction: Tensor) -> Tensor:
        return F.normalize(start.lerp(end, fraction))

    def similarities(self, eeg: Tensor, images: Tensor) -> Tensor:
        return eeg @ images.T

    def gallery(self, images: Tensor) -> Tensor:
        return images.double()

    def distances(self, eeg: Tensor, gallery: Tensor) -> Tensor:
        return 1 - F.normalize(eeg.double()) @ gallery.T


Geometry = Lorentz | Sphere
