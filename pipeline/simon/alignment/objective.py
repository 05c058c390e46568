"""Encodes a batch, and combines the terms of its loss. The terms themselves are in losses/."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from simon.alignment.augmentation import Mixing, Smoothing
from simon.alignment.losses.contrastive import ContrastiveLoss
from simon.alignment.losses.from_settings import blended_terms, extra_terms
from simon.alignment.losses.plugin import LossFunction
from simon.alignment.losses.term import EncodedBatch
from simon.alignment.model import Aligner
from simon.alignment.pairs import Pairs
from simon.alignment.settings import Training
from simon.alignment.uncertainty import UncertaintyPrior


class Loss(NamedTuple):
    total: Tensor
    # An extra term may have any size or sign, so only the loss without them shows whether training diverged.
    without_extras: Tensor


class Objective(nn.Module):
    """The loss of a batch of `pairs`. In evaluation mode it leaves out all that only training needs.

    `plugin_losses` has the function of each plug-in that `alignment.extra_losses` names.
    """

    def __init__(
        self,
        model: Aligner,
        pairs: Pairs,
        settings: Training,
        dtype: torch.dtype = torch.float32,
        plugin_losses: Mapping[str, LossFunction] | None = None,
    ) -> None:
        super().__init__()
        self.model = model
        self.dtype = dtype
        self.counts_all_positives = settings.positives > 1

        self.prior: UncertaintyPrior | None = None
        if model.settings.combine == "uncertainty":
            self.prior = UncertaintyPrior(pairs.n_rows)
        self.augmentations = nn.ModuleList()
        if settings.mixing:
            self.augmentations.append(Mixing(pairs, settings.mixing))
        if settings.smoothing:
            self.augmentations.append(Smoothing(pairs, settings.smoothing))

        self.contrastive_term = ContrastiveLoss(model)
        self.blended_terms = blended_terms(model)
        self.extra_terms = extra_terms(model, plugin_losses or {})

    def forward(self, batch: Pairs, epoch: int = 1) -> Tensor:
        return self.loss(batch, epoch).total

    def loss(self, batch: Pairs, epoch: int) -> Loss:
        """Return the batch's loss, with and without the extra terms.

        It starts as the contrastive loss. A blended term of weight w then makes it (1 - w) * loss + w * term,
        and an extra term makes it loss + w * term.
        """
        encoded = self._encode(batch, epoch)
        blend = self.contrastive_term.value(encoded)
        for term in self.blended_terms:
            if term.applies_to(encoded):
                blend = blend.lerp(term.value(encoded), term.weight_in(epoch))
        total = blend
        for term in self.extra_terms.values():
            # A model that has diverged gives vectors that are not finite, for which no plug-in is to blame.
            if term.applies_to(encoded) and blend.isfinite():
                total = total + term.weight_in(epoch) * term.value(encoded)
        return Loss(total, without_extras=blend)

    def before_epoch(self, epoch: int, optimiser: Optimizer) -> None:
        """Let each term make the changes that it needs for this epoch."""
        for term in [self.contrastive_term, *self.blended_terms, *self.extra_terms.values()]:
            term.before_epoch(epoch, optimiser)

    def _encode(self, batch: Pairs, epoch: int) -> EncodedBatch:
        eeg = batch.eeg()
        views = batch.views()
        if self.training:
            for augment in self.augmentations:
                eeg = augment(eeg, batch)
            if self.prior:
                views = [self.prior.choose(batch.rows, views)]

        with torch.autocast(eeg.device.type, self.dtype, enabled=self.dtype != torch.float32):
            encoder_output = self.model.eeg_vectors(eeg)
            target = self.model.image_target(views)
        eeg_points = self.model.geometry.eeg_points(encoder_output)
        logits = self.model.logits(eeg_points, self.model.place(target))
        if self.training and self.prior:
            self.prior.update(batch.rows, logits.detach().diagonal())

        return EncodedBatch(
            pairs=batch,
            epoch=epoch,
            is_training=self.training,
            encoder_output=encoder_output,
            target=target,
            eeg_points=eeg_points,
            logits=logits,
            match_labels=batch.images if self.counts_all_positives else None,
        )
