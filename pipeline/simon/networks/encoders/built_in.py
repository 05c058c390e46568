"""The EEG encoders. Each maps (batch, n_chans, n_times) to (batch, width)."""

from collections import OrderedDict
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from simon.networks.encoders.channel_attention import ChannelTransformer, GraphAttention

_MOMENTUM = 0.1  # of batch norm's running statistics, as in torch
_SAMPLES_A_BIN = 5
_MOST_BINNED_FEATURES = 4096  # a ridge regression's time grows with the cube of this


class Head(nn.Module):
    """A projection, one residual layer and a layer norm."""

    def __init__(self, n_inputs: int, width: int, dropout: float, residual_gain: float = 1.0) -> None:
        super().__init__()
        self.project = nn.Linear(n_inputs, width)
        self.residual = nn.Sequential(nn.GELU(), nn.Linear(width, width), nn.Dropout(dropout))
        self.norm = nn.LayerNorm(width)
        self.residual_gain = residual_gain

    def forward(self, features: Tensor) -> Tensor:
        projected = self.project(features.flatten(1))
        output: Tensor = self.norm(projected.add(self.residual(projected), alpha=self.residual_gain).float())
        return output


class TimeThenSpace(nn.Module):
    """Temporal filters and then spatial ones, run as the single convolution that they amount to."""

    def __init__(self, n_chans: int, n_filters: int, n_taps: int) -> None:
        super().__init__()
        self.time = nn.Conv2d(1, n_filters, (1, n_taps))
        self.space = nn.Conv2d(n_filters, n_filters, (n_chans, 1))

    def forward(self, eeg: Tensor) -> Tensor:
        space = self.space.weight[..., 0]
        kernel = torch.einsum("ofc,ft->oct", space, self.time.weight.flatten(1))
        bias = F.linear(self.time.get_parameter("bias"), space.sum(2), self.space.bias)
        return F.conv1d(eeg, kernel, bias)[:, :, None]


class PooledTimeThenSpace(nn.Module):
    """TSConv's temporal filters, mean pool, batch norm, ELU and spatial filters.

    The pool commutes with the filters, and the norm's statistics follow from those of their input. So
    one small matrix product replaces three passes over an activation that is forty times the input.
    """

    def __init__(self, n_chans: int, n_filters: int = 40, n_taps: int = 25, pool: int = 51, stride: int = 5):
        super().__init__()
        self.time = nn.Conv2d(1, n_filters, (1, n_taps))
        self.norm = nn.BatchNorm2d(n_filters)
        self.space = nn.Conv2d(n_filters, n_filters, (n_chans, 1))
        self.n_taps, self.pool, self.stride = n_taps, pool, stride

    def forward(self, eeg: Tensor) -> Tensor:
        with torch.autocast(eeg.device.type, enabled=False):
            running = F.pad(eeg.to(self.time.weight.dtype), (1, 0)).cumsum(2)
            pooled = (running[..., self.pool :] - running[..., : -self.pool]) / self.pool
            windows = pooled.unfold(2, self.n_taps, self.stride).transpose(1, 2).contiguous()
            weight, bias = self._normalised_filters(windows.view(-1, self.n_taps))
        filtered = F.elu_(F.linear(windows.flatten(0, 2), weight, bias)).view(*windows.shape[:2], -1)
        space = self.space.weight[..., 0].transpose(1, 2).flatten(1)
        return F.linear(filtered, space, self.space.bias).transpose(1, 2)[:, :, None]

    def _normalised_filters(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        taps, norm = self.time.weight.flatten(1), self.norm
        mean, variance = norm.get_buffer("running_mean"), norm.get_buffer("running_var")
        offset = self.time.get_parameter("bias")
        if self.training:
            count, centre = len(windows), windows.mean(0)
            covariance = windows.T @ windows / count - centre.outer(centre)
            batch_mean, batch_variance = taps @ centre + offset, (taps @ covariance * taps).sum(1)
            mean.lerp_(batch_mean.detach(), _MOMENTUM)
            variance.lerp_(batch_variance.detach() * (count / (count - 1)), _MOMENTUM)
            mean, variance = batch_mean, batch_variance
        gain = norm.weight * (variance + norm.eps).rsqrt()
        return taps * gain[:, None], (offset - mean) * gain + norm.bias


def _with_head(n_chans: int, n_times: int, width: int, **layers: nn.Module) -> nn.Module:
    encoder = nn.Sequential(OrderedDict(layers))
    with torch.no_grad():
        n_features = encoder.eval()(torch.zeros(1, n_chans, n_times)).numel()
    encoder.add_module("head", Head(n_features, width, dropout=0.5))
    return encoder.train()


def _norm_elu(n_filters: int, *then: nn.Module) -> nn.Module:
    return nn.Sequential(nn.BatchNorm2d(n_filters), nn.ELU(), *then)


def eegproject(n_chans: int, n_times: int, width: int, residual_gain: float = 1.0) -> nn.Module:
    return Head(n_chans * n_times, width, dropout=0.3, residual_gain=residual_gain)


def tsconv(n_chans: int, n_times: int, width: int) -> nn.Module:
    return _with_head(
        n_chans, n_times, width, filters=PooledTimeThenSpace(n_chans), norm=_norm_elu(40, nn.Dropout())
    )


def tsconv_1x1(n_chans: int, n_times: int, width: int, **in_front: nn.Module) -> nn.Module:
    filters, norm = PooledTimeThenSpace(n_chans), _norm_elu(40, nn.Dropout())
    return _with_head(
        n_chans, n_times, width, **in_front, filters=filters, norm=norm, mix=nn.Conv2d(40, 40, 1)
    )


def nice(n_chans: int, n_times: int, width: int, **in_front: nn.Module) -> nn.Module:
    encoder = tsconv_1x1(n_chans, n_times, width, **in_front)
    for layer in encoder.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear | nn.BatchNorm2d):
            nn.init.normal_(layer.weight, float(isinstance(layer, nn.BatchNorm2d)), 0.02)
    return encoder


def nice_g(n_chans: int, n_times: int, width: int) -> nn.Module:
    return nice(n_chans, n_times, width, attention=GraphAttention(n_times))


def atm_s(n_chans: int, n_times: int, width: int) -> nn.Module:
    return tsconv_1x1(n_chans, n_times, width, attention=ChannelTransformer(n_chans, n_times))


def shallownet(n_chans: int, n_times: int, width: int) -> nn.Module:
    pool = _norm_elu(40, nn.AvgPool2d((1, 51), (1, 5)), nn.Dropout())
    return _with_head(n_chans, n_times, width, filters=TimeThenSpace(n_chans, 40, 25), pool=pool)


def deepnet(n_chans: int, n_times: int, width: int) -> nn.Module:
    layers: dict[str, nn.Module] = {}
    for level, n_filters in enumerate((25, 50, 100, 200), 1):
        layers[f"filters{level}"] = (
            nn.Conv2d(n_filters // 2, n_filters, (1, 10)) if layers else TimeThenSpace(n_chans, n_filters, 10)
        )
        layers[f"pool{level}"] = _norm_elu(n_filters, nn.MaxPool2d((1, 2)), nn.Dropout())
    return _with_head(n_chans, n_times, width, **layers)


def eegnet(n_chans: int, n_times: int, width: int) -> nn.Module:
    return _with_head(
        n_chans,
        n_times,
        width,
        time=nn.Sequential(nn.Unflatten(1, (1, n_chans)), nn.Conv2d(1, 8, (1, 64)), nn.BatchNorm2d(8)),
        space=nn.Conv2d(8, 16, (n_chans, 1)),
        pool=_norm_elu(16, nn.AvgPool2d((1, 2)), nn.Dropout()),
        mix=nn.Conv2d(16, 16, (1, 16)),
        norm=_norm_elu(16, nn.Dropout2d()),
    )


class NonNegativeFilters(nn.Module):
    def __init__(self, n_chans: int, n_filters: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.rand(n_filters, n_chans) * n_chans**-0.5)

    def forward(self, eeg: Tensor) -> Tensor:
        # Torch would run `weight @ eeg` as one product of a transposed copy of the whole batch.
        return self.weight.abs().expand(len(eeg), -1, -1).bmm(eeg)


def spatial_mlp(n_chans: int, n_times: int, width: int) -> nn.Module:
    along_time = (
        nn.Linear(n_times, 200),
        nn.ELU(),
        nn.Dropout(0.25),
        nn.Linear(200, 200),
        nn.ELU(),
        nn.Dropout(0.65),
    )
    filters = (NonNegativeFilters(n_chans, 25), nn.BatchNorm1d(25))
    return nn.Sequential(*filters, *along_time, nn.Flatten(), nn.Linear(25 * 200, width))


class BinnedLinear(nn.Module):
    """A linear map of each channel's means over bins of 20 ms. Very many channels get longer bins."""

    def __init__(self, n_chans: int, n_times: int, width: int) -> None:
        super().__init__()
        self.n_bins = max(1, min(n_times // _SAMPLES_A_BIN, _MOST_BINNED_FEATURES // n_chans))
        self.linear = nn.Linear(n_chans * self.n_bins, width)

    def features(self, eeg: Tensor) -> Tensor:
        return F.adaptive_avg_pool1d(eeg, self.n_bins).flatten(1)

    def forward(self, eeg: Tensor) -> Tensor:
        output: Tensor = self.linear(self.features(eeg))
        return output


ENCODERS: dict[str, Callable[..., nn.Module]] = {
    "eegproject": eegproject,
    "gated-eegproject": eegproject,
    "tsconv": tsconv,
    "shallownet": shallownet,
    "deepnet": deepnet,
    "eegnet": eegnet,
    "tsconv-1x1": tsconv_1x1,
    "nice": nice,
    "nice-g": nice_g,
    "atm-s": atm_s,
    "spatial-mlp": spatial_mlp,
    "ridge": BinnedLinear,
}
