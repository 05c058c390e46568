"""TSConv's temporal filters, ELU and spatial filters as one layer, for training on a CPU.

One channel of one response has a tile of (step, filter) activations, which fits the first-level cache. Each
tile is made, used and dropped, and the backward pass makes it again. Every product has a column for each of
the 40 filters, a shape at which BLAS reaches only about three quarters of its usual rate.
"""

import math
from typing import Any

import numba
import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor
from torch.autograd.function import once_differentiable

from simon.networks.encoders.tsconv import N_FILTERS, N_TAPS, POOL_STRIDE
from simon.networks.lanes import LANES, Lanes, at_least, exp2, lanes_of, load, store, zeros
from simon.networks.numba_threads import running_kernels

Floats = NDArray[np.float32]

LOG2_E = math.log2(math.e)
# LLVM keeps lanes in registers only if they are a power of two, so a row of 40 is taken as 32 and 8.
load_rest, zeros_rest = lanes_of(N_FILTERS - LANES)


class FilterAndMix(torch.autograd.Function):
    """Maps float32 (response, channel, time) to (response, step, spatial filter), without the last bias.

    `taps` is (filter, tap), `bias` is (filter,), and `space` is (spatial filter, filter, channel).
    """

    @staticmethod
    def forward(context: Any, pooled: Tensor, taps: Tensor, bias: Tensor, space: Tensor) -> Tensor:
        context.save_for_backward(pooled, taps, bias, space)
        windows = _windows(pooled)
        output = pooled.new_zeros(len(pooled), windows.shape[2], N_FILTERS)
        with running_kernels():
            _forward(windows, *_arrays(taps.T, bias, space.permute(2, 1, 0), output))
        return output

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, Tensor, Tensor]:
        pooled, taps, bias, space = context.saved_tensors
        n_responses, n_chans, n_times = pooled.shape
        wants_pooled = context.needs_input_grad[0]
        # Each channel sums gradients of its own, so that no two threads write to one place.
        # Each `for_x` is the gradient of x. An empty `for_pooled` tells the kernel to skip that one.
        for_pooled = pooled.new_zeros(n_responses if wants_pooled else 0, n_chans, n_times)
        for_taps = pooled.new_zeros(n_chans, N_TAPS, N_FILTERS)
        for_bias = pooled.new_zeros(n_chans, N_FILTERS)
        for_space = pooled.new_zeros(n_chans, N_FILTERS, N_FILTERS)
        padded_taps = F.pad(taps, (0, N_FILTERS - N_TAPS))
        given = _arrays(taps.T, padded_taps, bias, space.permute(2, 0, 1), gradient)
        with running_kernels():
            _backward(_windows(pooled), *given, *_arrays(for_pooled, for_taps, for_bias, for_space))
        return (
            for_pooled if wants_pooled else None,
            for_taps.sum(0).T,
            for_bias.sum(0),
            for_space.permute(1, 2, 0),
        )


def _windows(pooled: Tensor) -> Floats:
    """Return a view (response, channel, step, tap) of what the filters read at each step."""
    return pooled.detach().unfold(2, N_TAPS, POOL_STRIDE).numpy()


def _arrays(*tensors: Tensor) -> list[Floats]:
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


@numba.njit(parallel=True, cache=True)
def _forward(windows: Floats, taps: Floats, bias: Floats, space: Floats, output: Floats) -> None:
    n_responses, n_chans, n_steps, _ = windows.shape
    for response in numba.prange(n_responses):
        activations = _new_tile(n_steps)
        slopes = _new_tile(n_steps)
        for channel in range(n_chans):
            _activate(windows[response, channel], taps, bias, activations, slopes)
            _add_product(output[response], activations, space[channel])


@numba.njit(parallel=True, cache=True)
def _backward(
    windows: Floats,
    taps: Floats,
    padded_taps: Floats,
    bias: Floats,
    space: Floats,
    gradient: Floats,
    for_pooled: Floats,
    for_taps: Floats,
    for_bias: Floats,
    for_space: Floats,
) -> None:
    n_responses, n_chans, n_steps, _ = windows.shape
    for channel in numba.prange(n_chans):
        activations = _new_tile(n_steps)
        slopes = _new_tile(n_steps)
        for_filtered = np.empty((n_steps, N_FILTERS), np.float32)
        for_windows = np.empty((n_steps, N_FILTERS), np.float32)
        for response in range(n_responses):
            _activate(windows[response, channel], taps, bias, activations, slopes)
            _add_product(for_space[channel], gradient[response].T, activations[:n_steps])

            for_filtered[:] = 0
            _add_product(for_filtered, gradient[response], space[channel])
            _through_elu(for_filtered, slopes, for_bias[channel])
            _add_product(for_taps[channel], windows[response, channel].T, for_filtered)

            if len(for_pooled):
                for_windows[:] = 0
                _add_product(for_windows, for_filtered, padded_taps)
                _add_windows(for_pooled[response, channel], for_windows)


@numba.njit()
def _new_tile(n_steps: int) -> Floats:
    """Return zeros (step, filter), with spare rows, since four rows of 40 are five whole sets of lanes."""
    return np.zeros((4 * math.ceil(n_steps / 4), N_FILTERS), np.float32)


@numba.njit()
def _activate(windows: Floats, taps: Floats, bias: Floats, activations: Floats, slopes: Floats) -> None:
    """Write the ELU of the filters' output on one channel's windows, and the ELU's slopes."""
    for step in range(len(activations)):
        for column in range(N_FILTERS):
            activations[step, column] = bias[column]
    _add_product(activations[: len(windows)], windows, taps)
    for start in range(0, activations.size, LANES):
        filtered = load(activations, start)
        positive_part = at_least(filtered, 0)
        slope = exp2((filtered - positive_part) * LOG2_E)
        store(slopes, start, slope)
        store(activations, start, positive_part + (slope - 1))


@numba.njit()
def _through_elu(gradient: Floats, slopes: Floats, total: Floats) -> None:
    """Multiply a tile's gradient by the ELU's slopes, and add its sum over the steps to `total`."""
    head = zeros()
    rest = zeros_rest()
    for start in range(0, gradient.size, N_FILTERS):
        store(gradient, start, load(gradient, start) * load(slopes, start))
        store(gradient, start + LANES, load_rest(gradient, start + LANES) * load_rest(slopes, start + LANES))
        head = head + load(gradient, start)
        rest = rest + load_rest(gradient, start + LANES)
    _add_to_row(total, 0, head, rest)


@numba.njit()
def _add_windows(series: Floats, windows: Floats) -> None:
    for step in range(len(windows)):
        for tap in range(N_TAPS):
            series[step * POOL_STRIDE + tap] += windows[step, tap]


@numba.njit()
def _add_product(total: Floats, left: Floats, right: Floats) -> None:
    """Add `left @ right` to `total`. The sums of two rows at a time fill the processor's registers."""
    for row in range(0, len(total), 2):
        next_row = min(row + 1, len(total) - 1)
        head, next_head = zeros(), zeros()
        rest, next_rest = zeros_rest(), zeros_rest()
        for inner in range(len(right)):
            right_head = load(right, inner * N_FILTERS)
            right_rest = load_rest(right, inner * N_FILTERS + LANES)
            head = head + right_head * left[row, inner]
            rest = rest + right_rest * left[row, inner]
            next_head = next_head + right_head * left[next_row, inner]
            next_rest = next_rest + right_rest * left[next_row, inner]
        _add_to_row(total, row, head, rest)
        if next_row != row:
            _add_to_row(total, next_row, next_head, next_rest)


@numba.njit(forceinline=True)
def _add_to_row(rows: Floats, row: int, head: Lanes, rest: Lanes) -> None:
    start = row * N_FILTERS
    store(rows, start, load(rows, start) + head)
    store(rows, start + LANES, load_rest(rows, start + LANES) + rest)
