"""Measures, in under a second, how quickly this machine multiplies matrices and moves memory.

`simon plan` runs it as a process of its own, since planning does not import torch. It prints a line of JSON.
"""

import json
import math
import sys
import time
from collections.abc import Callable

import torch

from simon.core.errors import SimonError
from simon.core.gpu_check import check_all_gpus
from simon.core.hardware import compute_dtype

_TRIALS = 6
_VALUES_MOVED = 2**25  # Two such arrays outgrow most caches.


def measure(device: torch.device) -> dict[str, float]:
    """Return the fields of the device's `Speed`."""
    dtypes = {name: compute_dtype(name, device) for name in ("float32", "auto")}
    rates = {dtype: matrix_rate(device, dtype) for dtype in set(dtypes.values())}
    total, term = torch.ones(2, _VALUES_MOVED, device=device)
    gigabytes = 3 * term.nbytes / 1e9  # Both are read, and one is written.
    return {
        "float32_gigaflop": rates[dtypes["float32"]],
        "auto_gigaflop": rates[dtypes["auto"]],
        "gigabytes": gigabytes / _shortest_time(lambda: total.add_(term)),
    }


def matrix_rate(device: torch.device, dtype: torch.dtype) -> float:
    """Return the GFLOP/s of a matrix product of the size that networks have on such a device."""
    side = 4096 if device.type == "cuda" else 1024
    matrix = torch.rand(side, side, device=device, dtype=dtype)
    return 2 * side**3 / 1e9 / _shortest_time(lambda: matrix @ matrix)


def _shortest_time(work: Callable[[], torch.Tensor]) -> float:
    """Return the seconds of the quickest trial, which other programs have disturbed the least."""
    shortest = math.inf
    for _ in range(_TRIALS):
        start = time.perf_counter()
        work().view(-1)[0].item()  # Reading a value waits for a GPU.
        shortest = min(shortest, time.perf_counter() - start)
    return shortest


def main() -> None:
    gpu_fault = ""
    try:
        n_gpus = check_all_gpus()
    except SimonError as error:
        n_gpus = 0
        gpu_fault = str(error)
    sys.stdin.read()  # The command closes this once it has planned, so that the two do not compete.
    speed = measure(torch.device("cuda" if n_gpus else "cpu"))
    print(json.dumps({"n_gpus": n_gpus, "gpu_fault": gpu_fault, "speed": speed}))


if __name__ == "__main__":
    main()
