"""The loss of a batch, with all that only training needs."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from simon.alignment.augmentation import Mixing, Smoothing
from simon.alignment.model import Aligner
from simon.alignment.pairs import Pairs
from simon.alignment.settings import Training

_MMD_SIGMAS = (0.1, 0.2, 0.5, 1.0, 2.0)
_MMD_WEIGHTS = (0.9, 0.5)  # in the first and the last of its epochs


def contrastive_loss(logits: Tensor, images: Tensor | None = None) -> Tensor:
    """The mean cross-entropy of both directions. Row i matches column i, or else all of its own image."""
    if images is None:
        return -(logits.log_softmax(1).diagonal() + logits.log_softmax(0).diagonal()).mean() / 2
    shares = F.normalize((images[:, None] == images).float(), p=1)
    return -((logits.log_softmax(1) + logits.log_softmax(0)) * shares).sum() / (2 * len(logits))


def maximum_mean_discrepancy(x: Tensor, y: Tensor) -> Tensor:
    """The unbiased estimate of its square, under a mean of Gaussian kernels."""

    def kernel(a: Tensor, b: Tensor) -> Tensor:
        squared = (a.square().sum(1)[:, None] + b.square().sum(1) - 2 * a @ b.T).clamp(min=0)
        # The floor keeps denormal numbers, which are a hundred times slower, out of the products.
        return torch.stack([(squared / (-2 * sigma**2)).clamp(min=-50).exp() for sigma in _MMD_SIGMAS]).mean(
            0
        )

    within = kernel(x, x) + kernel(y, y)
    apart = (within.sum() - within.trace()) / max(1, len(x) * (len(x) - 1))
    return (apart - 2 * kernel(x, y).mean()).clamp(min=0)


class UncertaintyPrior(nn.Module):
    """UBP's choice among three views: the first for a pair that matched unusually well, the last if badly."""

    def __init__(self, n_responses: int) -> None:
        super().__init__()
        self.running_match = nn.Buffer(torch.ones(n_responses))
        self.level = nn.Buffer(torch.ones(n_responses, dtype=torch.long))

    def choose(self, rows: Tensor, views: Sequence[Tensor]) -> Tensor:
        return torch.stack(list(views))[self.level[rows], torch.arange(len(rows), device=rows.device)]

    def update(self, rows: Tensor, match: Tensor) -> None:
        self.running_match[rows] = running = self.running_match[rows].lerp(match, 0.3)
        if len(rows) > 1:
            excess, margin = match - running.mean(), 1.96 * running.std()
            self.level[rows] = 1 - (excess > margin).long() + (excess < -margin).long()


class Objective(nn.Module):
    """In evaluation mode it is the plain contrastive loss."""

    def __init__(
        self, model: Aligner, pairs: Pairs, settings: Training, dtype: torch.dtype = torch.float32
    ) -> None:
        super().__init__()
        self.model, self.dtype, self.counts_all_positives = model, dtype, settings.positives > 1
        uncertain = model.settings.combine == "uncertainty"
        self.prior = UncertaintyPrior(int(pairs.rows.max()) + 1) if uncertain else None
        chances = ((Mixing, settings.mixing), (Smoothing, settings.smoothing))
        self.augmentations = nn.ModuleList(kind(pairs, chance) for kind, chance in chances if chance)

    def forward(self, batch: Pairs, epoch: int = 1) -> Tensor:
        model, eeg, views = self.model, batch.eeg(), batch.views()
        prior = self.prior if self.training else None
        for augment in self.augmentations if self.training else ():
            eeg = augment(eeg, batch)
        with torch.autocast(eeg.device.type, self.dtype, enabled=self.dtype != torch.float32):
            vectors = model.eeg_vectors(eeg)
            target = model.image_target([prior.choose(batch.rows, views)] if prior else views)
        eeg_points = model.geometry.eeg_points(vectors)
        logits = model.logits(eeg_points, model.place(target))
        if prior:
            prior.update(batch.rows, logits.detach().diagonal())
        images = batch.images if self.counts_all_positives else None
        loss = contrastive_loss(logits, images)
        if batch.captions is not None:
            caption_logits = model.logits(eeg_points, model.caption_points(batch.captions[batch.images]))
            loss = loss.lerp(contrastive_loss(caption_logits, images), model.settings.caption_weight)
        if self.training and epoch <= (last := model.settings.mmd_epochs):
            weight = _MMD_WEIGHTS[1] + (_MMD_WEIGHTS[0] - _MMD_WEIGHTS[1]) * (last - epoch) / max(1, last - 1)
            loss = loss.lerp(maximum_mean_discrepancy(vectors.float(), target.start.float()), weight)
        return loss
