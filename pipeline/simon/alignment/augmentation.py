"""Changes to the training EEG. Each takes a batch's (pair, channel, time), and the batch."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from simon.alignment.pairs import Pairs

_SMOOTHED_SAMPLES = 5


class Smoothing(nn.Module):
    """A moving average of some channels of each response, which are drawn once for the run."""

    def __init__(self, pairs: Pairs, chance: float) -> None:
        super().__init__()
        n_chans = pairs.responses[pairs.rows[:1]].shape[1]
        self.is_smoothed = nn.Buffer(torch.rand(int(pairs.rows.max()) + 1, n_chans) < chance)

    def forward(self, eeg: Tensor, batch: Pairs) -> Tensor:
        if not (chosen := self.is_smoothed[batch.rows]).any():
            return eeg
        smoothed = F.avg_pool1d(
            eeg[chosen], _SMOOTHED_SAMPLES, 1, _SMOOTHED_SAMPLES // 2, count_include_pad=False
        )
        return eeg.index_put((chosen,), smoothed)


class Mixing(nn.Module):
    """Moves some responses up to half way to another one to the same image, such as another subject's."""

    def __init__(self, pairs: Pairs, chance: float) -> None:
        super().__init__()
        self.chance = chance
        self.rows = pairs.rows[pairs.images.argsort(stable=True)]
        self.counts = pairs.images.bincount()
        self.starts = self.counts.cumsum(0) - self.counts
        self.places = self.rows.new_zeros(int(self.rows.max()) + 1)
        self.places[self.rows] = torch.arange(len(self.rows), device=self.rows.device)

    def forward(self, eeg: Tensor, batch: Pairs) -> Tensor:
        draw, step, share = torch.rand(3, len(eeg), device=eeg.device)
        counts, starts = self.counts[batch.images], self.starts[batch.images]
        others = starts + (self.places[batch.rows] - starts + 1 + (step * (counts - 1)).long()) % counts
        chosen = (draw < self.chance).nonzero()[:, 0]
        partners = batch.responses[self.rows[others[chosen]]].float()
        return eeg.index_put((chosen,), eeg[chosen].lerp(partners, share[chosen, None, None] / 2))
