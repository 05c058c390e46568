"""Pillow's and OpenCV's 8-bit Gaussian blurs, bit for bit, on batches and on any device."""

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from simon.core.errors import SimonError
from simon.vision.arrays import Array, as_images, block_size, in_blocks

BOX_PASSES = 3
BOX_BITS = 24  # Pillow's weights are in units of 2 ** -24

# OpenCV tabulates its smallest kernels. These are the taps before the centre, out of 256.
SMALL_KERNELS = {3: [64], 5: [16, 64], 7: [8, 28, 56], 9: [4, 13, 30, 51]}


def pillow_blur(planes: Tensor, sigma: float) -> Tensor:
    """Pillow's `GaussianBlur(sigma)` of (..., H, W) uint8: box filters across and then down."""
    if sigma == 0:
        return planes
    height, width = planes.shape[-2:]
    box = _extended_box(sigma)
    blurred = planes
    for shape in (-1, width, 1), (-1, height, width):
        lines = blurred.reshape(shape).contiguous()
        blurred = (
            torch.from_numpy(_box_numba(lines.numpy(), *box)) if lines.is_cpu else _box_torch(lines, *box)
        )
    return blurred.view(planes.shape)


def _extended_box(sigma: float) -> tuple[int, int, int]:
    """The box's reach from its centre, and the weights of its inner taps and of its two outer taps."""
    variance = np.float32(sigma) ** 2 / BOX_PASSES  # float32 throughout, to round as Pillow does
    whole = int((np.sqrt(12 * variance + 1) - 1) / 2)
    inner_taps = 2 * whole + 1
    fraction = inner_taps * (whole * (whole + 1) - 3 * variance) / (6 * (variance - (whole + 1) ** 2))
    inner = int(2**BOX_BITS / (2 * (whole + fraction) + 1))
    return whole + 1, inner, (2**BOX_BITS - inner_taps * inner) // 2


def _box_torch(lines: Tensor, reach: int, inner: int, outer: int) -> Tensor:
    """The box passes along the middle axis of (lines, length, step) uint8, with the ends repeated."""
    length = lines.shape[1]
    padding = torch.arange(-reach, length + reach, device=lines.device).clamp(0, length - 1)
    for _ in range(BOX_PASSES):
        first, *middle, last = lines[:, padding].unfold(1, 2 * reach + 1, 1).unbind(3)
        total = first.int().add_(last).mul_(outer).add_(1 << (BOX_BITS - 1))
        for tap in middle:
            total.add_(tap, alpha=inner)
        lines = (total >> BOX_BITS).byte()  # the sum may wrap into the sign bit, which this cast undoes
    return lines


@numba.njit(cache=True, nogil=True)
def _box_numba(lines: NDArray[np.uint8], reach: int, inner: int, outer: int) -> NDArray[np.uint8]:
    """`_box_torch` for a CPU, where a trip through memory for every operation is too slow."""
    count, length, step = lines.shape
    size, margin = length * step, reach * step
    result = lines.copy().reshape(count, size)
    padded = np.empty(size + 2 * margin, np.uint8)
    total = np.empty(size, np.uint32)
    centre, last = padded[margin:], padded[2 * margin :]
    for line in result:
        for _ in range(BOX_PASSES):
            for start in range(0, margin, step):
                for i in range(step):
                    padded[start + i] = line[i]
                    centre[size + start + i] = line[size - step + i]
            for i in range(size):
                total[i] = centre[i] = line[i]
            for shift in range(step, margin, step):
                before, after = padded[margin - shift :], padded[margin + shift :]
                for i in range(size):
                    total[i] += before[i] + after[i]
            for i in range(size):
                # The casts keep Numba's vectors 32 bits wide.
                within = np.uint32(total[i] * np.uint32(inner))
                beyond = np.uint32((padded[i] + last[i]) * np.uint32(outer))
                line[i] = np.uint32(within + beyond + np.uint32(1 << (BOX_BITS - 1))) >> BOX_BITS
    return result.reshape(lines.shape)


def opencv_blur(images: Array, kernel: int = 31) -> Tensor:
    """OpenCV's `GaussianBlur(image, (kernel, kernel), 0)` of (N, H, W, 3) uint8."""
    images = as_images(images)
    if kernel < 1 or kernel % 2 != 1:
        raise SimonError(f"kernel must be a positive odd number, not {kernel}")
    _, height, width, _ = images.shape
    # The sums need 24 bits, which float32 has unless a GPU is set to multiply in TF32.
    dtype = torch.float32 if images.is_cpu else torch.float64
    down, across = (_opencv_filter(kernel, size).to(images.device, dtype) for size in (height, width))

    def blur(images: Tensor) -> Tensor:
        planes = images.permute(0, 3, 1, 2).contiguous().to(dtype)
        return torch.stack((down @ planes @ across.T).add_(0.5).byte().unbind(1), dim=3)

    return in_blocks(blur, block_size(images.device, height * width), images.new_empty(images.shape), images)


def _opencv_filter(kernel: int, size: int) -> Tensor:
    """The filter along one axis as a (size, size) matrix, with the borders mirrored about the edge pixel."""
    reach = kernel // 2
    bell = np.exp(-0.5 * (np.arange(-reach, reach + 1) / (0.15 * kernel + 0.35)) ** 2)
    # Each tap passes its rounding error on to the next, and the centre takes what is left.
    side = SMALL_KERNELS.get(kernel, np.diff(np.round(256 * bell.cumsum()[:reach] / bell.sum()), prepend=0))
    taps = np.array([*side, 256 - 2 * sum(side), *side[::-1]]) / 256
    sources = np.lib.stride_tricks.sliding_window_view(np.pad(np.arange(size), reach, "reflect"), kernel)
    matrix = np.zeros((size, size))
    np.add.at(matrix, (np.arange(size)[:, None], sources), taps)
    return torch.from_numpy(matrix)
