"""The selective scan on a CPU. Shapes and the recurrence are in `scan`."""

import math

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Floats = NDArray[np.float32]

# Channels in one job: few enough that their states and rates stay in the first-level cache.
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
    _scan(*(tensor.numpy(force=True) for tensor in (signal, steps, rates, write, read, orders, output)))
    return output.to(signal.device)


@numba.njit(inline="always")
def _exp2(x: np.float32) -> np.float32:
    """2 ** x for x <= 0, in arithmetic that vectorises, as a call to libm does not."""
    x = max(x, np.float32(-60))  # as good as zero, and far from the slow subnormal numbers
    whole = np.rint(x)
    fraction = x - whole
    value = SERIES[0]
    for coefficient in SERIES[1:]:
        value = value * fraction + coefficient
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
    states, length = rates.shape[1], orders.shape[1]
    sequences, blocks = tokens // length, -(-channels // CHANNELS)
    for job in numba.prange(directions * sequences * blocks):
        rest, block = divmod(np.int64(job), blocks)
        direction, sequence = divmod(rest, sequences)
        own = slice(block * CHANNELS, (block + 1) * CHANNELS)
        rate = rates[direction, :, own].copy()
        state = np.zeros(rate.shape, np.float32)
        width = rate.shape[1]
        exponent, drive, total = (
            np.empty(width, np.float32),
            np.empty(width, np.float32),
            np.empty(width, np.float32),
        )
        for position in orders[direction]:
            token = sequence * length + position
            step, value, out = steps[direction, token, own], signal[token, own], output[direction, token, own]
            for c in range(width):
                exponent[c], drive[c], total[c] = step[c] * LOG2_E, step[c] * value[c], 0
            for s in range(states):
                into, out_of = write[direction, token, s], read[direction, token, s]
                for c in range(width):
                    updated = _exp2(exponent[c] * rate[s, c]) * state[s, c] + drive[c] * into
                    state[s, c] = updated
                    total[c] += updated * out_of
            for c in range(width):
                out[c] = total[c]
