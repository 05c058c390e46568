"""The loss of a batch, with all that only training needs."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from simon.alignment.model import Aligner
from simon.alignment.pairs import Pairs

_SMOOTHED_SAMPLES = 5


def contrastive_loss(logits: Tensor) -> Tensor:
    """The mean cross-entropy of both directions, where row i matches column i."""
    return -(logits.log_softmax(1).diagonal() + logits.log_softmax(0).diagonal()).mean() / 2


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
    """`smoothing` is the chance that a channel of a training response is smoothed, drawn once for the run."""

    def __init__(
        self, model: Aligner, pairs: Pairs, dtype: torch.dtype = torch.float32, smoothing: float = 0.0
    ) -> None:
        super().__init__()
        self.model, self.dtype, self.smoothing = model, dtype, smoothing
        n_responses = int(pairs.rows.max()) + 1
        self.prior = UncertaintyPrior(n_responses) if model.settings.combine == "uncertainty" else None
        if smoothing:
            n_chans = pairs.responses[pairs.rows[:1]].shape[1]
            self.is_smoothed = nn.Buffer(torch.rand(n_responses, n_chans, 1) < smoothing)

    def forward(self, batch: Pairs) -> Tensor:
        model, eeg, views = self.model, batch.eeg(), batch.views()
        prior = self.prior if self.training else None
        if self.smoothing and self.training:
            smoothed = F.avg_pool1d(
                eeg, _SMOOTHED_SAMPLES, 1, _SMOOTHED_SAMPLES // 2, count_include_pad=False
            )
            eeg = torch.where(self.is_smoothed[batch.rows], smoothed, eeg)
        with torch.autocast(eeg.device.type, self.dtype, enabled=self.dtype != torch.float32):
            eeg_points = model.eeg_points(eeg)
            image_points = model.image_points([prior.choose(batch.rows, views)] if prior else views)
        logits = model.logits(eeg_points, image_points)
        if prior:
            prior.update(batch.rows, logits.detach().diagonal())
        loss = contrastive_loss(logits)
        if batch.captions is not None:
            caption_logits = model.logits(eeg_points, model.caption_points(batch.captions[batch.images]))
            loss = loss.lerp(contrastive_loss(caption_logits), model.settings.caption_weight)
        return loss
