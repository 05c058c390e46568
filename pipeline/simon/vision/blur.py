"""Pillow's and OpenCV's 8-bit Gaussian blurs, bit for bit, on batches and on any device."""

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from simon.core.errors import SimonError
from simon.vision.arrays import Array, as_images, block_size, in_blocks

BOX_PASSES = 3
BOX_BITS = 24  # Pillow's weights are in units of 2 ** -24.

# OpenCV tabulates its smallest kernels. These are the taps before the centre, out of 256.
SMALL_KERNELS = {3: [64], 5: [16, 64], 7: [8, 28, 56], 9: [4, 13, 30, 51]}


def pillow_blur(planes: Tensor, sigma: float) -> Tensor:
    """Return Pillow's `GaussianBlur(sigma)` of (..., H, W) uint8: box filters across and then down."""
    if sigma == 0:
        return planes
    height, width = planes.shape[-2:]
    box = _extended_box(sigma)
    across = _box_filter(planes.reshape(-1, width, 1), box)
    down = _box_filter(across.reshape(-1, height, width), box)
    return down.view(planes.shape)


def _box_filter(lines: Tensor, box: tuple[int, int, int]) -> Tensor:
    """Run all the box's passes along the middle axis of (line, length, step) uint8."""
    lines = lines.contiguous()
    if lines.is_cpu:
        return torch.from_numpy(_box_numba(lines.numpy(), *box))
    return _box_torch(lines, *box)


def _extended_box(sigma: float) -> tuple[int, int, int]:
    """Return the box's reach from its centre, the weight of its inner taps, and that of its two end taps."""
    # The arithmetic is float32 throughout, to round as Pillow does.
    variance = np.float32(sigma) ** 2 / BOX_PASSES
    whole = int((np.sqrt(12 * variance + 1) - 1) / 2)
    inner_taps = 2 * whole + 1
    fraction = inner_taps * (whole * (whole + 1) - 3 * variance) / (6 * (variance - (whole + 1) ** 2))
    inner = int(2**BOX_BITS / (2 * (whole + fraction) + 1))
    return whole + 1, inner, (2**BOX_BITS - inner_taps * inner) // 2


def _box_torch(lines: Tensor, reach: int, inner: int, outer: int) -> Tensor:
    """Filter along the middle axis of (line, length, step) uint8, with the ends repeated."""
    length = lines.shape[1]
    padding = torch.arange(-reach, length + reach, device=lines.device).clamp(0, length - 1)
    for _ in range(BOX_PASSES):
        first, *middle, last = lines[:, padding].unfold(1, 2 * reach + 1, 1).unbind(3)
        total = first.int().add_(last).mul_(outer).add_(1 << (BOX_BITS - 1))
        for tap in middle:
            total.add_(tap, alpha=inner)
        lines = (total >> BOX_BITS).byte()  # The sum may wrap into the sign bit, which this cast undoes.
    return lines


@numba.njit(cache=True, nogil=True)
def _box_numba(lines: NDArray[np.uint8], reach: int, inner: int, outer: int) -> NDArray[np.uint8]:
    """Do what `_box_torch` does on a CPU, where a trip through memory for every operation is too slow."""
    count, length, step = lines.shape
    size = length * step
    margin = reach * step
    result = lines.copy().reshape(count, size)
    padded = np.empty(size + 2 * margin, np.uint8)
    total = np.empty(size, np.uint32)
    # For position i, the box's first tap is padded[i], its centre is centre[i], and its last tap is last[i].
    centre = padded[margin:]
    last = padded[2 * margin :]
    for line in result:
        for _ in range(BOX_PASSES):
            # The margins repeat the line's ends.
            for start in range(0, margin, step):
                for i in range(step):
                    padded[start + i] = line[i]
                    centre[size + start + i] = line[size - step + i]
            for i in range(size):
                total[i] = centre[i] = line[i]
            for shift in range(step, margin, step):
                before = padded[margin - shift :]
                after = padded[margin + shift :]
                for i in range(size):
                    total[i] += before[i] + after[i]
            for i in range(size):
                # The casts keep Numba's vectors 32 bits wide.
                within = np.uint32(total[i] * np.uint32(inner))
                beyond = np.uint32((padded[i] + last[i]) * np.uint32(outer))
                line[i] = np.uint32(within + beyond + np.uint32(1 << (BOX_BITS - 1))) >> BOX_BITS
    return result.reshape(lines.shape)


def opencv_blur(images: Array, kernel: int = 31) -> Tensor:
    """Return OpenCV's `GaussianBlur(image, (kernel, kernel), 0)` of (N, H, W, 3) uint8."""
    images = as_images(images)
    if kernel < 1 or kernel % 2 != 1:
        raise SimonError(f"kernel must be a positive odd number, not {kernel}")
    _, height, width, _ = images.shape
    # The sums need 24 bits, which float32 has unless a GPU is set to multiply in TF32.
    dtype = torch.float32 if images.is_cpu else torch.float64
    down = _opencv_filter(kernel, height).to(images.device, dtype)
    across = _opencv_filter(kernel, width).to(images.device, dtype)

    def blur(images: Tensor) -> Tensor:
        planes = images.permute(0, 3, 1, 2).contiguous().to(dtype)
        blurred = (down @ planes @ across.T).add_(0.5).byte()
        return torch.stack(blurred.unbind(1), dim=3)

    return in_blocks(blur, block_size(images.device, height * width), images.new_empty(images.shape), images)


def _opencv_filter(kernel: int, size: int) -> Tensor:
    """Return the filter along one axis as a (size, size) matrix. Borders are mirrored about their pixel."""
    mirrored = np.pad(np.arange(size), kernel // 2, "reflect")
    sources = np.lib.stride_tricks.sliding_window_view(mirrored, kernel)  # (size, kernel)
    matrix = np.zeros((size, size))
    np.add.at(matrix, (np.arange(size)[:, None], sources), _opencv_taps(kernel))
    return torch.from_numpy(matrix)


def _opencv_taps(kernel: int) -> NDArray[np.float64]:
    """Return the kernel's weights, which are multiples of 1 / 256 and sum to 1."""
    if kernel in SMALL_KERNELS:
        before_centre = np.array(SMALL_KERNELS[kernel])
    else:
        reach = kernel // 2
        sigma = 0.15 * kernel + 0.35
        bell = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
        # Each tap passes its rounding error on to the next, and the centre takes what is left.
        before_centre = np.diff(np.round(256 * bell.cumsum()[:reach] / bell.sum()), prepend=0)
    centre = 256 - 2 * before_centre.sum()
    return np.array([*before_centre, centre, *before_centre[::-1]], dtype=np.float64) / 256
