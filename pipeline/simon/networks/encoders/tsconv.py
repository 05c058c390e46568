"""TSConv, and the encoders that are built on it: NICE, NICE-G and ATM-S."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from simon.networks.encoders.channel_attention import ChannelTransformer, GraphAttention
from simon.networks.encoders.head import norm_and_elu, with_head

_N_FILTERS = 40
_N_TAPS = 25
_POOL_SAMPLES = 51
_POOL_STRIDE = 5
_NORM_MOMENTUM = 0.1  # Torch's batch norm updates its running statistics at this rate.


class PooledTimeThenSpace(nn.Module):
    """TSConv's temporal filters, mean pool, batch norm, ELU and spatial filters.

    It maps (batch, n_chans, n_times) to (batch, filter, 1, step).

    The pool commutes with the filters, and the norm's statistics follow from those of their input. So
    one small matrix product replaces three passes over an activation that is forty times the input.
    """

    def __init__(self, n_chans: int) -> None:
        super().__init__()
        self.time = nn.Conv2d(1, _N_FILTERS, (1, _N_TAPS))
        self.norm = nn.BatchNorm2d(_N_FILTERS)
        self.space = nn.Conv2d(_N_FILTERS, _N_FILTERS, (n_chans, 1))

    def forward(self, eeg: Tensor) -> Tensor:
        with torch.autocast(eeg.device.type, enabled=False):
            running_sum = F.pad(eeg.to(self.time.weight.dtype), (1, 0)).cumsum(2)
            pooled = (running_sum[..., _POOL_SAMPLES:] - running_sum[..., :-_POOL_SAMPLES]) / _POOL_SAMPLES
            windows = pooled.unfold(2, _N_TAPS, _POOL_STRIDE).transpose(1, 2).contiguous()
            weight, bias = self._normalised_filters(windows.view(-1, _N_TAPS))
        batch, n_steps, _n_chans, _n_taps = windows.shape
        filtered = F.elu_(F.linear(windows.flatten(0, 2), weight, bias)).view(batch, n_steps, -1)
        space = self.space.weight[..., 0].transpose(1, 2).flatten(1)  # (filter, channel * temporal filter)
        return F.linear(filtered, space, self.space.bias).transpose(1, 2)[:, :, None]

    def _normalised_filters(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        """Return the temporal filters' weights (filter, tap) and biases, with the batch norm folded in.

        In training, the norm's running statistics are also updated from the windows (window, tap).
        """
        taps = self.time.weight.flatten(1)
        offset = self.time.get_parameter("bias")
        running_mean = self.norm.get_buffer("running_mean")
        running_variance = self.norm.get_buffer("running_var")
        if self.training:
            count = len(windows)
            centre = windows.mean(0)
            covariance = windows.T @ windows / count - centre.outer(centre)
            mean = taps @ centre + offset
            variance = (taps @ covariance * taps).sum(1)
            running_mean.lerp_(mean.detach(), _NORM_MOMENTUM)
            running_variance.lerp_(variance.detach() * (count / (count - 1)), _NORM_MOMENTUM)
        else:
            mean = running_mean
            variance = running_variance
        gain = self.norm.weight * (variance + self.norm.eps).rsqrt()
        return taps * gain[:, None], (offset - mean) * gain + self.norm.bias


def _tsconv_layers(n_chans: int) -> dict[str, nn.Module]:
    return {"filters": PooledTimeThenSpace(n_chans), "norm": norm_and_elu(_N_FILTERS, nn.Dropout())}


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
