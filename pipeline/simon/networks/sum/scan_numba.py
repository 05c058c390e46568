"""The selective scan on a CPU. Its shapes and its recurrence are in scan.py."""

import math

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Floats = NDArray[np.float32]

# A task has this many channels, which is few enough for their states to stay in the first-level cache.
CHANNELS = 192
LOG2_E = np.float32(math.log2(math.e))
# The Taylor series of 2 ** x, highest power first, is within 4e-6 on [-0.5, 0.5] and exact at 0.
SERIES = tuple(np.float32(math.log(2) ** power / math.factorial(power)) for power in range(5, -1, -1))


def scan(signal: Tensor, steps: Tensor, rates: Tensor, write: Tensor, read: Tensor, orders: Tensor) -> Tensor:
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    # Starting Numba's threads resets the OpenMP count that it shares with torch.
    torch.set_num_threads(threads)
    output = torch.empty_like(steps, device="cpu")
    arrays = [tensor.numpy(force=True) for tensor in (signal, steps, rates, write, read, orders, output)]
    _scan(*arrays)
    return output.to(signal.device)


@numba.njit(inline="always")
def _exp2(x: np.float32) -> np.float32:
    """Return 2 ** x for x <= 0, in arithmetic that vectorises, as a call to libm does not."""
    x = max(x, np.float32(-60))  # This is as good as zero, and far from the slow subnormal numbers.
    whole = np.rint(x)
    fraction = x - whole
    value = SERIES[0]
    for coefficient in SERIES[1:]:
        value = value * fraction + coefficient
    # Adding to a float's exponent, which starts at bit 23, multiplies it by 2 ** whole.
    return np.int32(np.float32(value).view(np.int32) + (np.int32(whole) << 23)).view(np.float32)


@numba.njit(parallel=True, fastmath=True, cache=True)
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
    states = rates.shape[1]
    length = orders.shape[1]
    sequences = tokens // length
    blocks = (channels + CHANNELS - 1) // CHANNELS
    # A task scans one block of channels, of one sequence, in one direction.
    for task in numba.prange(directions * sequences * blocks):
        rest, block = divmod(np.int64(task), blocks)
        direction, sequence = divmod(rest, sequences)
        block_channels = slice(block * CHANNELS, (block + 1) * CHANNELS)
        rate = rates[direction, :, block_channels].copy()
        state = np.zeros(rate.shape, np.float32)
        width = rate.shape[1]
        exponent = np.empty(width, np.float32)
        drive = np.empty(width, np.float32)
        total = np.empty(width, np.float32)
        for position in orders[direction]:
            token = sequence * length + position
            step = steps[direction, token, block_channels]
            value = signal[token, block_channels]
            token_output = output[direction, token, block_channels]
            # Plain loops over the channels, c, and the states, s, are what Numba vectorises.
            for c in range(width):
                channel_step = step[c]
                drive[c] = channel_step * value[c]
                exponent[c] = channel_step * LOG2_E
                total[c] = 0
            for s in range(states):
                write_gain = write[direction, token, s]
                read_gain = read[direction, token, s]
                for c in range(width):
                    updated = _exp2(exponent[c] * rate[s, c]) * state[s, c] + drive[c] * write_gain
                    state[s, c] = updated
                    total[c] += updated * read_gain
            for c in range(width):
                token_output[c] = total[c]
