"""Ridge regression from the EEG to its image's embedding, in closed form."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from simon.alignment.model import Aligner
from simon.alignment.pairs import Pairs, seeded_order
from simon.networks.encoders.linear import BinnedLinear

_GROUPS = 5
_BATCH = 2048
# The penalties to try are multiples of the features' mean sum of squares, in steps of a quarter of a decade.
_PENALTIES = torch.logspace(-3, 4, 29, dtype=torch.float64)


@dataclass(frozen=True)
class _Moments:
    """The sums of products that a regression needs, over some centred pairs."""

    gram: Tensor  # (feature, feature)
    cross: Tensor  # (feature, target)

    def __add__(self, other: "_Moments") -> "_Moments":
        return _Moments(self.gram + other.gram, self.cross + other.cross)

    def __sub__(self, other: "_Moments") -> "_Moments":
        return _Moments(self.gram - other.gram, self.cross - other.cross)


class _Regression:
    """Reads pairs as centred features and targets, a batch at a time."""

    def __init__(self, model: Aligner, encoder: BinnedLinear, pairs: Pairs) -> None:
        self.model = model
        self.encoder = encoder
        self.feature_mean = _mean(self._features, pairs)
        self.target_mean = _mean(self._targets, pairs)
        # With fewer pairs than features, the solution lies in the span of the pairs.
        self.basis: Tensor | None = None
        if len(pairs) < encoder.linear.in_features:
            self.basis = torch.linalg.qr((self._features(pairs) - self.feature_mean).T).Q

    def moments(self, pairs: Pairs) -> _Moments:
        return reduce(add, map(self._moments_of_batch, pairs.batches(_BATCH)))

    def _moments_of_batch(self, batch: Pairs) -> _Moments:
        features = self._features(batch) - self.feature_mean
        if self.basis is not None:
            features = features @ self.basis
        return _Moments(features.T @ features, features.T @ (self._targets(batch) - self.target_mean))

    def _features(self, batch: Pairs) -> Tensor:
        return self.encoder.features(batch.eeg()).double()

    def _targets(self, batch: Pairs) -> Tensor:
        return self.model.image_points(batch.views()).double()


@torch.no_grad()
def fit_ridge(model: Aligner, pairs: Pairs, concepts: Tensor, seed: int) -> dict[str, Any]:
    """Set the encoder's weights, and return the penalty and how it was chosen.

    `concepts` has a number for each image. The penalty is the one with the least squared error on groups
    of whole concepts that are left out in turn. The encoder then gives an embedding's difference from the
    training images' mean, so that it favours no image of a gallery for being typical.
    """
    encoder = model.encoder
    assert isinstance(encoder, BinnedLinear)
    regression = _Regression(model, encoder, pairs)
    groups = [regression.moments(group) for group in _deal_concepts(pairs, concepts, seed)]
    total = reduce(add, groups)
    penalties = _PENALTIES.to(total.gram.device) * total.gram.trace() / encoder.linear.in_features
    errors = torch.stack([_errors(total - group, group, penalties) for group in groups]).sum(0)
    best = int(errors.argmin())

    identity = torch.eye(len(total.gram), device=total.gram.device)
    weights = torch.linalg.solve(total.gram + penalties[best] * identity, total.cross)
    if regression.basis is not None:
        weights = regression.basis @ weights
    # Ranking by cosine ignores the scale, and this one keeps the weights well within float32's range.
    weights = F.normalize(weights.flatten(), dim=0, eps=1e-300).view_as(weights)
    encoder.linear.weight.copy_(weights.T)
    encoder.linear.bias.copy_(-regression.feature_mean @ weights)
    return {"penalty": round(float(_PENALTIES[best]), 6), "groups": len(groups)}


def _mean(read: Callable[[Pairs], Tensor], pairs: Pairs) -> Tensor:
    return torch.stack([read(batch).sum(0) for batch in pairs.batches(_BATCH)]).sum(0) / len(pairs)


def _deal_concepts(pairs: Pairs, concepts: Tensor, seed: int) -> list[Pairs]:
    """Split the pairs at random into groups that share no concept."""
    present, concept_of_pair = concepts[pairs.images].unique(return_inverse=True)
    n_groups = min(_GROUPS, len(present))
    order = seeded_order(len(present), seed)
    group_of_pair = (order.to(concept_of_pair.device) % n_groups)[concept_of_pair]
    return [pairs[group_of_pair == group] for group in range(n_groups)]


def _errors(fitted: _Moments, left_out: _Moments, penalties: Tensor) -> Tensor:
    """Return each penalty's squared error on the left-out pairs, less their targets' sum of squares."""
    variances, axes = torch.linalg.eigh(fitted.gram)
    shrinkage = 1 / (variances + penalties[:, None])  # (penalty, axis)
    # Along the axes, the weights are `shrinkage * cross`, so the error is a quadratic form in `shrinkage`.
    cross = axes.T @ fitted.cross
    squares = (axes.T @ left_out.gram @ axes) * (cross @ cross.T)
    matches = (cross * (axes.T @ left_out.cross)).sum(1)
    errors: Tensor = (shrinkage @ squares * shrinkage).sum(1) - 2 * shrinkage @ matches
    return errors
