"""The plain ways of degrading a whole image that other methods embed."""

import torch
import torch.nn.functional as F
from torch import Tensor

from simon.vision.arrays import Array, as_images, random_rows, require_choice
from simon.vision.blur import opencv_blur
from simon.vision.choices import FILTER_SIZES


def filter_images(images: Array, view: str, seeds: Array | None = None) -> Tensor:
    """(N, H, W, 3) uint8 under a view such as `blur 31`. `seeds` has an integer an image, for `noise`."""
    images = as_images(images)
    name, _, size = view.partition(" ")
    require_choice("view", name, tuple(FILTER_SIZES))
    if name == "sharp":
        return images
    if name == "noise":
        seeds = torch.as_tensor(torch.arange(len(images)) if seeds is None else seeds, device=images.device)
        return (images + int(size) * random_rows(torch.randn, seeds, images.shape[1:])).clamp_(0, 255).byte()
    return _FILTERS[name](images, int(size))


def _radial_blur(images: Tensor, kernel: int) -> Tensor:
    """UBP's prior: half sharp at the centre, and fading into the blur towards the corners."""
    y, x = (torch.arange(size, device=images.device) - size // 2 for size in images.shape[1:3])
    distance = (y[:, None] ** 2 + x**2).sqrt()
    sharp_share = 0.5 * (-3 * (distance / distance[-1, -1]).clamp(max=1)).exp()
    return opencv_blur(images, kernel).float().lerp_(images.float(), sharp_share[..., None]).round_().byte()


def _resize(images: Tensor, size: list[int], mode: str = "bilinear", antialias: bool = False) -> Tensor:
    planes = F.interpolate(images.permute(0, 3, 1, 2).float(), size, mode=mode, antialias=antialias)
    return planes.add_(0.5).byte().permute(0, 2, 3, 1).contiguous()


def _reduced(images: Tensor, factor: int) -> list[int]:
    return [max(1, size // factor) for size in images.shape[1:3]]


def _shrink(images: Tensor, factor: int) -> Tensor:
    # Pillow resizes across and then down, and rounds after each.
    (height, width), (rows, columns) = images.shape[1:3], _reduced(images, factor)
    for size in ([height, columns], [rows, columns], [rows, width], [height, width]):
        images = _resize(images, size, antialias=True)
    return images


def _mosaic(images: Tensor, factor: int) -> Tensor:
    return _resize(_resize(images, _reduced(images, factor)), list(images.shape[1:3]), "nearest")


_FILTERS = {"blur": opencv_blur, "radial-blur": _radial_blur, "shrink": _shrink, "mosaic": _mosaic}
