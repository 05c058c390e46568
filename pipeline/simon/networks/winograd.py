"""A 3 x 3 convolution in a quarter of the multiplications (Lavin and Gray, 2016).

A convolution is a product of polynomials. So each tile of the input, and the kernel, are evaluated at six
points along both axes, the values are multiplied, and a tile of the output is interpolated from them.
"""

import math

import torch
from torch import Tensor

_TAPS = 3
_TILE = 4  # The side of a tile of the output.
# The sixth point is infinity. With these, float32's rounding errors are smallest.
_POINTS = (0, 1, -1, 0.5, -2)
_N_POINTS = _TILE + _TAPS - 1


def convolve_3x3(grids: Tensor, kernel: Tensor) -> Tensor:
    """Convolve float32 grids (N, y, x, input) with a kernel (output, input, 3, 3), and keep their size."""
    height, width = grids.shape[1:3]
    read_rows, write_rows = _tile_maps(height)
    read_columns, write_columns = _tile_maps(width)
    # The points are p and q, and the tiles s and t, along y and x. The inputs are i, and the outputs o.
    at_points = torch.einsum("psy,nyxi->psxni", read_rows, grids)
    at_points = torch.einsum("qtx,psxni->pqstni", read_columns, at_points)
    evaluation = _evaluation(_TAPS).float()
    kernel_at_points = torch.einsum(
        "pqyx,oiyx->pqio", torch.einsum("py,qx->pqyx", evaluation, evaluation), kernel
    )
    products = torch.einsum("pqstni,pqio->pqstno", at_points, kernel_at_points)
    output = torch.einsum("xqt,pqstno->psxno", write_columns, products)
    return torch.einsum("yps,psxno->nyxo", write_rows, output).contiguous()


def _tile_maps(length: int) -> tuple[Tensor, Tensor]:
    """Return an axis's maps from the input, (point, tile, place), and to the output, (place, point, tile)."""
    n_tiles = math.ceil(length / _TILE)
    read = torch.zeros(_N_POINTS, n_tiles, n_tiles * _TILE + _TAPS - 1)
    write = torch.zeros(n_tiles * _TILE, _N_POINTS, n_tiles)
    to_points = _evaluation(_N_POINTS).inverse().T
    from_points = _evaluation(_TILE).T
    for tile in range(n_tiles):
        start = tile * _TILE
        read[:, tile, start : start + _N_POINTS] = to_points
        write[start : start + _TILE, :, tile] = from_points
    # What is cut off is the padding, which is zero.
    return read[..., 1 : length + 1], write[:length]


def _evaluation(n_coefficients: int) -> Tensor:
    """Return the float64 matrix (point, coefficient) that evaluates a polynomial at the points."""
    powers = torch.linalg.vander(torch.tensor(_POINTS, dtype=torch.float64), N=n_coefficients)
    at_infinity = torch.eye(n_coefficients, dtype=torch.float64)[-1:]  # It is the highest coefficient.
    return torch.cat([powers, at_infinity])
