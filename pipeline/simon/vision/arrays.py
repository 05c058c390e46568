"""Checks on the arrays that callers pass, and working through them in blocks."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from simon.core.errors import SimonError

Array = NDArray[Any] | Tensor
Shape = tuple[int | str, ...]  # A name, such as "N", stands for any size.

_CPU_BLOCK_PIXELS = 2**16
_GPU_BLOCK_PIXELS = 2**24


def as_tensor(array: Array, name: str, shape: Shape) -> Tensor:
    """Return the array as a tensor, or raise an error that calls it `name` if it has another shape."""
    if isinstance(array, Tensor):
        tensor = array.detach()
    else:
        # Torch cannot share a read-only array, or one with negative strides.
        tensor = torch.as_tensor(np.require(array, requirements=["C_CONTIGUOUS", "WRITEABLE"]))
    if not _has_shape(tensor, shape):
        raise SimonError(f"{name} must have shape ({', '.join(map(str, shape))}), not {tuple(tensor.shape)}")
    return tensor


def _has_shape(tensor: Tensor, shape: Shape) -> bool:
    """Return whether the tensor fits the shape. Only its first axis may be empty."""
    if tensor.ndim != len(shape) or 0 in tensor.shape[1:]:
        return False
    sizes = zip(shape, tensor.shape, strict=True)
    return all(isinstance(wanted, str) or wanted == actual for wanted, actual in sizes)


def as_images(array: Array, shape: Shape = ("N", "H", "W")) -> Tensor:
    """Return the array as a tensor, or raise unless it is uint8 with this shape and then three colours."""
    images = as_tensor(array, "images", (*shape, 3))
    if images.dtype != torch.uint8:
        raise SimonError(f"images must be uint8, not {images.dtype}")
    return images


def as_floats(
    array: Array, name: str, shape: Shape, low: float = -math.inf, high: float = math.inf
) -> Tensor:
    """Return the array as a tensor, or raise unless it has this shape and finite floats within the range."""
    values = as_tensor(array, name, shape)
    if not values.is_floating_point():
        raise SimonError(f"{name} must be floating point, not {values.dtype}")
    if len(values):
        least = values.amin().item()
        most = values.amax().item()
        if not (math.isfinite(least) and math.isfinite(most)):
            raise SimonError(f"{name} must not contain NaN or infinity")
        if least < low or most > high + 1e-5:  # Resizing can overshoot by a rounding error.
            raise SimonError(f"{name} must lie between {low} and {high}, not {least:.4g} and {most:.4g}")
    return values


def as_seeds(seeds: Array | None, n_images: int) -> Tensor:
    """Return the seed of each image, which by default is its number."""
    if seeds is None:
        return torch.arange(n_images)
    return torch.as_tensor(seeds)


def require_at_least(least: float, **settings: float) -> None:
    for name, value in settings.items():
        if not least <= value < math.inf:
            raise SimonError(f"{name} must be a finite number of at least {least}, not {value}")


def require_choice(name: str, choice: str, choices: tuple[str, ...]) -> None:
    if choice not in choices:
        raise SimonError(f"{name} must be one of {', '.join(choices)}, not {choice!r}")


def random_rows(draw: Callable[..., Tensor], seeds: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Return (len(seeds), *shape) random numbers from a function such as `torch.rand`, a row from each seed.

    They are drawn on the CPU, so that neither the batch nor the device changes them.
    """
    rows = [draw(shape, generator=torch.Generator().manual_seed(seed)) for seed in seeds.tolist()]
    return torch.stack(rows).to(seeds.device)


def block_size(device: torch.device, pixels: int) -> int:
    """Return how many images of this many pixels stay in a processor's cache, or keep a GPU busy."""
    block_pixels = _CPU_BLOCK_PIXELS if device.type == "cpu" else _GPU_BLOCK_PIXELS
    return max(1, block_pixels // pixels)


def in_blocks(function: Callable[..., Tensor], size: int, result: Tensor, *tensors: Tensor) -> Tensor:
    """Fill `result` with `function(*tensors)`, `size` rows at a time, and return it."""
    for start in range(0, len(result), size):
        rows = slice(start, start + size)
        result[rows] = function(*(tensor[rows].to(result.device) for tensor in tensors))
    return result


def in_parallel_blocks(
    function: Callable[..., Tensor], size: int, result: Tensor, *tensors: Tensor
) -> Tensor:
    """Do what `in_blocks` does, with each core of a CPU taking its own rows.

    This is for operations that are too small for torch to split among the cores.
    """
    threads = torch.get_num_threads()
    if not result.is_cpu or threads == 1 or len(result) < 2:
        return in_blocks(function, size, result, *tensors)
    is_inference = torch.is_inference_mode_enabled()

    def fill(result_rows: Tensor, *input_rows: Tensor) -> None:
        with torch.inference_mode(is_inference):  # A new thread does not inherit the mode.
            in_blocks(function, size, result_rows, *input_rows)

    input_chunks = [tensor.chunk(threads) for tensor in tensors]
    try:
        with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            list(pool.map(fill, result.chunk(threads), *input_chunks))
    finally:
        torch.set_num_threads(threads)  # The workers' setting would reach threads that start later.
    return result
