"""Which device computes, and in which number format."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import torch

Precision = Literal["auto", "float32", "bfloat16"]
# CUDA and its libraries allocate some memory themselves, and torch reports their failures as RuntimeErrors.
_SIGNS_OF_NO_MEMORY = ("CUDA error: out of memory", "_ALLOC_FAILED", "_ALLOCATION_FAILED")
# These are options of glibc's allocator, from malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def keep_freed_memory() -> None:
    """Have this process keep up to 1 GB that it frees, which a training step would fault in again."""
    if platform.libc_ver()[0] == "glibc":
        library = ctypes.CDLL(None)
        library.mallopt(_M_TRIM_THRESHOLD, 2**30)
        library.mallopt(_M_MMAP_MAX, 0)  # A block that is mapped on its own would be returned at once.


def is_out_of_memory(error: Exception) -> bool:
    """Return whether an error says that a GPU's memory is full."""
    if isinstance(error, torch.OutOfMemoryError):
        return True
    return isinstance(error, RuntimeError) and any(sign in str(error) for sign in _SIGNS_OF_NO_MEMORY)


def has_bfloat16(device: torch.device) -> bool:
    """Return whether the device has bfloat16 instructions. Emulating them can be 100 times slower."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported())


def compute_dtype(precision: Precision, device: torch.device) -> torch.dtype:
    """Return the number format that a precision stands for on this device."""
    match precision:
        case "auto":
            return torch.bfloat16 if has_bfloat16(device) else torch.float32
        case "bfloat16":
            return torch.bfloat16
        case "float32":
            return torch.float32
    raise ValueError(f"precision must be auto, float32 or bfloat16, not {precision!r}")


@contextmanager
def without_tf32(use_cudnn: bool = True) -> Iterator[None]:
    """Forbid TF32, which keeps 10 bits of a float32 and is cuDNN's default. cuDNN can be turned off too."""
    cudnn: Any = torch.backends.cudnn
    matmul = torch.backends.cuda.matmul
    before = cudnn.enabled, cudnn.conv.fp32_precision, matmul.fp32_precision
    try:
        cudnn.conv.fp32_precision = matmul.fp32_precision = "ieee"
        if not use_cudnn:
            cudnn.enabled = False
        yield
    finally:
        cudnn.enabled, cudnn.conv.fp32_precision, matmul.fp32_precision = before
