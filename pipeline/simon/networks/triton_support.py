"""Whether our GPU kernels can run here."""

import warnings
from functools import cache
from subprocess import CalledProcessError

import torch


@cache
def has_triton(device: torch.device) -> bool:
    """Triton is absent from some builds of torch, and needs a C compiler for its first launch."""
    if device.type != "cuda":
        return False
    try:
        from simon.networks.triton_kernels import blend_rows

        one = torch.ones(1, 1, device=device)
        blend_rows(one, torch.zeros_like(one, dtype=torch.int32), one)
    except (ImportError, OSError, RuntimeError, CalledProcessError) as error:
        warnings.warn(f"Without Triton, SUM scans on the CPU and BiRefNet is slower: {error}", stacklevel=1)
        return False
    return True
