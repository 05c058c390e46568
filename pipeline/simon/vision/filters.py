"""The plain ways of degrading a whole image that other methods embed. Images are (N, H, W, 3) uint8."""

import torch
import torch.nn.functional as F
from torch import Tensor

from simon.vision.arrays import Array, as_images, as_seeds, random_rows, require_choice
from simon.vision.blur import opencv_blur
from simon.vision.choices import FILTER_SIZES


def filter_images(images: Array, view: str, seeds: Array | None = None) -> Tensor:
    """Return (N, H, W, 3) uint8 images as a view such as `blur 31` shows them.

    `seeds` has an integer for each image, from which the view `noise` draws.
    """
    images = as_images(images)
    name, _, size = view.partition(" ")
    require_choice("view", name, tuple(FILTER_SIZES))
    if name == "sharp":
        return images
    if name == "noise":
        return _add_noise(images, int(size), as_seeds(seeds, len(images)).to(images.device))
    return _FILTERS[name](images, int(size))


def _add_noise(images: Tensor, deviation: int, seeds: Tensor) -> Tensor:
    noise = deviation * random_rows(torch.randn, seeds, images.shape[1:])
    return (images + noise).clamp_(0, 255).byte()


def _radial_blur(images: Tensor, kernel: int) -> Tensor:
    """Apply UBP's prior, which is half sharp at the centre and fades into the blur towards the corners."""
    _, height, width, _ = images.shape
    y = torch.arange(height, device=images.device) - height // 2
    x = torch.arange(width, device=images.device) - width // 2
    distance = (y[:, None] ** 2 + x**2).sqrt()
    to_corner = distance[-1, -1]
    sharp_share = 0.5 * (-3 * (distance / to_corner).clamp(max=1)).exp()
    return opencv_blur(images, kernel).float().lerp_(images.float(), sharp_share[..., None]).round_().byte()


def _shrink(images: Tensor, factor: int) -> Tensor:
    """Shrink the images by a factor, and enlarge them smoothly to their own size again."""
    _, height, width, _ = images.shape
    rows, columns = _reduced_size(images, factor)
    # Pillow resizes across and then down, and rounds after each.
    for size in (height, columns), (rows, columns), (rows, width), (height, width):
        images = _resize(images, size, antialias=True)
    return images


def _mosaic(images: Tensor, factor: int) -> Tensor:
    """Turn the images into plain squares that are `factor` pixels wide."""
    _, height, width, _ = images.shape
    reduced = _resize(images, _reduced_size(images, factor))
    return _resize(reduced, (height, width), mode="nearest")


def _reduced_size(images: Tensor, factor: int) -> tuple[int, int]:
    _, height, width, _ = images.shape
    return max(1, height // factor), max(1, width // factor)


def _resize(images: Tensor, size: tuple[int, int], mode: str = "bilinear", antialias: bool = False) -> Tensor:
    planes = F.interpolate(images.permute(0, 3, 1, 2).float(), size, mode=mode, antialias=antialias)
    return planes.add_(0.5).byte().permute(0, 2, 3, 1).contiguous()


# Each takes the images and the number that follows the view's name.
_FILTERS = {"blur": opencv_blur, "radial-blur": _radial_blur, "shrink": _shrink, "mosaic": _mosaic}
