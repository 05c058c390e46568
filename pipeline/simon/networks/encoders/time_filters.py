"""Filters along time, and the batch norm after them, at less than the cost of running them in turn."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from simon.networks.cpu_layers import rows_in_cache

_NORM_MOMENTUM = 0.1  # Torch's batch norm updates its running statistics at this rate.
_BAND_SAMPLES = 24
_SPECTRUM_MULTIPLE = 8  # A transform is quickest if its length has small factors.
# In a smaller batch, transforming the filters would cost more than it saves.
_FEWEST_FOR_FOURIER = 16


def convolve(eeg: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
    """Return `F.conv1d` of EEG (batch, channel, time) with a kernel (filter, channel, tap).

    On a CPU it is taken as a product of spectra, whose cost does not grow with the number of taps.
    """
    if not eeg.is_cpu or len(eeg) < _FEWEST_FOR_FOURIER:
        return F.conv1d(eeg, kernel, bias)
    n_times = eeg.shape[2]
    length = _SPECTRUM_MULTIPLE * math.ceil(n_times / _SPECTRUM_MULTIPLE)
    rows = rows_in_cache(eeg, growth=4)
    dtype = torch.promote_types(eeg.dtype, torch.float32)  # There is no transform in bfloat16.
    with torch.autocast("cpu", enabled=False):
        # The spectra are (frequency, batch, channel), and the responses (frequency, channel, filter).
        blocks = eeg.to(dtype).split(rows)
        spectra = torch.cat([torch.fft.rfft(block, length).permute(2, 0, 1) for block in blocks], dim=1)
        responses = torch.fft.rfft(kernel.to(dtype), length).permute(2, 1, 0).conj()
        # The complex product is taken as a real one, which is quicker. A channel's real part then meets its
        # response, and its imaginary part meets i times that.
        by_part = torch.stack([responses, 1j * responses], dim=2).flatten(1, 2)
        product = torch.view_as_real(spectra).flatten(2) @ torch.view_as_real(by_part).flatten(2)
        blocks = torch.view_as_complex(product.unflatten(2, (-1, 2))).split(rows, dim=1)
        filtered = [torch.fft.irfft(block.permute(1, 2, 0), length) for block in blocks]
    # In the later samples, the filters have wrapped around the end.
    n_steps = n_times - kernel.shape[2] + 1
    return torch.cat([(block[..., :n_steps] + bias[:, None]).mT for block in filtered]).mT


def with_norm_folded(
    filters: nn.Conv2d, norm: nn.BatchNorm2d, series: Tensor, stride: int = 1
) -> tuple[Tensor, Tensor]:
    """Return the weights (filter, tap) and biases that do the work of temporal filters and then their norm.

    `series` is the filters' input, as (series, time), which they read at every `stride` samples. The filters
    are linear, so the statistics of their output follow from those of their input. In training, the norm's
    running statistics are updated too.
    """
    taps = filters.weight.flatten(1)
    offset = filters.get_parameter("bias")
    running_mean = norm.get_buffer("running_mean")
    running_variance = norm.get_buffer("running_var")
    with torch.autocast(series.device.type, enabled=False):
        if norm.training:
            centre, covariance, count = _window_statistics(series, taps.shape[1], stride)
            mean = taps @ centre + offset
            variance = (taps @ covariance * taps).sum(1)
            running_mean.lerp_(mean.detach(), _NORM_MOMENTUM)
            running_variance.lerp_(variance.detach() * (count / (count - 1)), _NORM_MOMENTUM)
        else:
            mean = running_mean
            variance = running_variance
    gain = norm.weight * (variance + norm.eps).rsqrt()
    return taps * gain[:, None], (offset - mean) * gain + norm.bias


def _window_statistics(series: Tensor, n_taps: int, stride: int) -> tuple[Tensor, Tensor, int]:
    """Return the mean (tap,), the covariance (tap, tap) and the number of the windows that a filter reads."""
    n_series, n_times = series.shape
    samples = torch.arange(n_times, device=series.device).unfold(0, n_taps, stride)  # (step, tap)
    count = n_series * len(samples)
    centre = series.sum(0).unfold(0, n_taps, stride).sum(0) / count

    products = _NearbyProducts.apply(series, n_taps)
    with_any_sample = products.unfold(0, n_taps, stride)  # (step, time, tap)
    within_window = with_any_sample.gather(1, samples[:, :, None].expand(-1, -1, n_taps))
    return centre, within_window.sum(0) / count - centre.outer(centre), count


class _NearbyProducts(torch.autograd.Function):
    """`series.T @ series`, of which only the products of samples less than `reach` apart may be read."""

    @staticmethod
    def forward(context: Any, series: Tensor, reach: int) -> Tensor:
        context.save_for_backward(series)
        n_times = series.shape[1]
        band = _BAND_SAMPLES if series.is_cpu else n_times
        products = series.new_zeros(n_times, n_times)
        for start in range(0, n_times, band):
            samples = slice(start, start + band)
            nearby = slice(start, start + band + reach - 1)
            products[samples, nearby] = series[:, samples].T @ series[:, nearby]
        return products.triu() + products.triu(1).T

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (series,) = context.saved_tensors
        return series @ (gradient + gradient.T), None
