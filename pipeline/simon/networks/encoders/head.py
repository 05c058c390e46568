"""The layers that several encoders share."""

from collections import OrderedDict

import torch
from torch import Tensor, nn

from simon.networks.cpu_layers import ELU, Dropout


class Head(nn.Module):
    """A projection, one residual layer and a layer norm, from (batch, ...) to (batch, width)."""

    def __init__(self, n_inputs: int, width: int, dropout: float, residual_gain: float = 1.0) -> None:
        super().__init__()
        self.project = nn.Linear(n_inputs, width)
        self.residual = nn.Sequential(nn.GELU(), nn.Linear(width, width), Dropout(dropout))
        self.norm = nn.LayerNorm(width)
        self.residual_gain = residual_gain

    def forward(self, features: Tensor) -> Tensor:
        projected = self.project(features.flatten(1))
        summed = projected.add(self.residual(projected), alpha=self.residual_gain)
        output: Tensor = self.norm(summed.float())
        return output


def with_head(layers: dict[str, nn.Module], n_chans: int, n_times: int, width: int) -> nn.Module:
    """Return the named layers in order, followed by a head that fits the size of their output."""
    encoder = nn.Sequential(OrderedDict(layers))
    with torch.no_grad():
        n_features = encoder.eval()(torch.zeros(1, n_chans, n_times)).numel()
    encoder.add_module("head", Head(n_features, width, dropout=0.5))
    return encoder.train()


def norm_and_elu(n_filters: int, *later_layers: nn.Module) -> nn.Module:
    """Return a batch norm and an ELU, followed by any later layers."""
    return nn.Sequential(nn.BatchNorm2d(n_filters), ELU(), *later_layers)
