"""DINOv2 (Oquab et al., 2024), as a backbone and as a light source of both mattes and saliency.

The layers are named as in the `model.safetensors` of facebook/dinov2-small.
"""

from pathlib import Path
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from simon.core.hardware import Precision, best_device, compute_dtype
from simon.networks.checkpoint import check_tensors, load_strictly, read_tensors
from simon.networks.dense import IMAGENET_DEVIATION, IMAGENET_MEAN
from simon.vision.arrays import Array, as_images, in_blocks
from simon.vision.objectness import objectness
from simon.vision.patches import MAPS

SIZES = {"small": (384, 12), "base": (768, 12), "large": (1024, 24)}  # (width, depth)
HEAD_WIDTH = 64
PATCH = 14  # A patch is this many pixels square.
# An image is this many patches square here, and was more in training.
GRID = 16
TRAINED_GRID = 37


def _group(**members: nn.Module | nn.Parameter) -> Any:
    """Return a module that only holds its members, so that they get the checkpoint's names."""
    group = nn.Module()
    for name, member in members.items():
        setattr(group, name, member)
    return group


def _parameter(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.zeros(shape))


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(width, eps=1e-6)
        self.norm2 = nn.LayerNorm(width, eps=1e-6)
        self.layer_scale1 = _group(lambda1=_parameter(width))
        self.layer_scale2 = _group(lambda1=_parameter(width))
        self.attention = _group(
            attention=_group(
                query=nn.Linear(width, width), key=nn.Linear(width, width), value=nn.Linear(width, width)
            ),
            output=_group(dense=nn.Linear(width, width)),
        )
        self.mlp = _group(fc1=nn.Linear(width, 4 * width), fc2=nn.Linear(4 * width, width))

    def forward(self, tokens: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor]:
        """Return the new tokens, which stay float32, and the queries and keys (N, head, token, 64)."""
        normed = self.norm1(tokens).to(dtype)
        query, key, value = (
            layer(normed).unflatten(2, (-1, HEAD_WIDTH)).transpose(1, 2)
            for layer in self.attention.attention.children()
        )
        attended = F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        tokens = tokens.addcmul(self.attention.output.dense(attended), self.layer_scale1.lambda1)
        hidden = F.gelu(self.mlp.fc1(self.norm2(tokens).to(dtype)))
        return tokens.addcmul(self.mlp.fc2(hidden), self.layer_scale2.lambda1), query, key


class DINOv2(nn.Module):
    """Finds the object in each image, on a 16 x 16 grid. Make one with `from_file`."""

    maps = MAPS

    def __init__(self, size: str = "small") -> None:
        super().__init__()
        width, depth = SIZES[size]
        self.dtype = torch.float32
        self.embeddings = _group(
            cls_token=_parameter(1, 1, width),
            mask_token=_parameter(1, width),  # Only training uses it.
            position_embeddings=_parameter(1, 1 + TRAINED_GRID**2, width),
            patch_embeddings=_group(projection=nn.Conv2d(3, width, PATCH, stride=PATCH)),
        )
        self.encoder = _group(layer=nn.ModuleList(_Block(width) for _ in range(depth)))
        self.layernorm = nn.LayerNorm(width, eps=1e-6)

    @classmethod
    def from_file(
        cls,
        path: str | Path,
        precision: Precision = "auto",
        device: torch.device | str | None = None,
        size: str = "small",
    ) -> Self:
        device = best_device() if device is None else torch.device(device)
        with torch.device("meta"):
            network = cls(size)
        load_strictly(network, read_tensors(path), path)
        network.dtype = compute_dtype(precision, device)
        for module in network.modules():
            if isinstance(module, nn.Linear):
                module.to(network.dtype)
        return network.eval().requires_grad_(False).to(device)

    @classmethod
    def check_file(cls, path: str | Path, size: str = "small") -> None:
        """Raise what `from_file` would about this file, without loading it."""
        with torch.device("meta"):
            network = cls(size)
        check_tensors(network, read_tensors(path), path)

    @property
    def device(self) -> torch.device:
        return self.layernorm.weight.device

    @property
    def blocks(self) -> list[nn.Module]:
        return list(self.encoder.layer)

    def embed(self, images: Tensor) -> Tensor:
        """Return the class token (N, D) of (N, H, W, 3) uint8 images."""
        tokens, _query, _key = self._tokens(as_images(images))
        return tokens[:, 0]

    def predict(self, images: Array) -> Tensor:
        """Return the `maps` (N, 2, 16, 16) of (N, H, W, 3) uint8 images, as float32 on their device."""
        images = as_images(images)

        def predict(images: Tensor) -> Tensor:
            features, attention = self(images)
            return torch.stack([attention, objectness(features, attention)], dim=1)

        maps = torch.empty(len(images), len(self.maps), GRID, GRID, device=self.device)
        in_blocks(predict, 4 if maps.is_cpu else 256, maps, images)
        return maps.to(images.device)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Return the patches' features (N, 16, 16, D), and the class token's attention to them (N, 16, 16).

        The attention is that of the last layer, averaged over its heads.
        """
        tokens, query, key = self._tokens(images)
        scores = (query[:, :, :1].float() * key).sum(dim=3) * key.shape[3] ** -0.5
        attention = scores.softmax(dim=2).mean(dim=1)[:, 1:]
        return tokens[:, 1:].unflatten(1, (GRID, GRID)), attention.unflatten(1, (GRID, GRID))

    def _tokens(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the final tokens, of which the class token is first, and the last queries and keys."""
        tokens = self._input_tokens(images)
        for block in self.encoder.layer:
            tokens, query, key = block(tokens, self.dtype)
        return self.layernorm(tokens), query, key

    def _input_tokens(self, images: Tensor) -> Tensor:
        mean, deviation = 255 * torch.tensor([IMAGENET_MEAN, IMAGENET_DEVIATION], device=images.device)
        pixels = ((images - mean) / deviation).permute(0, 3, 1, 2)
        if pixels.shape[2:] != (GRID * PATCH, GRID * PATCH):
            pixels = F.interpolate(pixels, GRID * PATCH, mode="bilinear", antialias=True)
        # The convolution is run as a matrix product, which cuDNN cannot round to TF32.
        squares = pixels.unfold(2, PATCH, PATCH).unfold(3, PATCH, PATCH)
        patches = squares.movedim(1, 3).flatten(3).flatten(1, 2)  # (N, patch, colour * row * column)
        projection = self.embeddings.patch_embeddings.projection
        tokens = F.linear(patches, projection.weight.flatten(1), projection.bias)

        positions = self.embeddings.position_embeddings
        trained = positions[:, 1:].mT.unflatten(2, (TRAINED_GRID, TRAINED_GRID))
        tokens += F.interpolate(trained, GRID, mode="bicubic").flatten(2).mT
        class_token = self.embeddings.cls_token + positions[:, :1]
        return torch.cat([class_token.expand(len(tokens), 1, -1), tokens], dim=1)
