"""Changes to the training EEG. Each takes a batch's EEG as (pair, channel, time), and the batch itself."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from simon.alignment.pairs import Pairs

_SMOOTHED_SAMPLES = 5


class Smoothing(nn.Module):
    """Takes a moving average of some channels of each response. They are drawn once for the whole run."""

    def __init__(self, pairs: Pairs, chance: float) -> None:
        super().__init__()
        n_chans = pairs.responses[pairs.rows[:1]].shape[1]
        self.is_smoothed = nn.Buffer(torch.rand(pairs.n_rows, n_chans) < chance)

    def forward(self, eeg: Tensor, batch: Pairs) -> Tensor:
        chosen = self.is_smoothed[batch.rows]  # (pair, channel)
        if not chosen.any():
            return eeg
        smoothed = F.avg_pool1d(
            eeg[chosen], _SMOOTHED_SAMPLES, stride=1, padding=_SMOOTHED_SAMPLES // 2, count_include_pad=False
        )
        return eeg.index_put((chosen,), smoothed)


class Mixing(nn.Module):
    """Moves some responses up to half way towards another of the same image, such as another subject's."""

    def __init__(self, pairs: Pairs, chance: float) -> None:
        super().__init__()
        self.chance = chance
        # The responses to one image lie together in `sorted_rows`: `counts` of them, from `starts`.
        self.sorted_rows = pairs.rows[pairs.images.argsort(stable=True)]
        self.counts = pairs.images.bincount()
        self.starts = self.counts.cumsum(0) - self.counts
        self.position_of_row = self.sorted_rows.new_zeros(pairs.n_rows)
        self.position_of_row[self.sorted_rows] = torch.arange(len(pairs), device=pairs.rows.device)

    def forward(self, eeg: Tensor, batch: Pairs) -> Tensor:
        whether_to_mix, which_partner, how_far = torch.rand(3, len(eeg), device=eeg.device)
        counts = self.counts[batch.images]
        starts = self.starts[batch.images]
        # A step of 1 to count - 1, around the responses to the same image, never ends where it began.
        steps = 1 + (which_partner * (counts - 1)).long()
        partner_positions = starts + (self.position_of_row[batch.rows] - starts + steps) % counts
        chosen = (whether_to_mix < self.chance).nonzero()[:, 0]
        partners = batch.responses[self.sorted_rows[partner_positions[chosen]]].float()
        return eeg.index_put((chosen,), eeg[chosen].lerp(partners, how_far[chosen, None, None] / 2))
