"""Which of an image's patches show its main object, from a ViT's features and attention alone."""

import torch
import torch.nn.functional as F
from torch import Tensor

ATTENTION_CAP = 0.9  # a quantile: the few patches above it include spikes in the background
BORDER_PENALTY = 0.7  # beside an attention of unit deviation
RIDGE = 8.0
REFITS = 2
SMALLEST_PART = 0.15  # of the attention on the most attended part


def objectness(features: Tensor, attention: Tensor) -> Tensor:
    """(N, g, g, D) and (N, g, g) -> (N, g, g), from -1 for background to 1 for the object.

    Attention away from the border is a first guess. A ridge regression from the image's own features to that
    guess spreads it over patches that look alike, and is then fitted again to its own answers.
    """
    side = attention.shape[1]
    cells = torch.cartesian_prod(*[torch.arange(side, device=attention.device)] * 2)
    border = (2 * cells / (side - 1) - 1).abs().amax(dim=1)[None] ** 4
    capped = attention.flatten(1).clamp(max=attention.flatten(1).quantile(ATTENTION_CAP, dim=1, keepdim=True))
    guess = _standardise(capped.sqrt()) - BORDER_PENALTY * _standardise(border)

    unit = F.normalize(_centre(F.normalize(features.flatten(1, 2), dim=2)), dim=2)
    similarity = unit @ unit.mT
    factor = torch.linalg.cholesky(similarity + RIDGE * torch.eye(side**2, device=unit.device))
    for _ in range(1 + REFITS):
        score = _split((similarity @ torch.cholesky_solve(_centre(guess)[..., None], factor))[..., 0])
        guess = (3 * score).tanh()

    touching = (cells[:, None] - cells).abs().amax(dim=2) <= 1
    return _drop_islands(score, capped, touching).clamp(-1, 1).view_as(attention)


def _centre(values: Tensor) -> Tensor:
    return values - values.mean(dim=1, keepdim=True)


def _standardise(values: Tensor) -> Tensor:
    return _centre(values) / values.std(dim=1, keepdim=True).clamp(min=1e-6)


def _split(values: Tensor) -> Tensor:
    """Two-means clustering of each row, rescaled so that the clusters' means are -1 and 1."""
    middle = values.mean(dim=1, keepdim=True)
    for _ in range(8):
        sides = torch.stack([values <= middle, values > middle])
        means = (values * sides).sum(dim=2, keepdim=True) / sides.sum(dim=2, keepdim=True).clamp(min=1)
        middle = means.mean(dim=0)
    return (values - middle) / (means[1] - middle).clamp(min=1e-6)


def _drop_islands(score: Tensor, attention: Tensor, touching: Tensor) -> Tensor:
    """Turn connected parts of the object that draw little attention into background."""
    inside = score > 0
    connected = (touching & inside[:, None] & inside[..., None]).float()
    for _ in range((len(touching) - 1).bit_length()):  # each squaring doubles the longest path
        connected = (connected @ connected).clamp_(max=1)
    drawn = (connected @ attention[..., None])[..., 0]
    return torch.where(inside & (drawn < SMALLEST_PART * drawn.amax(dim=1, keepdim=True)), -1, score)
