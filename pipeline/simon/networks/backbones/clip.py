"""CLIP's image tower, built by open_clip and tuned for inference."""

from contextlib import nullcontext
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from simon.core.hardware import Precision, best_device, compute_dtype, without_tf32
from simon.networks.backbones.clip_towers import describe, skeleton, visual_tensors
from simon.networks.backbones.layers import images_at_once
from simon.networks.checkpoint import check_tensors, load_strictly
from simon.networks.winograd import WinogradConv2d
from simon.vision.arrays import Array, as_images, in_blocks

SIDE = 224


class CLIP:
    """Embeds images. Make one with `from_file`."""

    def __init__(
        self, tower: Any, width: int, colours: dict[str, Any], dtype: torch.dtype, device: torch.device
    ) -> None:
        self.dtype = dtype
        self.device = device
        self.width = width
        self.size = tower.image_size
        if not isinstance(self.size, tuple):
            self.size = (self.size, self.size)
        self.mean = 255 * torch.tensor(colours["mean"], device=device)
        self.deviation = 255 * torch.tensor(colours["std"], device=device)
        self.tower = _wrap(tower.eval(), dtype, device).to(device)
        self.blocks: list[nn.Module] = self.tower.blocks

    @classmethod
    def from_file(
        cls,
        path: str | Path,
        architecture: str = "RN50",
        pretrained: str = "openai",
        precision: Precision = "auto",
        device: torch.device | str | None = None,
    ) -> Self:
        """Load an open_clip checkpoint. Its tag, `pretrained`, decides activation and normalisation."""
        device = best_device() if device is None else torch.device(device)
        config, recipe = describe(architecture, pretrained)
        empty = skeleton(architecture, config, recipe["quick_gelu"])
        load_strictly(empty, visual_tensors(path, empty), path)
        return cls(empty["visual"], config["embed_dim"], recipe, compute_dtype(precision, device), device)

    @staticmethod
    def check_file(path: str | Path, architecture: str = "RN50", pretrained: str = "openai") -> None:
        """Raise what `from_file` would about this file, without loading it."""
        config, _recipe = describe(architecture, pretrained)
        empty = skeleton(architecture, config, quick_gelu=False)
        check_tensors(empty, visual_tensors(path, empty), path)

    @torch.no_grad()
    def embed(self, images: Array) -> Tensor:
        """Return (N, D) float32 embeddings of (N, 224, 224, 3) uint8, not normalised, on its device."""
        images = as_images(images, ("N", SIDE, SIDE))

        def embed(images: Tensor) -> Tensor:
            pixels = ((images - self.mean) / self.deviation).permute(0, 3, 1, 2)
            if self.size != (SIDE, SIDE):
                pixels = F.interpolate(pixels, self.size, mode="bicubic", antialias=True)
            return self.tower.forward(pixels)

        embeddings = torch.empty(len(images), self.width, device=self.device)
        with without_tf32() if self.dtype == torch.float32 else nullcontext():
            in_blocks(embed, images_at_once(self.device), embeddings, images)
        return embeddings.to(images.device)


def _wrap(tower: Any, dtype: torch.dtype, device: torch.device) -> "_ResNet | _Timm | _Transformer":
    """Return the tower as a module from (N, 3, H, W) to float32 (N, D), which lists its `blocks`."""
    from open_clip.modified_resnet import ModifiedResNet
    from open_clip.timm_model import TimmModel

    if isinstance(tower, ModifiedResNet):
        return _ResNet(tower, dtype, device)
    if isinstance(tower, TimmModel):
        return _Timm(tower, dtype)
    return _Transformer(tower, dtype)


class _Timm(nn.Module):
    """One of timm's networks. Its transformers have `blocks`, and its convolutional networks `stages`."""

    def __init__(self, tower: Any, dtype: torch.dtype) -> None:
        super().__init__()
        self.tower = tower
        self.dtype = dtype
        self.blocks = list(getattr(tower.trunk, "blocks", None) or getattr(tower.trunk, "stages", []))

    def forward(self, pixels: Tensor) -> Tensor:
        with torch.autocast(pixels.device.type, self.dtype, enabled=self.dtype != torch.float32):
            embeddings: Tensor = self.tower(pixels)
        return embeddings.float()


class _Transformer(nn.Module):
    """A ViT. Autocast keeps its residual stream and norms in float32."""

    def __init__(self, tower: Any, dtype: torch.dtype) -> None:
        super().__init__()
        self.tower = tower
        self.dtype = dtype
        # The projection is taken out of the tower, so that it runs in float32.
        self.projection: Tensor = tower.proj
        tower.proj = None
        self.blocks = list(tower.transformer.resblocks)
        tower.ln_pre.register_forward_pre_hook(lambda _module, inputs: inputs[0].float())

    def forward(self, pixels: Tensor) -> Tensor:
        with torch.autocast(pixels.device.type, self.dtype, enabled=self.dtype != torch.float32):
            pooled: Tensor = self.tower(pixels)
        return pooled.float() @ self.projection


class _ResNet(nn.Module):
    """A ResNet with its norms folded, channels last. The stem and the pooling stay float32."""

    def __init__(self, tower: Any, dtype: torch.dtype, device: torch.device) -> None:
        super().__init__()
        for module in list(tower.modules()):
            children = list(module.named_children())
            for (name, child), (next_name, following) in pairwise(children):
                if isinstance(child, nn.Conv2d) and isinstance(following, nn.BatchNorm2d):
                    setattr(module, name, fuse_conv_bn_eval(child, following))
                    setattr(module, next_name, nn.Identity())
        self.tower = tower.requires_grad_(False).to(memory_format=torch.channels_last)
        self.dtype = dtype
        self.stages = nn.Sequential(tower.layer1, tower.layer2, tower.layer3, tower.layer4)
        self.blocks = list(self.stages)
        if dtype != torch.float32:
            self._round_stages()
        elif device.type == "cpu":
            self._use_winograd()

    def _use_winograd(self) -> None:
        """Speed up the 3 x 3 convolutions, which are half of the work. On a GPU, cuDNN sees to that."""
        for module in list(self.stages.modules()):
            for name, child in module.named_children():
                if isinstance(child, nn.Conv2d) and WinogradConv2d.suits(child):
                    setattr(module, name, WinogradConv2d(child))

    def _round_stages(self) -> None:
        """Reduce the stages' precision, moving each bias so that the answer to a grey image stays the same.

        A rounded weight shifts all of a plain region alike, so its error does not average out as that of
        an activation does. Uncorrected, the cosine to the float32 embedding falls to 0.995 on such images.
        """

        def correct(layer: Any, inputs: tuple[Tensor], _: Tensor) -> None:
            error = layer.weight - layer.weight.to(self.dtype)
            layer.bias += error.sum(dim=(2, 3)) @ inputs[0].mean(dim=(0, 2, 3))

        layers = [layer for layer in self.stages.modules() if isinstance(layer, nn.Conv2d)]
        hooks = [layer.register_forward_hook(correct) for layer in layers]
        grey_image = layers[0].weight.new_zeros(1, 3, SIDE, SIDE)
        self.stages(self.tower.stem(grey_image))
        for hook in hooks:
            hook.remove()
        self.stages.to(self.dtype)

    def forward(self, pixels: Tensor) -> Tensor:
        return self._pool(self.stages(self.tower.stem(pixels).to(self.dtype)).float())

    def _pool(self, features: Tensor) -> Tensor:
        """Pool (N, C, h, w) to (N, D) by attention, for the one query whose answer is kept.

        With one query, the key projection can move onto it and the value projection after the weighted sum,
        which saves a tenth of the network's work. The key bias shifts all scores alike.
        """
        pool = self.tower.attnpool
        tokens = features.flatten(2).mT
        tokens = torch.cat([tokens.mean(dim=1, keepdim=True), tokens], dim=1) + pool.positional_embedding
        query = pool.q_proj(tokens[:, 0]).unflatten(1, (pool.num_heads, -1))
        keys = pool.k_proj.weight.unflatten(0, (pool.num_heads, -1))
        values = pool.v_proj.weight.unflatten(0, (pool.num_heads, -1))
        # The axes are n for images, h for heads, d for a head's features and c for the tokens' channels.
        scores = torch.einsum("nhd,hdc->nhc", query * query.shape[2] ** -0.5, keys) @ tokens.mT
        answer = torch.einsum("nhc,hdc->nhd", scores.softmax(dim=2) @ tokens, values)
        embeddings: Tensor = pool.c_proj(answer.flatten(1) + pool.v_proj.bias)
        return embeddings
