"""BiRefNet's pyramid of modulated deformable convolutions (Zhu et al., 2019)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from simon.networks.dense import Foldable, fold_norm
from simon.networks.triton_support import run_kernel

WIDTH = 64
BRANCH_WIDTH = 256


def bilinear_corners(rows: Tensor, columns: Tensor, gain: Tensor) -> tuple[Tensor, Tensor]:
    """For (N, side, side, taps) positions, each one's four neighbours and their weights times `gain`.

    Neighbours are numbered in the batch of maps padded by (1, 2) zeros each way, so all of them exist.
    """
    count, side = rows.shape[:2]
    pitch = side + 3
    rows, columns = rows.clamp(-1, side), columns.clamp(-1, side)
    top, left = rows.floor(), columns.floor()
    origins = torch.arange(count, dtype=torch.int32, device=rows.device) * pitch**2 + pitch + 1
    first = top.int() * pitch + left.int() + origins.view(-1, 1, 1, 1)
    lower, across = (rows - top) * gain, columns - left
    upper = gain - lower
    upper_right, lower_right = upper * across, lower * across
    return (
        torch.stack([first, first + 1, first + pitch, first + (pitch + 1)], -1),
        torch.stack([upper - upper_right, upper_right, lower - lower_right, lower_right], -1),
    )


def blend_rows(table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    """Weighted sums of a table's rows. Torch's own is quick on a CPU, but not on a GPU."""
    return run_kernel("blend_rows", _blend_with_torch, table, rows, weights)


def _blend_with_torch(table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    return F.embedding_bag(rows, table, per_sample_weights=weights, mode="sum")


class DeformableBranch(Foldable):
    """A deformable convolution, batch norm and ReLU: sample each tap, then one matrix product."""

    def __init__(self, kernel: int) -> None:
        super().__init__()
        self.kernel, self.taps = kernel, kernel**2
        self.atrous_conv = nn.Module()
        self.atrous_conv.offset_conv = nn.Conv2d(WIDTH, 2 * self.taps, kernel)
        self.atrous_conv.modulator_conv = nn.Conv2d(WIDTH, self.taps, kernel)
        self.atrous_conv.regular_conv = nn.Conv2d(WIDTH, BRANCH_WIDTH, kernel, bias=False)
        self.bn = nn.BatchNorm2d(BRANCH_WIDTH)

    def fold(self) -> None:
        offset, modulator, regular = self.atrous_conv.children()

        def join(offsets: Tensor, gains: Tensor) -> nn.Parameter:
            joined = torch.cat([offsets[0::2], offsets[1::2], gains])
            # Tensor cores want a multiple of 8 channels.
            return nn.Parameter(torch.cat([joined, joined.new_zeros(-len(joined) % 8, *joined.shape[1:])]))

        self.steer_weight = join(offset.get_parameter("weight"), modulator.get_parameter("weight"))
        self.steer_bias = join(offset.get_parameter("bias"), modulator.get_parameter("bias"))
        mix = fold_norm(regular, self.bn)
        # The modulation is twice a sigmoid.
        self.mix_weight = nn.Parameter(2 * mix.weight.permute(0, 2, 3, 1).flatten(1))
        self.mix_bias = mix.get_parameter("bias")
        del self.atrous_conv, self.bn

    def forward(self, features: Tensor) -> Tensor:
        """Square (N, 64, H, W) to (N * H * W, 256)."""
        side, reach = features.shape[-1], self.kernel // 2
        steering = F.conv2d(features, self.steer_weight, self.steer_bias, padding=reach).permute(0, 2, 3, 1)
        down, right, gain = steering[..., : 3 * self.taps].chunk(3, -1)
        # Positions are float32, because bfloat16 cannot count past 256.
        lines = torch.arange(-reach, side + reach, dtype=torch.float32, device=features.device)
        spans = lines.unfold(0, self.kernel, 1)
        rows = down + spans.repeat_interleave(self.kernel, 1)[:, None]
        columns = right + spans.repeat(1, self.kernel)
        neighbours, weights = bilinear_corners(rows, columns, gain.sigmoid())
        pixels = F.pad(features.permute(0, 2, 3, 1), (0, 0, 1, 2, 1, 2)).reshape(-1, WIDTH)
        neighbours, weights = neighbours.flatten(0, 2), weights.to(pixels.dtype).flatten(0, 2)
        # The samples are 49 times the map, so they are made a piece at a time: on a CPU, to fit its cache.
        step = (2**15 if features.is_cpu else 2**22) // self.taps
        output = pixels.new_empty(len(neighbours), BRANCH_WIDTH)
        for near, weight, out in zip(
            *(torch.split(x, step) for x in (neighbours, weights, output)), strict=True
        ):
            samples = blend_rows(pixels, near.view(-1, 4), weight.view(-1, 4))
            torch.addmm(self.mix_bias, samples.view(len(out), -1), self.mix_weight.T, out=out)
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
        *shares, mean_share = self.conv1.weight.flatten(1).chunk(5, 1)
        mixed = F.linear(self.global_avg_pool(features), mean_share, self.conv1.bias)
        mixed = mixed.repeat_interleave(side * side, 0)
        for branch, share in zip([self.aspp1, *self.aspp_deforms], shares, strict=True):
            mixed.addmm_(branch(features), share.T)
        return mixed.relu_().view(count, side, side, WIDTH).permute(0, 3, 1, 2)
