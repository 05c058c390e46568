"""BiRefNet's pyramid of modulated deformable convolutions (Zhu et al., 2019)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from simon.networks.dense import Foldable, fold_norm
from simon.networks.triton_support import run_kernel

WIDTH = 64
BRANCH_WIDTH = 256


def bilinear_corners(rows: Tensor, columns: Tensor, gain: Tensor) -> tuple[Tensor, Tensor]:
    """Return the four neighbours of (N, side, side, taps) positions, and their weights times `gain`.

    Both are (N, side, side, taps, 4). The neighbours are numbered in the whole batch of maps, after each is
    padded with one line of zeros before it and two after it on both axes, so that all of them exist.
    """
    count, side = rows.shape[:2]
    padded_side = side + 3
    rows = rows.clamp(-1, side)
    columns = columns.clamp(-1, side)
    top = rows.floor()
    left = columns.floor()
    # Each map's own first pixel comes after one row and one column of padding.
    origins = torch.arange(count, dtype=torch.int32, device=rows.device) * padded_side**2 + padded_side + 1
    top_left = top.int() * padded_side + left.int() + origins.view(-1, 1, 1, 1)
    neighbours = [top_left, top_left + 1, top_left + padded_side, top_left + (padded_side + 1)]

    lower = (rows - top) * gain
    upper = gain - lower
    across = columns - left
    upper_right = upper * across
    lower_right = lower * across
    weights = [upper - upper_right, upper_right, lower - lower_right, lower_right]
    return torch.stack(neighbours, -1), torch.stack(weights, -1)


def blend_rows(table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    """Return `(table[rows] * weights[..., None]).sum(1)`. Torch's own way is quick only on a CPU."""
    return run_kernel("blend_rows", _blend_with_torch, table, rows, weights)


def _blend_with_torch(table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    return F.embedding_bag(rows, table, per_sample_weights=weights, mode="sum")


class DeformableBranch(Foldable):
    """A deformable convolution, batch norm and ReLU. It samples each tap, and then takes one product."""

    def __init__(self, kernel: int) -> None:
        super().__init__()
        self.kernel = kernel
        self.taps = kernel**2
        self.atrous_conv = nn.Module()
        self.atrous_conv.offset_conv = nn.Conv2d(WIDTH, 2 * self.taps, kernel)
        self.atrous_conv.modulator_conv = nn.Conv2d(WIDTH, self.taps, kernel)
        self.atrous_conv.regular_conv = nn.Conv2d(WIDTH, BRANCH_WIDTH, kernel, bias=False)
        self.bn = nn.BatchNorm2d(BRANCH_WIDTH)

    def fold(self) -> None:
        offset, modulator, regular = self.atrous_conv.children()

        def join(offsets: Tensor, gains: Tensor) -> nn.Parameter:
            # The checkpoint alternates each tap's offsets down and to the right.
            joined = torch.cat([offsets[0::2], offsets[1::2], gains])
            # Tensor cores want a multiple of 8 channels.
            padding = joined.new_zeros(-len(joined) % 8, *joined.shape[1:])
            return nn.Parameter(torch.cat([joined, padding]))

        # One convolution steers the taps: it gives their offsets and their gains together.
        self.steer_weight = join(offset.get_parameter("weight"), modulator.get_parameter("weight"))
        self.steer_bias = join(offset.get_parameter("bias"), modulator.get_parameter("bias"))
        mix = fold_norm(regular, self.bn)
        # The modulation is twice a sigmoid.
        self.mix_weight = nn.Parameter(2 * mix.weight.permute(0, 2, 3, 1).flatten(1))
        self.mix_bias = mix.get_parameter("bias")
        del self.atrous_conv, self.bn

    def forward(self, features: Tensor) -> Tensor:
        """Return the output (N * H * W, 256) for square maps (N, 64, H, W)."""
        side = features.shape[-1]
        reach = self.kernel // 2
        steering = F.conv2d(features, self.steer_weight, self.steer_bias, padding=reach).permute(0, 2, 3, 1)
        down, right, gain = steering[..., : 3 * self.taps].chunk(3, -1)
        # Positions are float32, because bfloat16 cannot count past 256.
        lines = torch.arange(-reach, side + reach, dtype=torch.float32, device=features.device)
        spans = lines.unfold(0, self.kernel, 1)
        rows = down + spans.repeat_interleave(self.kernel, 1)[:, None]
        columns = right + spans.repeat(1, self.kernel)
        neighbours, weights = bilinear_corners(rows, columns, gain.sigmoid())
        pixels = F.pad(features.permute(0, 2, 3, 1), (0, 0, 1, 2, 1, 2)).reshape(-1, WIDTH)
        neighbours = neighbours.flatten(0, 2)
        weights = weights.to(pixels.dtype).flatten(0, 2)
        # The samples are 49 times the map, so they are made a piece at a time: on a CPU, to fit its cache.
        samples_at_once = 2**15 if features.is_cpu else 2**22
        step = samples_at_once // self.taps
        output = pixels.new_empty(len(neighbours), BRANCH_WIDTH)
        for start in range(0, len(output), step):
            piece = slice(start, start + step)
            samples = blend_rows(pixels, neighbours[piece].view(-1, 4), weights[piece].view(-1, 4))
            samples = samples.view(-1, self.taps * WIDTH)
            torch.addmm(self.mix_bias, samples, self.mix_weight.T, out=output[piece])
        return output.relu_()


class DeformablePyramid(Foldable):
    """Four deformable branches and the map's mean, mixed back to 64 channels."""

    def __init__(self) -> None:
        super().__init__()
        self.aspp1 = DeformableBranch(1)
        self.aspp_deforms = nn.ModuleList(map(DeformableBranch, (1, 3, 7)))
        self.global_avg_pool = nn.Sequential(
            nn.AdaptiveAvgPool2d(1),
            nn.Conv2d(WIDTH, BRANCH_WIDTH, 1, bias=False),
            nn.BatchNorm2d(BRANCH_WIDTH),
            nn.ReLU(),
        )
        self.conv1 = nn.Conv2d(5 * BRANCH_WIDTH, WIDTH, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(WIDTH)

    def fold(self) -> None:
        self.conv1 = fold_norm(self.conv1, self.bn1)
        pool, conv, norm, relu = self.global_avg_pool
        self.global_avg_pool = nn.Sequential(pool, fold_norm(conv, norm), relu, nn.Flatten())
        del self.bn1

    def forward(self, features: Tensor) -> Tensor:
        count, _, side, _ = features.shape
        # Each branch meets its own share of the weights, so their 1,280 channels are never joined.
        *branch_shares, mean_share = self.conv1.weight.flatten(1).chunk(5, 1)
        mixed = F.linear(self.global_avg_pool(features), mean_share, self.conv1.bias)
        mixed = mixed.repeat_interleave(side * side, 0)
        for branch, share in zip([self.aspp1, *self.aspp_deforms], branch_shares, strict=True):
            mixed.addmm_(branch(features), share.T)
        return mixed.relu_().view(count, side, side, WIDTH).permute(0, 3, 1, 2)
