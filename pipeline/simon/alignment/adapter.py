"""The patch adapter, which learns to pool a backbone's grid of patches."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from simon.networks.winograd import convolve_by_tiles, kernels_at_points

ADAPTERS_KEPT_BYTES = 2 * 10**9  # for the backward pass, by all of a model's adapters together
_INNER_WIDTH = 256


class PatchAdapter(nn.Module):
    """A residual bottleneck over a grid of patches (N, y, x, width), and then their mean (N, width).

    A whole batch's activations can take tens of GB. So it keeps at most `kept_bytes` of them for the
    backward pass, which makes the rest again.
    """

    def __init__(self, width: int, kept_bytes: int = ADAPTERS_KEPT_BYTES) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            _convolution_block(width, _INNER_WIDTH, kernel=1),
            _convolution_block(_INNER_WIDTH, _INNER_WIDTH, kernel=3),
            _convolution_block(_INNER_WIDTH, width, kernel=1),
        ).to(memory_format=torch.channels_last)
        self.kept_bytes = kept_bytes

    def forward(self, grids: Tensor) -> Tensor:
        chunks = grids.split(16 if grids.is_cpu else 256)
        if len(chunks) == 1 or not torch.is_grad_enabled():
            return torch.cat([self._pool(chunk) for chunk in chunks])
        n_images, rows, columns, width = chunks[0].shape
        # This is the size of the three convolutions' outputs for one chunk, in float32.
        chunk_bytes = 4 * n_images * rows * columns * (2 * _INNER_WIDTH + width)
        n_kept = self.kept_bytes // chunk_bytes
        pooled = [self._pool(chunk, keeps_only_convolutions=True) for chunk in chunks[:n_kept]]
        pooled += [checkpoint(self._pool, chunk, use_reentrant=False) for chunk in chunks[n_kept:]]
        return torch.cat(pooled)

    def _pool(self, grids: Tensor, keeps_only_convolutions: bool = False) -> Tensor:
        narrow, mix, widen = (list(block.children()) for block in self.layers)
        # When torch makes a stretch's activations again, it stops short of the last layer's work.
        stretches: list[Callable[[Tensor], Tensor]] = [
            lambda grids: narrow[0](grids.float().permute(0, 3, 1, 2)),
            nn.Sequential(*narrow[1:], mix[0]),
            nn.Sequential(*mix[1:], widen[0]),
            nn.Sequential(*widen[1:]),
        ]
        planes = grids
        for stretch in stretches:
            if keeps_only_convolutions:
                planes = checkpoint(stretch, planes, use_reentrant=False)
            else:
                planes = stretch(planes)
        adapted = planes.permute(0, 2, 3, 1).flatten(1, 2)
        # The mean is taken as a product, since the gradient of `mean` is strided and slows GELU's sixfold.
        shares = adapted.new_full((len(adapted), 1, adapted.shape[1]), 1 / adapted.shape[1])
        return grids.mean((1, 2), dtype=torch.float32) + shares.bmm(adapted)[:, 0]


class _Convolution(nn.Conv2d):
    """A 1 x 1 or 3 x 3 convolution. In float32 on a CPU, matrix products are quicker than torch's own."""

    def forward(self, planes: Tensor) -> Tensor:
        if not planes.is_cpu or planes.dtype != torch.float32 or torch.is_autocast_enabled("cpu"):
            return super().forward(planes)
        bias = self.get_parameter("bias")
        if self.kernel_size == (3, 3):
            return convolve_by_tiles(planes, kernels_at_points(self.weight), bias)
        return F.linear(planes.permute(0, 2, 3, 1), self.weight.flatten(1), bias).permute(0, 3, 1, 2)


def _convolution_block(n_inputs: int, n_outputs: int, kernel: int) -> nn.Sequential:
    convolution = _Convolution(n_inputs, n_outputs, kernel, padding="same")
    return nn.Sequential(convolution, nn.GroupNorm(32, n_outputs), nn.GELU())
