"""The linear baseline's encoder, whose weights a ridge regression sets."""

import torch.nn.functional as F
from torch import Tensor, nn

_SAMPLES_PER_BIN = 5
_MOST_FEATURES = 4096  # A ridge regression's time grows with the cube of this.


class BinnedLinear(nn.Module):
    """A linear map of each channel's means over bins of 20 ms. Very many channels get longer bins."""

    def __init__(self, n_chans: int, n_times: int, width: int) -> None:
        super().__init__()
        self.n_bins = max(1, min(n_times // _SAMPLES_PER_BIN, _MOST_FEATURES // n_chans))
        self.linear = nn.Linear(n_chans * self.n_bins, width)

    def features(self, eeg: Tensor) -> Tensor:
        """Return the bins' means (batch, n_chans * n_bins) of EEG (batch, n_chans, n_times)."""
        return F.adaptive_avg_pool1d(eeg, self.n_bins).flatten(1)

    def forward(self, eeg: Tensor) -> Tensor:
        output: Tensor = self.linear(self.features(eeg))
        return output
