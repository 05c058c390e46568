"""Mattes and saliency maps from DINOv2's maps on the patch grid."""

import torch
import torch.nn.functional as F
from torch import Tensor

from simon.vision.arrays import Array, as_floats

MAPS = ("attention", "component")


def patch_maps(features: Tensor, attention: Tensor) -> Tensor:
    attention = attention.mean(dim=1)
    unit = F.normalize(features.flatten(1, 2), dim=2)
    centred = unit - unit.mean(dim=1, keepdim=True)
    component = torch.linalg.eigh(centred @ centred.mT)[1][..., -1].view_as(attention)
    component = component * (component * attention).sum(dim=(1, 2), keepdim=True).sign()
    return torch.stack([attention, component * 4], dim=1)


def matte_from_patches(patches: Array, size: int) -> Tensor:
    patches = as_floats(patches, "patches", ("N", 2, "g", "g"))
    return (20 * F.interpolate(patches[:, 1:], size, mode="bicubic")[:, 0]).sigmoid()


def saliency_from_patches(patches: Array, size: int) -> Tensor:
    patches = as_floats(patches, "patches", ("N", 2, "g", "g"))
    attention = F.interpolate(patches[:, :1], size, mode="bilinear")[:, 0]
    return attention / attention.amax(dim=(1, 2), keepdim=True)
