"""Which device computes, and in which number format."""

from typing import Literal

import torch

Precision = Literal["auto", "float32", "bfloat16"]


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware has the instructions. Emulated bfloat16 can be 100 times slower."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def compute_dtype(precision: Precision, device: torch.device) -> torch.dtype:
    match precision:
        case "auto":
            return torch.bfloat16 if has_bfloat16(device) else torch.float32
        case "bfloat16":
            return torch.bfloat16
        case "float32":
            return torch.float32
    raise ValueError(f"precision must be auto, float32 or bfloat16, not {precision!r}")
