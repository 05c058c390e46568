"""What BiRefNet and SUM share: loading, and the way from 8-bit images to maps of the same size."""

from pathlib import Path
from typing import Self, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from simon.core.hardware import Precision, best_device, compute_dtype, without_tf32
from simon.networks.checkpoint import check_tensors, load_strictly, read_tensors
from simon.vision.arrays import Array, as_images

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)
PILLOW_FIXED_POINT = 2**22


class Foldable(nn.Module):
    """A module that is built in the checkpoint's form, and runs in a cheaper, equivalent one."""

    def fold(self) -> None:
        """Rewrite the loaded float32 weights. This is called once, on children before their parent."""
        raise NotImplementedError


def fold_norm(conv: nn.Module, norm: nn.Module) -> nn.Conv2d:
    """Return one convolution that does the work of `conv` and then the batch norm `norm`."""
    return nn.utils.fuse_conv_bn_eval(cast(nn.Conv2d, conv), cast(nn.BatchNorm2d, norm))


class DensePredictor(nn.Module):
    """A network whose `forward` takes normalised (N, 3, size, size) to logits (N, 1, size, size)."""

    size: int
    batch_size: int
    device: torch.device
    dtype: torch.dtype

    @classmethod
    def check_file(cls, path: str | Path) -> None:
        """Raise what `from_file` would about this file, without reading its values."""
        check_tensors(cls._skeleton(), read_tensors(path), path)

    @classmethod
    def _skeleton(cls) -> Self:
        """Return the network in the checkpoint's form, with no memory for its weights."""
        with torch.device("meta"):
            return cls().eval().requires_grad_(False)

    @classmethod
    @torch.no_grad()
    def _load(cls, path: str | Path, precision: Precision, device: torch.device | str | None) -> Self:
        network = cls._skeleton()
        network.device = best_device() if device is None else torch.device(device)
        network.dtype = compute_dtype(precision, network.device)
        load_strictly(network, read_tensors(path), path)
        for module in reversed(list(network.modules())):
            if isinstance(module, Foldable):
                module.fold()
        # Layers take the working dtype. Buffers are the constants that need float32.
        for parameter in network.parameters():
            layout = torch.channels_last if parameter.ndim == 4 else torch.preserve_format
            parameter.data = parameter.to(network.dtype, memory_format=layout)
        return network.requires_grad_(False).to(network.device)

    @torch.no_grad()
    def predict(self, images: Array) -> Tensor:
        """Return (N, H, W) float32 maps in [0, 1] of (N, H, W, 3) uint8 images, on the images' device."""
        images = as_images(images)
        count, height, width, _ = images.shape
        maps = torch.empty(count, height, width, dtype=torch.float32, device=images.device)
        # Large photographs go in smaller batches, since they are resized in float64.
        batch_size = max(1, min(self.batch_size, 2**24 // (height * width)))
        # Denied TF32, cuDNN doubles a float32 BiRefNet's time and takes 30 GB of workspace.
        with (
            without_tf32(use_cudnn=self.dtype != torch.float32),
            torch.autocast(self.device.type, enabled=False),
        ):
            for start in range(0, count, batch_size):
                pixels = images[start : start + batch_size]
                logits = self(_normalise(resize_like_pillow(pixels.to(self.device), self.size)))
                resized = F.interpolate(logits.sigmoid(), (height, width), mode="bilinear")
                maps[start : start + batch_size] = resized[:, 0].clamp(0, 1)
        return maps


def resize_like_pillow(images: Tensor, size: int) -> Tensor:
    """Resize (N, H, W, 3) to (N, 3, size, size) float32 exactly as Pillow's bilinear filter does."""
    _, height, width, _ = images.shape
    # Each pass rounds to 8 bits, so their order matters. Pillow 13 shrinks tall images vertically first.
    if height - size > 2 * max(width - size, 0):
        transposed = resize_like_pillow(images.transpose(1, 2), size)
        return transposed.mT.contiguous(memory_format=torch.channels_last)
    planes = images.permute(0, 3, 1, 2).double()
    planes = _resize_rows(planes, size).mT
    planes = _resize_rows(planes, size).mT
    return planes.to(torch.float32, memory_format=torch.channels_last)


def _resize_rows(planes: Tensor, size: int) -> Tensor:
    """Resize the last axis of float64 planes, and round to whole grey levels."""
    length = planes.shape[-1]
    scale = length / size
    old_centres = torch.arange(length, device=planes.device).double() + 0.5
    new_centres = (torch.arange(size, device=planes.device).double() + 0.5) * scale
    weights = (1 - (old_centres[:, None] - new_centres).abs() / max(scale, 1)).clamp(min=0)
    weights = (weights / weights.sum(0) * PILLOW_FIXED_POINT + 0.5).floor() / PILLOW_FIXED_POINT
    return (planes.contiguous() @ weights).add_(0.5).floor_()


def _normalise(planes: Tensor) -> Tensor:
    mean, deviation = planes.new_tensor([IMAGENET_MEAN, IMAGENET_DEVIATION])[..., None, None]
    return planes.div(255).sub_(mean).div_(deviation)
