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
Shape = tuple[int | str, ...]  # a name stands for any size


def as_tensor(array: Array, name: str, shape: Shape) -> Tensor:
    # Torch cannot share a read-only array, or one with negative strides.
    tensor = (
        array.detach() if isinstance(array, Tensor) else torch.as_tensor(np.require(array, None, ["C", "W"]))
    )
    if (
        tensor.ndim != len(shape)
        or 0 in tensor.shape[1:]
        or any(isinstance(want, int) and want != size for want, size in zip(shape, tensor.shape, strict=True))
    ):
        raise SimonError(f"{name} must have shape ({', '.join(map(str, shape))}), not {tuple(tensor.shape)}")
    return tensor


def as_images(array: Array, shape: Shape = ("N", "H", "W")) -> Tensor:
    images = as_tensor(array, "images", (*shape, 3))
    if images.dtype != torch.uint8:
        raise SimonError(f"images must be uint8, not {images.dtype}")
    return images


def as_floats(
    array: Array, name: str, shape: Shape, low: float = -math.inf, high: float = math.inf
) -> Tensor:
    values = as_tensor(array, name, shape)
    if not values.is_floating_point():
        raise SimonError(f"{name} must be floating point, not {values.dtype}")
    if len(values):
        least, most = values.amin().item(), values.amax().item()
        if not math.isfinite(least + most):
            raise SimonError(f"{name} must not contain NaN or infinity")
        if least < low or most > high + 1e-5:  # resizing can overshoot by a rounding error
            raise SimonError(f"{name} must lie between {low} and {high}, not {least:.4g} and {most:.4g}")
    return values


def require_at_least(least: float, **settings: float) -> None:
    for name, value in settings.items():
        if not least <= value < math.inf:
            raise SimonError(f"{name} must be a finite number of at least {least}, not {value}")


def require_choice(name: str, given: str, choices: tuple[str, ...]) -> None:
    if given not in choices:
        raise SimonError(f"{name} must be one of {', '.join(choices)}, not {given!r}")


def random_rows(draw: Callable[..., Tensor], seeds: Tensor, shape: tuple[int, ...]) -> Tensor:
    """A row from each seed. They are drawn on the CPU, so that neither the batch nor the device matters."""
    rows = [draw(shape, generator=torch.Generator().manual_seed(seed)) for seed in seeds.tolist()]
    return torch.stack(rows).to(seeds.device)


def block_size(device: torch.device, pixels: int) -> int:
    """How many images of this many pixels stay in a processor's cache, or keep a GPU busy."""
    return max(1, (2**16 if device.type == "cpu" else 2**24) // pixels)


def in_blocks(function: Callable[..., Tensor], size: int, result: Tensor, *tensors: Tensor) -> Tensor:
    """Fill `result` with `function(*tensors)`, `size` rows at a time."""
    for start in range(0, len(result), size):
        rows = slice(start, start + size)
        result[rows] = function(*(tensor[rows].to(result.device) for tensor in tensors))
    return result


def in_parallel_blocks(
    function: Callable[..., Tensor], size: int, result: Tensor, *tensors: Tensor
) -> Tensor:
    """`in_blocks` for operations too small to split among a CPU's cores: each core takes its own rows."""
    threads = torch.get_num_threads()
    if not result.is_cpu or threads == 1 or len(result) < 2:
        return in_blocks(function, size, result, *tensors)
    inference = torch.is_inference_mode_enabled()

    def fill(share: tuple[Tensor, ...]) -> None:
        with torch.inference_mode(inference):  # a new thread does not inherit it
            in_blocks(function, size, *share)

    shares = zip(*(tensor.chunk(threads) for tensor in (result, *tensors)), strict=True)
    try:
        with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            list(pool.map(fill, shares))
    finally:
        torch.set_num_threads(threads)  # the setting reaches threads that start later, too
    return result
