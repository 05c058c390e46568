"""The selective scan on a CPU. Its shapes and its recurrence are in scan.py."""

import math
from typing import Any

import numba
import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from simon.networks.lanes import (
    LANES,
    Lanes,
    exp2,
    load,
    multiply_add,
    store,
    zeros,
)
from simon.networks.numba_threads import running_kernels

Floats = NDArray[np.float32]

STATES = 16
LOG2_E = math.log2(math.e)


def scan(signal: Tensor, steps: Tensor, rates: Tensor, write: Tensor, read: Tensor, orders: Tensor) -> Tensor:
    device, channels = signal.device, signal.shape[1]
    # The kernel takes whole blocks of channels.
    signal, steps, rates = (F.pad(tensor, (0, -channels % LANES)) for tensor in (signal, steps, rates))
    output = torch.empty_like(steps, device="cpu")
    with running_kernels():
        _scan(*as_arrays(signal, steps, rates, write, read, orders, output))
    return output[..., :channels].to(device)


def as_arrays(*tensors: Tensor) -> list[NDArray[Any]]:
    return [tensor.numpy(force=True) for tensor in tensors]


@numba.njit()
def copy_block(rows: Floats, start: int) -> Floats:
    """Return `rows[:, start : start + LANES]` as a contiguous array, which suits the cache better."""
    block = np.empty((len(rows), LANES), np.float32)
    for row in range(len(rows)):
        store(block[row], 0, load(rows[row], start))
    return block


@numba.njit(forceinline=True)
def advance(states: Floats, rates: Floats, step: Lanes, signal: Lanes, write: Floats, read: Floats) -> Lanes:
    """Take a block of channels' states past one token, and return their output.

    `states` and `rates` are (STATES, LANES), and `write` and `read` are (STATES,).
    """
    drive = step * signal
    exponent = step * LOG2_E
    total = zeros()
    for s in range(STATES):
        decay = exp2(exponent * load(rates[s], 0))
        state = multiply_add(decay, load(states[s], 0), drive * write[s])
        store(states[s], 0, state)
        total = total + state * read[s]
    return total


@numba.njit(parallel=True, cache=True)
def _scan(
    signal: Floats,
    steps: Floats,
    rates: Floats,
    write: Floats,
    read: Floats,
    orders: NDArray[np.int64],
    output: Floats,
) -> None:
    directions, tokens, channels = steps.shape
    length = orders.shape[1]
    sequences = tokens // length
    blocks = channels // LANES
    # A task scans one block of channels, of one sequence, in one direction.
    for task in numba.prange(directions * sequences * blocks):
        rest, block = divmod(np.int64(task), blocks)
        direction, sequence = divmod(rest, sequences)
        start = block * LANES
        block_rates = copy_block(rates[direction], start)
        states = np.zeros(block_rates.shape, np.float32)
        for position in orders[direction]:
            token = sequence * length + position
            step, value = load(steps[direction, token], start), load(signal[token], start)
            total = advance(states, block_rates, step, value, write[direction, token], read[direction, token])
            store(output[direction, token], start, total)
