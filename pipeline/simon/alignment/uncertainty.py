"""The uncertainty-aware blur prior (UBP), which chooses a view for each training pair."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

_UPDATE_RATE = 0.3
_UNUSUAL_DEVIATIONS = 1.96  # A normal distribution has 95% of its mass within this many.


class UncertaintyPrior(nn.Module):
    """Chooses among three views: the first for a pair that matched unusually well, the last if badly.

    Every other pair gets the middle view. `rows` is always the batch's `Pairs.rows`.
    """

    def __init__(self, n_responses: int) -> None:
        super().__init__()
        self.running_match = nn.Buffer(torch.ones(n_responses))
        # This is the number of the view, 0, 1 or 2, that each response gets next.
        self.level = nn.Buffer(torch.ones(n_responses, dtype=torch.long))

    def choose(self, rows: Tensor, views: Sequence[Tensor]) -> Tensor:
        """Return each pair's chosen embedding (batch, width), from three views of that shape."""
        return torch.stack(list(views))[self.level[rows], torch.arange(len(rows), device=rows.device)]

    def update(self, rows: Tensor, match: Tensor) -> None:
        """Choose each pair's next view from `match`, the (batch,) logit of each response with its image."""
        running = self.running_match[rows].lerp(match, _UPDATE_RATE)
        self.running_match[rows] = running
        if len(rows) > 1:
            excess = match - running.mean()
            margin = _UNUSUAL_DEVIATIONS * running.std()
            self.level[rows] = 1 - (excess > margin).long() + (excess < -margin).long()
