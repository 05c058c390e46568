"""TSConv, and the encoders that are built on it: NICE, NICE-G and ATM-S."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from simon.networks.cpu_layers import Dropout, rows_in_cache, suits_kernels
from simon.networks.encoders.channel_attention import ChannelTransformer, GraphAttention
from simon.networks.encoders.head import norm_and_elu, with_head
from simon.networks.encoders.time_filters import with_norm_folded

N_FILTERS = 40
N_TAPS = 25
_POOL_SAMPLES = 51
POOL_STRIDE = 5


class PooledTimeThenSpace(nn.Module):
    """TSConv's temporal filters, mean pool, batch norm, ELU and spatial filters.

    It maps (batch, n_chans, n_times) to (batch, filter, 1, step).

    The pool commutes with the filters, and the norm's statistics follow from those of their input. So
    one small matrix product replaces three passes over an activation that is forty times the input.
    """

    def __init__(self, n_chans: int) -> None:
        super().__init__()
        self.time = nn.Conv2d(1, N_FILTERS, (1, N_TAPS))
        self.norm = nn.BatchNorm2d(N_FILTERS)
        self.space = nn.Conv2d(N_FILTERS, N_FILTERS, (n_chans, 1))

    def forward(self, eeg: Tensor) -> Tensor:
        eeg = eeg.to(self.time.weight.dtype)
        pooled = torch.cat([_moving_mean(block) for block in eeg.split(rows_in_cache(eeg, growth=4))])
        taps, bias = with_norm_folded(self.time, self.norm, pooled.flatten(0, 1), POOL_STRIDE)
        space = self.space.weight[..., 0]  # (spatial filter, temporal filter, channel)
        if suits_kernels(pooled, growth=N_FILTERS // POOL_STRIDE) and pooled.dtype == torch.float32:
            from simon.networks.encoders.tsconv_kernels import FilterAndMix

            mixed: Tensor = FilterAndMix.apply(pooled, taps, bias, space) + self.space.bias
        else:
            windows = pooled.unfold(2, N_TAPS, POOL_STRIDE).transpose(1, 2)  # (batch, step, channel, tap)
            filtered = F.elu_(F.linear(windows.flatten(0, 2), taps, bias)).view(*windows.shape[:2], -1)
            mixed = F.linear(filtered, space.transpose(1, 2).flatten(1), self.space.bias)
        return mixed.transpose(1, 2)[:, :, None]


def _moving_mean(eeg: Tensor) -> Tensor:
    running_sum = F.pad(eeg, (1, 0)).cumsum(2)
    return (running_sum[..., _POOL_SAMPLES:] - running_sum[..., :-_POOL_SAMPLES]) / _POOL_SAMPLES


def _tsconv_layers(n_chans: int) -> dict[str, nn.Module]:
    return {"filters": PooledTimeThenSpace(n_chans), "norm": norm_and_elu(N_FILTERS, Dropout())}


def tsconv(n_chans: int, n_times: int, width: int) -> nn.Module:
    return with_head(_tsconv_layers(n_chans), n_chans, n_times, width)


def tsconv_1x1(n_chans: int, n_times: int, width: int, attention: nn.Module | None = None) -> nn.Module:
    """Return TSConv with a 1 x 1 convolution before its head, and any attention among channels in front."""
    layers: dict[str, nn.Module] = {}
    if attention is not None:
        layers["attention"] = attention
    layers |= _tsconv_layers(n_chans)
    layers["mix"] = nn.Conv2d(N_FILTERS, N_FILTERS, 1)
    return with_head(layers, n_chans, n_times, width)


def nice(n_chans: int, n_times: int, width: int, attention: nn.Module | None = None) -> nn.Module:
    """Return `tsconv_1x1` with the initial weights that NICE's authors draw."""
    encoder = tsconv_1x1(n_chans, n_times, width, attention)
    for layer in encoder.modules():
        if isinstance(layer, nn.BatchNorm2d):
            nn.init.normal_(layer.weight, mean=1.0, std=0.02)
        elif isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.normal_(layer.weight, mean=0.0, std=0.02)
    return encoder


def nice_g(n_chans: int, n_times: int, width: int) -> nn.Module:
    return nice(n_chans, n_times, width, attention=GraphAttention(n_times))


def atm_s(n_chans: int, n_times: int, width: int) -> nn.Module:
    return tsconv_1x1(n_chans, n_times, width, attention=ChannelTransformer(n_chans, n_times))
