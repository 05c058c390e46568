"""Mamba's selective scan (Gu and Dao, 2023), in several directions over each of a batch of sequences.

Each channel has 16 states, which start at zero. At each token, in the direction's order:

    state = exp(step * rate) * state + step * signal * write
    output = sum(state * read)
"""

from functools import cache

import torch
from torch import Tensor

from simon.networks.sum import scan_numba
from simon.networks.triton_support import run_kernel

DIRECTIONS = 4
STATES = scan_numba.STATES


@cache
def reading_orders(side: int, device: torch.device) -> Tensor:
    """Return a square grid's token numbers (4, side * side): by rows, by columns, and both backwards."""
    numbers = torch.arange(side * side, device=device)
    forwards = torch.stack([numbers, numbers.view(side, side).T.flatten()])
    return torch.cat([forwards, forwards.flip(1)])


def selective_scan(
    signal: Tensor, steps: Tensor, rates: Tensor, write: Tensor, read: Tensor, orders: Tensor
) -> Tensor:
    """Scan in float32. The tokens are whole sequences, one after another.

    signal: (tokens, channels)
    steps: (directions, tokens, channels), positive
    rates: (directions, states, channels), negative
    write, read: (directions, tokens, states)
    orders: (directions, sequence length)
    Returns (directions, tokens, channels), with each token in its own place.
    """
    arguments = [tensor.contiguous() for tensor in (signal, steps, rates, write, read, orders)]
    return run_kernel("scan", scan_numba.scan, *arguments)
