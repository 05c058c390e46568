"""Mamba's selective scan (Gu and Dao, 2023), in several directions over each of a batch of sequences.

Each channel has 16 states, which start at zero. At each token, in the direction's order:

    state = exp(step * rate) * state + step * signal * write
    output = sum(state * read)
"""

import warnings
from collections.abc import Callable
from functools import cache
from subprocess import CalledProcessError

import torch
from torch import Tensor

from simon.networks import scan_numba

DIRECTIONS = 4
STATES = 16


@cache
def reading_orders(side: int, device: torch.device) -> Tensor:
    """A square grid's token numbers by rows, by columns, and both backwards: (4, side * side)."""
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
    scan = _gpu_scan(signal.device) if signal.is_cuda else scan_numba.scan
    return scan(*(tensor.contiguous() for tensor in (signal, steps, rates, write, read, orders)))


@cache
def _gpu_scan(device: torch.device) -> Callable[..., Tensor]:
    """Triton is absent from some builds of torch, and needs a C compiler for its first launch."""
    try:
        from simon.networks import scan_triton

        ones = torch.ones(1, STATES, STATES, device=device)
        scan_triton.scan(ones[0], ones, -ones, ones, ones, torch.arange(STATES, device=device)[None])
    except (ImportError, OSError, RuntimeError, CalledProcessError) as error:
        warnings.warn(f"SUM's scan will run on the CPU, since Triton does not: {error}", stacklevel=1)
        return scan_numba.scan
    return scan_triton.scan
