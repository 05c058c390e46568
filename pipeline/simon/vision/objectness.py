"""Which of an image's patches show its main object, from a ViT's features and attention alone."""

import torch
import torch.nn.functional as F
from torch import Tensor

# Attention is capped at this quantile, since the few patches above it include spikes in the background.
ATTENTION_CAP = 0.9
# The border's penalty and the attention are each standardised first.
BORDER_PENALTY = 0.7
RIDGE_PENALTY = 8.0
REFITS = 2
CLUSTERING_ROUNDS = 8
# An island of the object is kept if it draws this share of the attention that the most attended one draws.
LEAST_ISLAND_ATTENTION = 0.15


def objectness(features: Tensor, attention: Tensor) -> Tensor:
    """Return an (N, g, g) map, from -1 for background to 1 for the object.

    `features` is (N, g, g, D) and `attention` is (N, g, g), on a grid of g x g patches.

    Attention away from the border is a first guess. A ridge regression from the image's own features to that
    guess spreads it over patches that look alike, and is then fitted again to its own answers.
    """
    side = attention.shape[1]
    steps = torch.arange(side, device=attention.device)
    cells = torch.cartesian_prod(steps, steps)  # (patch, 2): each patch's row and column
    nearness_to_border = (2 * cells / (side - 1) - 1).abs().amax(dim=1)[None] ** 4
    flat = attention.flatten(1)
    capped = flat.clamp(max=flat.quantile(ATTENTION_CAP, dim=1, keepdim=True))
    guess = _standardise(capped.sqrt()) - BORDER_PENALTY * _standardise(nearness_to_border)

    unit_features = F.normalize(_centre(F.normalize(features.flatten(1, 2), dim=2)), dim=2)
    similarity = unit_features @ unit_features.mT
    factor = torch.linalg.cholesky(similarity + RIDGE_PENALTY * torch.eye(side**2, device=features.device))
    for _ in range(1 + REFITS):
        fitted = similarity @ torch.cholesky_solve(_centre(guess)[..., None], factor)
        score = _scale_by_two_clusters(fitted[..., 0])
        guess = (3 * score).tanh()

    touching = (cells[:, None] - cells).abs().amax(dim=2) <= 1
    return _drop_islands(score, capped, touching).clamp(-1, 1).view_as(attention)


def _centre(values: Tensor) -> Tensor:
    return values - values.mean(dim=1, keepdim=True)


def _standardise(values: Tensor) -> Tensor:
    return _centre(values) / values.std(dim=1, keepdim=True).clamp(min=1e-6)


def _scale_by_two_clusters(values: Tensor) -> Tensor:
    """Cluster each row of (N, patch) by two-means, and rescale it so that the two means are -1 and 1."""
    middle = values.mean(dim=1, keepdim=True)
    for _ in range(CLUSTERING_ROUNDS):
        members = torch.stack([values <= middle, values > middle])
        means = (values * members).sum(dim=2, keepdim=True) / members.sum(dim=2, keepdim=True).clamp(min=1)
        middle = means.mean(dim=0)
    _lower_mean, upper_mean = means.unbind()
    return (values - middle) / (upper_mean - middle).clamp(min=1e-6)


def _drop_islands(score: Tensor, attention: Tensor, touching: Tensor) -> Tensor:
    """Turn connected regions of the object that draw little attention into background.

    `score` and `attention` are (N, patch). `touching` is (patch, patch), and is true of neighbours.
    """
    is_object = score > 0
    connected = (touching & is_object[:, None] & is_object[..., None]).float()
    longest_path = len(touching) - 1
    for _ in range(longest_path.bit_length()):  # Each squaring doubles the length of the paths found.
        connected = (connected @ connected).clamp_(max=1)
    island_attention = (connected @ attention[..., None])[..., 0]
    is_minor = island_attention < LEAST_ISLAND_ATTENTION * island_attention.amax(dim=1, keepdim=True)
    return torch.where(is_object & is_minor, -1, score)
