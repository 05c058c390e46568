"""The classic convolutional encoders: ShallowNet, DeepNet and EEGNet."""

from collections import OrderedDict
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from simon.networks.cpu_layers import ELU, Dropout
from simon.networks.encoders.head import norm_and_elu, with_head
from simon.networks.encoders.time_filters import convolve, with_norm_folded


class TimeThenSpace(nn.Module):
    """Temporal filters and then spatial ones, run as the single convolution that they amount to.

    It maps (batch, n_chans, n_times) to (batch, n_filters, 1, n_times - n_taps + 1).
    """

    def __init__(self, n_chans: int, n_filters: int, n_taps: int) -> None:
        super().__init__()
        self.time = nn.Conv2d(1, n_filters, (1, n_taps))
        self.space = nn.Conv2d(n_filters, n_filters, (n_chans, 1))

    def forward(self, eeg: Tensor) -> Tensor:
        return _filter_at_once(eeg, self.time.weight.flatten(1), self.time.get_parameter("bias"), self.space)


class TimeFilters(nn.Conv2d):
    """A convolution of (batch, filter, 1, step) along its steps."""

    def forward(self, features: Tensor) -> Tensor:
        return convolve(features[:, :, 0], self.weight[:, :, 0], self.get_parameter("bias"))[:, :, None]


class EEGNet(nn.Sequential):
    """Runs EEGNet's temporal filters, their batch norm and its spatial filters as one convolution."""

    def forward(self, eeg: Tensor) -> Tensor:
        layers: list[Any] = list(self)
        (_, time, norm), space, *later_layers = layers
        taps, bias = with_norm_folded(time, norm, eeg.flatten(0, 1))
        features = _filter_at_once(eeg, taps, bias, space)
        for layer in later_layers:
            features = layer(features)
        return features


def _filter_at_once(eeg: Tensor, taps: Tensor, time_bias: Tensor, space: nn.Conv2d) -> Tensor:
    """Apply temporal filters (filter, tap) and then spatial ones, and return (batch, filter, 1, step)."""
    weights = space.weight[..., 0]  # (output filter, temporal filter, channel)
    kernel = torch.einsum("ofc,ft->oct", weights, taps)
    bias = F.linear(time_bias, weights.sum(2), space.bias)
    # The later layers are quickest with each step's filters side by side in memory.
    return convolve(eeg, kernel, bias)[:, :, None].contiguous(memory_format=torch.channels_last)


def shallownet(n_chans: int, n_times: int, width: int) -> nn.Module:
    layers = {
        "filters": TimeThenSpace(n_chans, n_filters=40, n_taps=25),
        "pool": norm_and_elu(40, nn.AvgPool2d((1, 51), stride=(1, 5)), Dropout()),
    }
    return with_head(layers, n_chans, n_times, width)


def deepnet(n_chans: int, n_times: int, width: int) -> nn.Module:
    def pool(n_filters: int) -> nn.Module:
        # The ELU keeps the order of its values, so pooling first halves its work and changes nothing.
        return nn.Sequential(nn.BatchNorm2d(n_filters), nn.MaxPool2d((1, 2)), ELU(), Dropout())

    layers = {
        "filters1": TimeThenSpace(n_chans, n_filters=25, n_taps=10),
        "pool1": pool(25),
        "filters2": nn.Conv2d(25, 50, (1, 10)),
        "pool2": pool(50),
        "filters3": TimeFilters(50, 100, (1, 10)),
        "pool3": pool(100),
        "filters4": TimeFilters(100, 200, (1, 10)),
        "pool4": pool(200),
    }
    return with_head(layers, n_chans, n_times, width)


def eegnet(n_chans: int, n_times: int, width: int) -> nn.Module:
    layers = {
        "time": nn.Sequential(nn.Unflatten(1, (1, n_chans)), nn.Conv2d(1, 8, (1, 64)), nn.BatchNorm2d(8)),
        "space": nn.Conv2d(8, 16, (n_chans, 1)),
        "pool": norm_and_elu(16, nn.AvgPool2d((1, 2)), Dropout()),
        "mix": nn.Conv2d(16, 16, (1, 16)),
        "norm": norm_and_elu(16, nn.Dropout2d()),
    }
    return EEGNet(OrderedDict(with_head(layers, n_chans, n_times, width).named_children()))
