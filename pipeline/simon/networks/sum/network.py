"""SUM (Hosseini et al., 2025) for inference: where people look in a photograph.

A U-Net of Mamba blocks on (N, H, W, C) grids. Attribute names are the published checkpoint's, which the
hub copy and `sum_model.pth` share.
"""

from pathlib import Path
from typing import Self, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from simon.core.hardware import Precision
from simon.networks.dense import DensePredictor, Foldable
from simon.networks.patches import PatchEmbedding, PatchExpansion, PatchMerging
from simon.networks.sum import mixer_numba
from simon.networks.sum.scan import DIRECTIONS, STATES, reading_orders, selective_scan

SIZE = 256
# SUM was trained on four kinds of image and recording, and this is the number of the one that we use.
NATURAL_SCENES_EYE_TRACKING = 1
WIDTHS = (96, 192, 384, 768)
ENCODER_DEPTHS = (2, 2, 27, 2)
DECODER_DEPTHS = (2, 2, 2, 1)


class Mixer(Foldable):
    """Mamba's gated scan, run over the grid in four directions."""

    def __init__(self, width: int) -> None:
        super().__init__()
        inner = 2 * width
        self.rank = width // 16
        self.in_proj = nn.Linear(width, 2 * inner, bias=False)
        self.conv2d = nn.Conv2d(inner, inner, 3, padding=1, groups=inner)
        self.x_proj_weight = nn.Parameter(torch.empty(DIRECTIONS, self.rank + 2 * STATES, inner))
        self.dt_projs_weight = nn.Buffer(torch.empty(DIRECTIONS, inner, self.rank))
        self.dt_projs_bias = nn.Buffer(torch.empty(DIRECTIONS, inner))
        self.A_logs = nn.Buffer(torch.empty(DIRECTIONS * inner, STATES))
        self.Ds = nn.Buffer(torch.empty(DIRECTIONS * inner))
        self.out_norm = nn.LayerNorm(inner)
        self.out_proj = nn.Linear(inner, width, bias=False)

    def fold(self) -> None:
        self.rates = nn.Buffer(-self.A_logs.exp().view(DIRECTIONS, -1, STATES).mT.contiguous())
        self.bypass = nn.Buffer(self.Ds.view(DIRECTIONS, -1).sum(0))
        # Numba's loops want the channels last.
        self.taps = nn.Buffer(self.conv2d.weight[:, 0].permute(1, 2, 0).contiguous())
        self.step_weights = nn.Buffer(self.dt_projs_weight.mT.contiguous())

    def forward(self, grid: Tensor) -> Tensor:
        if grid.is_cpu and grid.dtype == torch.float32:
            return self.mix_in_numba(grid)
        return self.mix_in_torch(grid)

    def mix_in_numba(self, grid: Tensor) -> Tensor:
        """Do what `mix_in_torch` does, without the trips through memory that are slow on a CPU."""
        signal_and_gate = self.in_proj(grid)
        signal = mixer_numba.convolve(signal_and_gate, self.taps, cast(Tensor, self.conv2d.bias))
        projected = F.linear(signal, self.x_proj_weight.flatten(0, 1))
        scanned = mixer_numba.scan(
            signal, projected, self.step_weights, self.dt_projs_bias, self.rates, self.bypass
        )
        mixed: Tensor = self.out_proj(mixer_numba.normalise_and_gate(scanned, self.out_norm, signal_and_gate))
        return mixed

    def mix_in_torch(self, grid: Tensor) -> Tensor:
        signal, gate = self.in_proj(grid).chunk(2, -1)
        planes = F.silu(self.conv2d(signal.contiguous().permute(0, 3, 1, 2)))
        signal = planes.permute(0, 2, 3, 1).flatten(0, 2)  # (token, channel)
        # Projections act on each token alone, so only the scan needs the directions' orders.
        projected = F.linear(signal, self.x_proj_weight.flatten(0, 1)).float()
        projected = projected.view(len(signal), DIRECTIONS, -1).transpose(0, 1)
        steps, write, read = torch.split(projected, [self.rank, STATES, STATES], -1)
        steps = F.softplus(torch.baddbmm(self.dt_projs_bias[:, None], steps, self.dt_projs_weight.mT))
        signal = signal.float()
        orders = reading_orders(grid.shape[1], grid.device)
        scanned = selective_scan(signal, steps, self.rates, write, read, orders).sum(0)
        scanned = scanned.addcmul_(signal, self.bypass).view(gate.shape).to(gate.dtype)
        mixed: Tensor = self.out_proj(self.out_norm(scanned) * F.silu(gate))
        return mixed


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.ln_1 = nn.LayerNorm(width)
        self.self_attention = Mixer(width)

    def forward(self, grid: Tensor) -> Tensor:
        mixed: Tensor = self.self_attention(self.ln_1(grid))
        return grid + mixed


class ConditionedBlock(Block, Foldable):
    """A block that scales and shifts by the kind of image. We have one kind, so it folds away."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.condition = nn.Parameter(torch.empty(4, 128))
        self.mlp = nn.Sequential(
            nn.Linear(128, 128), nn.GELU(), nn.Linear(128, 64), nn.GELU(), nn.Linear(64, 5)
        )

    def fold(self) -> None:
        modulation = self.mlp(self.condition[NATURAL_SCENES_EYE_TRACKING]).tolist()
        shift_in, scale_in, shift_out, scale_out, scale_scan = modulation
        out_norm = self.self_attention.out_norm
        # Scaling a norm's input changes only its sign and the weight of its epsilon.
        out_norm.eps /= (1 + scale_scan) ** 2
        if 1 + scale_scan < 0:
            out_norm.weight.neg_()
        _fold_modulation(self.ln_1, shift_in, scale_in)
        _fold_modulation(out_norm, shift_out, scale_out)


def _fold_modulation(norm: nn.LayerNorm, shift: float, scale: float) -> None:
    """Change a norm so that it returns its former output times 1 + `scale`, plus `shift`."""
    norm.weight.mul_(1 + scale)
    norm.bias.mul_(1 + scale).add_(shift)


def _encoder_stage(width: int, depth: int) -> nn.Sequential:
    stage = nn.Sequential()
    stage.add_module("blocks", nn.Sequential(*(Block(width) for _ in range(depth))))
    if width < WIDTHS[-1]:
        stage.add_module("downsample", PatchMerging(width))
    return stage


def _decoder_stage(width: int, depth: int) -> nn.Sequential:
    stage = nn.Sequential()
    if width < WIDTHS[-1]:
        stage.add_module("upsample", PatchExpansion(2 * width, 2))
    stage.add_module("blocks", nn.Sequential(*(ConditionedBlock(width) for _ in range(depth))))
    return stage


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.patch_embed = PatchEmbedding(WIDTHS[0])
        self.layers = nn.ModuleList(map(_encoder_stage, WIDTHS, ENCODER_DEPTHS))
        self.layers_up = nn.ModuleList(map(_decoder_stage, reversed(WIDTHS), DECODER_DEPTHS))
        self.final_up = PatchExpansion(WIDTHS[0], 4)
        # Its weights are buffers, so that they stay float32.
        self.final_conv = nn.Module()
        self.final_conv.weight = nn.Buffer(torch.empty(1, WIDTHS[0] // 4, 1, 1))
        self.final_conv.bias = nn.Buffer(torch.empty(1))

    def forward(self, images: Tensor) -> Tensor:
        grid = self.patch_embed(images)
        skips = []
        for stage in self.layers:
            skips.append(grid)
            grid = stage(grid)
        for number, stage in enumerate(self.layers_up):
            if number > 0:
                grid = grid + skips.pop()
            grid = stage(grid)
        weight, bias = self.final_conv.buffers()
        return F.linear(self.final_up(grid).float(), weight.flatten(1), bias).permute(0, 3, 1, 2)


class SUM(DensePredictor):
    """Predicts the saliency map of each image. Make one with `from_file`."""

    size = SIZE

    def __init__(self) -> None:
        super().__init__()
        self.salu_mamba = UNet()

    @classmethod
    def from_file(
        cls, path: str | Path, precision: Precision = "auto", device: torch.device | str | None = None
    ) -> Self:
        """Load published weights: the hub's file or the authors' `sum_model.pth`.

        `auto` is float32 everywhere. Forty scans amplify rounding, so that bfloat16 moves the map by about
        0.01 on average, twice our tolerance, and it saves an H100 only half a millisecond an image.
        """
        network = cls._load(path, "float32" if precision == "auto" else precision, device)
        network.batch_size = 2 if network.device.type == "cpu" else 64
        return network

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.salu_mamba(images)
        return logits
