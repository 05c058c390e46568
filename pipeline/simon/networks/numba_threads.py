"""Runs Numba's parallel kernels on as many threads as torch uses."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numba
import torch

_ONE_CALLER_AT_A_TIME = threading.RLock()  # Without OpenMP, Numba aborts if two threads start kernels.


@contextmanager
def running_kernels() -> Iterator[None]:
    with _ONE_CALLER_AT_A_TIME:
        threads = torch.get_num_threads()
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
        # Starting Numba's threads resets the OpenMP count that it shares with torch.
        if torch.get_num_threads() != threads:
            torch.set_num_threads(threads)
        yield
