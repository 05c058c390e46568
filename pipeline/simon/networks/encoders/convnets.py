"""The classic convolutional encoders: ShallowNet, DeepNet and EEGNet."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from simon.networks.encoders.head import norm_and_elu, with_head


class TimeThenSpace(nn.Module):
    """Temporal filters and then spatial ones, run as the single convolution that they amount to.

    It maps (batch, n_chans, n_times) to (batch, n_filters, 1, n_times - n_taps + 1).
    """

    def __init__(self, n_chans: int, n_filters: int, n_taps: int) -> None:
        super().__init__()
        self.time = nn.Conv2d(1, n_filters, (1, n_taps))
        self.space = nn.Conv2d(n_filters, n_filters, (n_chans, 1))

    def forward(self, eeg: Tensor) -> Tensor:
        space = self.space.weight[..., 0]  # (output filter, temporal filter, channel)
        kernel = torch.einsum("ofc,ft->oct", space, self.time.weight.flatten(1))
        bias = F.linear(self.time.get_parameter("bias"), space.sum(2), self.space.bias)
        return F.conv1d(eeg, kernel, bias)[:, :, None]


def shallownet(n_chans: int, n_times: int, width: int) -> nn.Module:
    layers = {
        "filters": TimeThenSpace(n_chans, n_filters=40, n_taps=25),
        "pool": norm_and_elu(40, nn.AvgPool2d((1, 51), stride=(1, 5)), nn.Dropout()),
    }
    return with_head(layers, n_chans, n_times, width)


def deepnet(n_chans: int, n_times: int, width: int) -> nn.Module:
    def pool(n_filters: int) -> nn.Module:
        return norm_and_elu(n_filters, nn.MaxPool2d((1, 2)), nn.Dropout())

    layers = {
        "filters1": TimeThenSpace(n_chans, n_filters=25, n_taps=10),
        "pool1": pool(25),
        "filters2": nn.Conv2d(25, 50, (1, 10)),
        "pool2": pool(50),
        "filters3": nn.Conv2d(50, 100, (1, 10)),
        "pool3": pool(100),
        "filters4": nn.Conv2d(100, 200, (1, 10)),
        "pool4": pool(200),
    }
    return with_head(layers, n_chans, n_times, width)


def eegnet(n_chans: int, n_times: int, width: int) -> nn.Module:
    layers = {
        "time": nn.Sequential(nn.Unflatten(1, (1, n_chans)), nn.Conv2d(1, 8, (1, 64)), nn.BatchNorm2d(8)),
        "space": nn.Conv2d(8, 16, (n_chans, 1)),
        "pool": norm_and_elu(16, nn.AvgPool2d((1, 2)), nn.Dropout()),
        "mix": nn.Conv2d(16, 16, (1, 16)),
        "norm": norm_and_elu(16, nn.Dropout2d()),
    }
    return with_head(layers, n_chans, n_times, width)
