"""Gives each job a GPU of its own. Snakemake counts them, but assigns none."""

import os
import socket
import sys
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

import torch

from simon.core.files import lock_path, locked
from simon.core.gpu_check import check_gpu, count_gpus

_held_until_exit = ExitStack()


@cache
def claim_device(root: Path) -> torch.device:
    """Return a GPU that works, or the CPU where there is none. A GPU that torch cannot use is an error."""
    count = count_gpus()
    if not count:
        # A scheduler names the card that it gives to a job, whose time limit then assumes a GPU.
        named = os.environ.get("CUDA_VISIBLE_DEVICES", "")
        if named not in ("", "-1"):
            print(f"GPU {named} cannot be found, so this job runs on the CPU.", file=sys.stderr)
        return torch.device("cpu")
    index = _hold_free_gpu(root, count)
    check_gpu(index)
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


def _hold_free_gpu(root: Path, count: int) -> int:
    """Hold the first GPU that no other job of this workspace holds. If all are held, the first is shared."""
    for index in range(count):
        with suppress(BlockingIOError):
            lock = lock_path(root, f"{socket.gethostname()}-gpu-{index}")
            _held_until_exit.enter_context(locked(lock, wait=False))
            return index
    return 0
