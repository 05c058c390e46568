"""Runs our GPU kernels where Triton can build them, and slower equivalents elsewhere."""

import warnings
from collections.abc import Callable

from torch import Tensor

from simon.core.hardware import is_out_of_memory

# The names of the kernels that have failed in this process, and so are not tried again.
_failed: set[str] = set()


def run_kernel(name: str, fallback: Callable[..., Tensor], *tensors: Tensor) -> Tensor:
    """Call the function of this name in `triton_kernels` or, where it cannot run, `fallback`.

    Triton is absent from some builds of torch, and needs a C compiler. It also compiles a kernel again for
    each new shape and number format, so any launch can fail, and with errors of many types.
    """
    if tensors[0].is_cuda and name not in _failed:
        try:
            from simon.networks import triton_kernels

            kernel: Callable[..., Tensor] = getattr(triton_kernels, name)
            return kernel(*tensors)
        except Exception as error:
            if is_out_of_memory(error):  # A smaller batch cures this.
                raise
            _failed.add(name)
            warnings.warn(
                f"Triton cannot run `{name}`. Without it, SUM scans on the CPU and BiRefNet is slower. "
                f"{type(error).__name__}: {error}",
                stacklevel=1,
            )
    return fallback(*tensors)
