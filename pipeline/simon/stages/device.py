"""Gives each job a GPU of its own. Snakemake counts them, but assigns none."""

import socket
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

import torch

from simon.files import lock_path, locked
from simon.hardware import best_device

_held_until_exit = ExitStack()


@cache
def claim_device(root: Path) -> torch.device:
    """The first GPU that no other job of this workspace holds. If all are held, the first is shared."""
    for index in range(torch.cuda.device_count() if torch.cuda.is_available() else 0):
        with suppress(BlockingIOError):
            lock = lock_path(root, f"{socket.gethostname()}-gpu-{index}")
            _held_until_exit.enter_context(locked(lock, wait=False))
            torch.cuda.set_device(index)
            return torch.device("cuda", index)
    return best_device()
