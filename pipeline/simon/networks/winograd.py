"""A 3 x 3 convolution with a quarter of the multiplications, by Winograd's method F(4 x 4, 3 x 3).

Each 6 x 6 tile of the input and each kernel are taken as polynomials, and evaluated at six points along each
axis. Their 36 products then give a 4 x 4 tile of the output, for which the direct way needs 144. Torch has
no such convolution for a CPU. Lavin and Gray (2016) describe the method.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_KERNEL = 3
_OUTPUT_TILE = 4
_INPUT_TILE = _OUTPUT_TILE + _KERNEL - 1
# The sixth point is infinity. These round less than the usual 0, ±1 and ±2.
_POINTS = (0, 0.5**0.5, -(0.5**0.5), 2**0.5, -(2**0.5))
_LEAST_CHANNELS = 128  # With fewer, transforming the tiles costs as much as it saves.


def _evaluation(n_coefficients: int) -> Tensor:
    """Return the (point, coefficient) matrix that evaluates a polynomial, in float64."""
    powers = torch.tensor(_POINTS, dtype=torch.float64)[:, None] ** torch.arange(n_coefficients)
    at_infinity = torch.eye(n_coefficients, dtype=torch.float64)[-1:]  # This is the leading coefficient.
    return torch.cat([powers, at_infinity])


def _on_both_axes(matrix: Tensor) -> Tensor:
    """Return the float32 matrix that applies this one to the rows and the columns of a flattened tile."""
    matrix = matrix.contiguous()
    return torch.kron(matrix, matrix).float()


def kernels_at_points(weight: Tensor) -> Tensor:
    """Return a convolution's weight (output, input, 3, 3) as (point, input, output), with 36 points."""
    taps = weight.permute(2, 3, 1, 0).flatten(0, 1)
    kernels: Tensor = torch.tensordot(_on_both_axes(_evaluation(_KERNEL)), taps, dims=1)
    return kernels


def convolve_by_tiles(maps: Tensor, kernels: Tensor, bias: Tensor) -> Tensor:
    """Convolve float32 maps (N, C, H, W) with what `kernels_at_points` gave. The output is channels last."""
    n_images, _, height, width = maps.shape
    rows, columns = math.ceil(height / _OUTPUT_TILE), math.ceil(width / _OUTPUT_TILE)
    below, right = rows * _OUTPUT_TILE - height, columns * _OUTPUT_TILE - width
    padded = F.pad(maps.permute(0, 2, 3, 1), (0, 0, 1, 1 + right, 1, 1 + below))
    tiles = padded.unfold(1, _INPUT_TILE, _OUTPUT_TILE).unfold(2, _INPUT_TILE, _OUTPUT_TILE)
    tiles = tiles.permute(4, 5, 0, 1, 2, 3).flatten(2, 4).flatten(0, 1)  # (pixel, tile, channel)

    at_points = torch.tensordot(_on_both_axes(_evaluation(_INPUT_TILE).inverse().T), tiles, dims=1)
    output_tiles = torch.tensordot(_on_both_axes(_evaluation(_OUTPUT_TILE).T), at_points @ kernels, dims=1)

    output_tiles = output_tiles.view(_OUTPUT_TILE, _OUTPUT_TILE, n_images, rows, columns, -1)
    output = output_tiles.permute(2, 3, 0, 4, 1, 5).flatten(3, 4).flatten(1, 2)  # (N, y, x, channel)
    return torch.add(output[:, :height, :width], bias).permute(0, 3, 1, 2)


class WinogradConv2d(nn.Module):
    """Stands in for a convolution that `suits` it, for inference in float32."""

    def __init__(self, convolution: nn.Conv2d) -> None:
        super().__init__()
        assert convolution.bias is not None
        self.bias = nn.Buffer(convolution.bias.detach())
        self.kernels = nn.Buffer(kernels_at_points(convolution.weight.detach()))

    @staticmethod
    def suits(convolution: nn.Conv2d) -> bool:
        """Return whether this class computes the same as the convolution, and faster."""
        return (
            convolution.kernel_size == (_KERNEL, _KERNEL)
            and convolution.stride == convolution.padding == convolution.dilation == (1, 1)
            and convolution.padding_mode == "zeros"
            and convolution.groups == 1
            and convolution.bias is not None
            and convolution.in_channels >= _LEAST_CHANNELS
        )

    def forward(self, maps: Tensor) -> Tensor:
        return convolve_by_tiles(maps, self.kernels, self.bias)
