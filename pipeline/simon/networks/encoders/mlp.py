"""The encoders that are made of fully connected layers."""

import torch
from torch import Tensor, nn

from simon.networks.cpu_layers import ELU, Dropout
from simon.networks.encoders.head import Head


def eegproject(n_chans: int, n_times: int, width: int, residual_gain: float = 1.0) -> nn.Module:
    """Return EEGProject, which is a head on the flattened EEG."""
    return Head(n_chans * n_times, width, dropout=0.3, residual_gain=residual_gain)


class NonNegativeFilters(nn.Module):
    """Weighted sums of the channels, from (batch, n_chans, n_times) to (batch, n_filters, n_times)."""

    def __init__(self, n_chans: int, n_filters: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.rand(n_filters, n_chans) * n_chans**-0.5)

    def forward(self, eeg: Tensor) -> Tensor:
        # Torch would run `weight @ eeg` as one product of a transposed copy of the whole batch.
        return self.weight.abs().expand(len(eeg), -1, -1).bmm(eeg)


def spatial_mlp(n_chans: int, n_times: int, width: int) -> nn.Module:
    """Return spatial filters, then a perceptron along time that they all share, then a projection."""
    n_filters = 25
    hidden = 200
    # These are made before the filters, since the order decides which initial weights a seed gives.
    along_time = (
        nn.Linear(n_times, hidden),
        ELU(),
        Dropout(0.25),
        nn.Linear(hidden, hidden),
        ELU(),
        Dropout(0.65),
    )
    filters = (NonNegativeFilters(n_chans, n_filters), nn.BatchNorm1d(n_filters))
    return nn.Sequential(*filters, *along_time, nn.Flatten(), nn.Linear(n_filters * hidden, width))
