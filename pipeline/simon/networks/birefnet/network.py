"""BiRefNet (Zheng et al., 2024) for inference: a photograph's foreground matte.

Attribute names are the published checkpoint's. Maps are (N, C, H, W), stored channels last.
"""

from collections import OrderedDict
from pathlib import Path
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from simon.core.errors import SimonError
from simon.core.hardware import Precision
from simon.networks.birefnet.deformable import WIDTH, DeformablePyramid
from simon.networks.birefnet.swin import Swin
from simon.networks.dense import DensePredictor, Foldable, fold_norm


def _conv3(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1)


def _resize(maps: Tensor, side: int) -> Tensor:
    return F.interpolate(maps, side, mode="bilinear", align_corners=True)


def _tiles(images: Tensor, side: int) -> Tensor:
    """Return the images cut into tiles of `side` pixels, which are stacked as channels."""
    tiles = images.unfold(2, side, side).unfold(3, side, side)
    return tiles.permute(0, 4, 5, 1, 2, 3).contiguous().flatten(3).permute(0, 3, 1, 2)


def _image_encoder(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(OrderedDict(conv1=_conv3(inputs, WIDTH), conv_out=_conv3(WIDTH, outputs)))


class RefinementBlock(Foldable):
    """A deformable pyramid between two convolutions."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv_in = _conv3(inputs, WIDTH)
        self.bn_in = nn.BatchNorm2d(WIDTH)
        self.dec_att = DeformablePyramid()
        self.conv_out = _conv3(WIDTH, outputs)
        self.bn_out = nn.BatchNorm2d(outputs)

    def fold(self) -> None:
        self.conv_in = fold_norm(self.conv_in, self.bn_in)
        self.conv_out = fold_norm(self.conv_out, self.bn_out)
        del self.bn_in, self.bn_out

    def forward(self, maps: Tensor) -> Tensor:
        output: Tensor = self.conv_out(self.dec_att(self.conv_in(maps).relu_()))
        return output


class Head(nn.Module):
    """Everything after the last ReLU. It is all linear, so 240 full-size channels fold into 9."""

    def __init__(self, block_conv: nn.Module, image_encoder: nn.Module, last_conv: nn.Module) -> None:
        super().__init__()
        block_weight, block_bias = block_conv.parameters()
        first_weight, first_bias, second_weight, second_bias = image_encoder.parameters()
        last_weight, last_bias = last_conv.parameters()
        block_share, image_share = last_weight.flatten().tensor_split([len(block_bias)])
        self.block_weight = nn.Buffer(torch.tensordot(block_share, block_weight, 1)[None])
        self.bias = nn.Buffer(block_share @ block_bias + image_share @ second_bias + last_bias)
        # Each tap of the second convolution gets a channel. A single 5 x 5 would differ at the border.
        taps = torch.tensordot(image_share, second_weight, 1).flatten(1).T
        self.tap_weight = nn.Buffer(torch.tensordot(taps, first_weight, 1))
        self.tap_bias = nn.Buffer(taps @ first_bias)

    def forward(self, maps: Tensor, images: Tensor) -> Tensor:
        side = images.shape[-1]
        coarse = F.conv2d(maps.float(), self.block_weight, self.bias, padding=1)
        taps = F.conv2d(images.contiguous(), self.tap_weight, self.tap_bias, padding=1)
        # Folding scatters where a convolution gathers, hence the flip.
        return _resize(coarse, side) + F.fold(taps.flip(1).flatten(2), side, 3, padding=1)


class MatteBuilder(Foldable):
    """Turns the backbone's features into the matte's logits, from the coarsest level to the finest.

    The checkpoint calls it `decoder`. Its levels are numbered from the finest, 1, which has a stride of 4.
    At each level, an `ipt_blk` adds detail from the image, a `decoder_block` refines the maps, the
    `gdt_convs` gate them, and a `lateral_block` adds the backbone's features of the next level.
    """

    def __init__(self) -> None:
        super().__init__()
        self.ipt_blk5 = _image_encoder(3072, 384)
        self.decoder_block4 = RefinementBlock(3072 + 384, 1536)
        self.ipt_blk4 = _image_encoder(768, 384)
        self.decoder_block3 = RefinementBlock(1536 + 384, 768)
        self.ipt_blk3 = _image_encoder(192, 192)
        self.decoder_block2 = RefinementBlock(768 + 192, 384)
        self.ipt_blk2 = _image_encoder(48, 96)
        self.decoder_block1 = RefinementBlock(384 + 96, 192)
        self.ipt_blk1 = _image_encoder(3, 48)
        self.conv_out1 = nn.Sequential(nn.Conv2d(192 + 48, 1, 1))
        for level, width in (4, 1536), (3, 768), (2, 384):
            layers = {
                f"lateral_block{level}": nn.Sequential(OrderedDict(conv=nn.Conv2d(width, width, 1))),
                f"gdt_convs_{level}": nn.Sequential(_conv3(width, 16), nn.BatchNorm2d(16), nn.ReLU()),
                f"gdt_convs_attn_{level}": nn.Sequential(nn.Conv2d(16, 1, 1)),
                # Only training runs these two, but the checkpoint has them.
                f"gdt_convs_pred_{level}": nn.Sequential(nn.Conv2d(16, 1, 1)),
                f"conv_ms_spvn_{level}": nn.Conv2d(width, 1, 1),
            }
            for name, layer in layers.items():
                self.add_module(name, layer)

    def fold(self) -> None:
        self.head = Head(self.decoder_block1.conv_out, self.ipt_blk1, self.conv_out1)
        self.decoder_block1.set_submodule("conv_out", nn.Identity())
        for level in 4, 3, 2:
            conv, norm, relu = self.get_submodule(f"gdt_convs_{level}").children()
            self.add_module(f"gdt_convs_{level}", nn.Sequential(fold_norm(conv, norm), relu))

    def forward(self, images: Tensor, features: list[Tensor]) -> Tensor:
        """Return the logits (N, 1, H, W). `features` runs from the finest level, and is emptied."""
        layer = self.get_submodule
        maps = features.pop()
        pixels = images.to(maps.dtype)
        for level in 4, 3, 2, 1:
            detail = layer(f"ipt_blk{level + 1}")(_tiles(pixels, maps.shape[-1]))
            maps = layer(f"decoder_block{level}")(torch.cat([maps, detail], 1))
            if level > 1:
                edges = layer(f"gdt_convs_{level}")(maps)
                maps *= layer(f"gdt_convs_attn_{level}")(edges).sigmoid()
                maps = _resize(maps, 2 * maps.shape[-1])
                maps += layer(f"lateral_block{level}")(features.pop())
        logits: Tensor = self.head(maps, images)
        return logits


class BiRefNet(DensePredictor):
    """Predicts the matte of each image. Make one with `from_file`."""

    def __init__(self) -> None:
        super().__init__()
        self.bb = Swin()
        self.squeeze_module = nn.Sequential(RefinementBlock(5760, 3072))
        self.decoder = MatteBuilder()

    @classmethod
    def from_file(
        cls,
        path: str | Path,
        size: int = 1024,
        precision: Precision = "auto",
        device: torch.device | str | None = None,
    ) -> Self:
        """Load published weights. The network sees each image resized to `size` pixels square."""
        if size <= 0 or size % 32:
            raise SimonError(f"BiRefNet's size must be a positive multiple of 32, not {size}")
        network = cls._load(path, precision, device)
        network.size = size
        pixels_at_once = 2**20 if network.device.type == "cpu" else 2**24 // network.dtype.itemsize
        network.batch_size = max(1, pixels_at_once // size**2)
        return network

    def forward(self, images: Tensor) -> Tensor:
        # The backbone sees each image at two sizes, and each level's features are joined.
        half_size = _resize(images, self.size // 2)
        features = [
            torch.cat([full, _resize(half, full.shape[-1])], 1)
            for full, half in zip(self.bb(images), self.bb(half_size), strict=True)
        ]
        context = [_resize(maps, self.size // 32) for maps in features]
        features[-1] = self.squeeze_module(torch.cat(context, 1))
        logits: Tensor = self.decoder(images, features)
        return logits
