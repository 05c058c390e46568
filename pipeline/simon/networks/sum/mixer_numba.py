"""What SUM's mixer does between its matrix products, as three kernels for float32 on a CPU.

Grids are contiguous, (N, H, W, C), with C a multiple of `LANES`, as all of SUM's widths are.
`signal_and_gate` has 2 * C channels, of which the first half is the signal.
Numba's cache does not notice a change to what they import. After one, delete this folder's `__pycache__`.
"""

import math

import numba
import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from simon.networks.lanes import LANES, Lanes, at_least, exp2, load, store
from simon.networks.numba_threads import running_kernels
from simon.networks.sum.scan import DIRECTIONS, STATES, reading_orders
from simon.networks.sum.scan_numba import LOG2_E, Floats, advance, as_arrays, copy_block


def convolve(signal_and_gate: Tensor, taps: Tensor, bias: Tensor) -> Tensor:
    """Return the SiLU of the signal's convolution with (3, 3, C) taps, each channel on its own."""
    output = signal_and_gate.new_empty(*signal_and_gate.shape[:-1], len(bias))
    with running_kernels():
        _convolve(*as_arrays(signal_and_gate, taps, bias, output))
    return output


def scan(
    signal: Tensor, projected: Tensor, step_weights: Tensor, step_bias: Tensor, rates: Tensor, bypass: Tensor
) -> Tensor:
    """Overwrite `signal` with the sum of its four scans and of itself times `bypass`, and return it.

    projected: (N, H, W, 4 * (rank + 32)), with each direction's steps in low rank, `write` and `read`
    step_weights: (4, rank, C), which with `step_bias`, (4, C), and a softplus make the steps
    rates: (4, 16, C)
    """
    orders = reading_orders(signal.shape[1], signal.device)
    sequences = signal.flatten(1, 2)
    projected = projected.flatten(1, 2).unflatten(-1, (DIRECTIONS, -1))
    with running_kernels():
        _scan(*as_arrays(sequences, projected, step_weights, step_bias, rates, bypass, orders))
    return signal


def normalise_and_gate(scanned: Tensor, norm: nn.LayerNorm, signal_and_gate: Tensor) -> Tensor:
    """Overwrite `scanned` with `norm(scanned) * silu(gate)`, and return it."""
    arrays = as_arrays(scanned.flatten(0, 2), signal_and_gate.flatten(0, 2), norm.weight, norm.bias)
    with running_kernels():
        _normalise_and_gate(norm.eps, *arrays)
    return scanned


@numba.njit(forceinline=True)
def _silu(x: Lanes) -> Lanes:
    # The limit keeps the exponential finite.
    return x / (1 + exp2(at_least(x, -80) * -LOG2_E))


@numba.njit(forceinline=True)
def _softplus(x: Lanes) -> Lanes:
    """Return log(1 + e ** x), as max(x, 0) + log(1 + small), where that logarithm is 2 * atanh(z)."""
    small = exp2(at_least(x, 0 - x) * -LOG2_E)
    z = small / (2 + small)
    square = z * z
    # This is the series of 2 * atanh(z) / z. Since z is at most 1/3, it is within 4e-7.
    value = 2 / 11 * square + 2 / 9
    value = value * square + 2 / 7
    value = value * square + 2 / 5
    value = value * square + 2 / 3
    value = value * square + 2
    return at_least(x, 0) + z * value


@numba.njit(parallel=True, cache=True)
def _convolve(signal_and_gate: Floats, taps: Floats, bias: Floats, output: Floats) -> None:
    count, height, width, channels = output.shape
    for task in numba.prange(count * height):
        image, y = divmod(np.int64(task), height)
        for x in range(width):
            total = output[image, y, x]
            for start in range(0, channels, LANES):
                store(total, start, load(bias, start))
            for row in range(max(y - 1, 0), min(y + 2, height)):
                for column in range(max(x - 1, 0), min(x + 2, width)):
                    tap, neighbour = taps[row - y + 1, column - x + 1], signal_and_gate[image, row, column]
                    for start in range(0, channels, LANES):
                        store(total, start, load(total, start) + load(tap, start) * load(neighbour, start))
            for start in range(0, channels, LANES):
                store(total, start, _silu(load(total, start)))


@numba.njit(parallel=True, cache=True)
def _scan(
    signal: Floats,
    projected: Floats,
    step_weights: Floats,
    step_bias: Floats,
    rates: Floats,
    bypass: Floats,
    orders: NDArray[np.int64],
) -> None:
    count, length, channels = signal.shape
    blocks = channels // LANES
    # A task has all four directions of one block of one image, so no other thread reads or writes that block.
    for task in numba.prange(count * blocks):
        image, block = divmod(np.int64(task), blocks)
        start = block * LANES
        values = copy_block(signal[image], start)
        steps = np.empty((length, LANES), np.float32)
        totals = np.empty((length, LANES), np.float32)
        for token in range(length):
            store(totals[token], 0, load(values[token], 0) * load(bypass, start))
        for direction in range(DIRECTIONS):
            inputs = projected[image, :, direction]
            weights = copy_block(step_weights[direction], start)
            _fill_steps(steps, inputs, weights, load(step_bias[direction], start))
            _add_scan(totals, values, steps, inputs, copy_block(rates[direction], start), orders[direction])
        for token in range(length):
            store(signal[image, token], start, load(totals[token], 0))


@numba.njit()
def _fill_steps(steps: Floats, inputs: Floats, weights: Floats, bias: Lanes) -> None:
    """Write a block's step at each token, from the low-rank form with which the token's inputs begin."""
    # Two tokens share each load of a weight. If their number is odd, the last one is paired with itself.
    for first in range(0, len(steps), 2):
        second = min(first + 1, len(steps) - 1)
        first_step = second_step = bias
        for term in range(len(weights)):
            weight = load(weights[term], 0)
            first_step = first_step + inputs[first, term] * weight
            second_step = second_step + inputs[second, term] * weight
        store(steps[first], 0, first_step)
        store(steps[second], 0, second_step)
    for token in range(len(steps)):
        store(steps[token], 0, _softplus(load(steps[token], 0)))


@numba.njit()
def _add_scan(
    totals: Floats, values: Floats, steps: Floats, inputs: Floats, rates: Floats, order: NDArray[np.int64]
) -> None:
    """Add one direction's scan of a block to `totals`. Each token's inputs end with `write` and `read`."""
    states = np.zeros((STATES, LANES), np.float32)
    for token in order:
        write, read = inputs[token, -2 * STATES : -STATES], inputs[token, -STATES:]
        scanned = advance(states, rates, load(steps[token], 0), load(values[token], 0), write, read)
        store(totals[token], 0, load(totals[token], 0) + scanned)


# The sums vectorise only if their terms may be reordered.
@numba.njit(parallel=True, fastmath={"reassoc"}, cache=True)
def _normalise_and_gate(
    epsilon: float, scanned: Floats, signal_and_gate: Floats, weight: Floats, bias: Floats
) -> None:
    tokens, channels = scanned.shape
    for token in numba.prange(tokens):
        values = scanned[token]
        gate = signal_and_gate[token, channels:]
        total = np.float32(0)
        for c in range(channels):
            total += values[c]
        mean = np.float32(total / channels)
        squares = np.float32(0)
        for c in range(channels):
            squares += (values[c] - mean) * (values[c] - mean)
        scale = np.float32(1 / math.sqrt(squares / channels + epsilon))
        for start in range(0, channels, LANES):
            normalised = (load(values, start) - mean) * scale * load(weight, start) + load(bias, start)
            store(values, start, normalised * _silu(load(gate, start)))
