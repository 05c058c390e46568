"""Makes Numba's kernels use as many threads as torch does."""

import numba
import torch


def use_torchs_threads() -> None:
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    # Starting Numba's threads resets the OpenMP count that it shares with torch.
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)
