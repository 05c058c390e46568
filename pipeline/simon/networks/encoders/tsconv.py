"""TSConv, and the encoders that are built on it: NICE, NICE-G and ATM-S."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from simon.networks.cpu_layers import Dropout, elu, rows_in_cache
from simon.networks.encoders.channel_attention import ChannelTransformer, GraphAttention
from simon.networks.encoders.head import norm_and_elu, with_head
from simon.networks.encoders.time_filters import with_norm_folded

_N_FILTERS = 40
_N_TAPS = 25
_POOL_SAMPLES = 51
_POOL_STRIDE = 5


class PooledTimeThenSpace(nn.Module):
    """TSConv's temporal filters, mean pool, batch norm, ELU and spatial filters.

    It maps (batch, n_chans, n_times) to (batch, filter, 1, step).

    The pool commutes with the filters, and the norm's statistics follow from those of their input. So
    one small matrix product replaces three passes over an activation that is forty times the input.
    What is left of that activation is made for a few responses at a time, so that it stays in the cache.
    """

    def __init__(self, n_chans: int) -> None:
        super().__init__()
        self.time = nn.Conv2d(1, _N_FILTERS, (1, _N_TAPS))
        self.norm = nn.BatchNorm2d(_N_FILTERS)
        self.space = nn.Conv2d(_N_FILTERS, _N_FILTERS, (n_chans, 1))

    def forward(self, eeg: Tensor) -> Tensor:
        eeg = eeg.to(self.time.weight.dtype)
        pooled = torch.cat([_moving_mean(block) for block in eeg.split(rows_in_cache(eeg, growth=4))])
        taps, bias = with_norm_folded(self.time, self.norm, pooled.flatten(0, 1), _POOL_STRIDE)
        space = self.space.weight[..., 0].transpose(1, 2).flatten(1)  # (filter, channel * temporal filter)
        space_bias = self.space.get_parameter("bias")

        def filter_block(block: Tensor) -> Tensor:
            # This is a view, as (step, response * channel, tap), which the product reads without a copy.
            windows = block.flatten(0, 1).unfold(1, _N_TAPS, _POOL_STRIDE).transpose(0, 1)
            n_steps, n_series, _ = windows.shape
            # The bias is expanded here, since its gradient is then summed along one axis at a time.
            filtered = elu(torch.baddbmm(bias.expand(n_series, -1), windows, taps.T.expand(n_steps, -1, -1)))
            # A CPU's threads share a product this narrow badly, so each gets a product of its own.
            n_shares = math.gcd(n_steps * len(block), torch.get_num_threads()) if block.is_cpu else 1
            shares = filtered.view(n_shares, -1, space.shape[1])
            mixed = torch.baddbmm(space_bias, shares, space.T.expand(n_shares, -1, -1))
            return mixed.view(n_steps, len(block), _N_FILTERS).permute(1, 2, 0)

        blocks = pooled.split(rows_in_cache(pooled, growth=_N_FILTERS // _POOL_STRIDE))
        return torch.cat([filter_block(block) for block in blocks])[:, :, None]


def _moving_mean(eeg: Tensor) -> Tensor:
    running_sum = F.pad(eeg, (1, 0)).cumsum(2)
    return (running_sum[..., _POOL_SAMPLES:] - running_sum[..., :-_POOL_SAMPLES]) / _POOL_SAMPLES


def _tsconv_layers(n_chans: int) -> dict[str, nn.Module]:
    return {"filters": PooledTimeThenSpace(n_chans), "norm": norm_and_elu(_N_FILTERS, Dropout())}


def tsconv(n_chans: int, n_times: int, width: int) -> nn.Module:
    return with_head(_tsconv_layers(n_chans), n_chans, n_times, width)


def tsconv_1x1(n_chans: int, n_times: int, width: int, attention: nn.Module | None = None) -> nn.Module:
    """Return TSConv with a 1 x 1 convolution before its head, and any attention among channels in front."""
    layers: dict[str, nn.Module] = {}
    if attention is not None:
        layers["attention"] = attention
    layers |= _tsconv_layers(n_chans)
    layers["mix"] = nn.Conv2d(_N_FILTERS, _N_FILTERS, 1)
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
