"""The Lorentz model of hyperbolic space, of curvature -c.

A point is given by its space coordinates x. Its time coordinate is sqrt(1 / c + |x|^2), and the inner
product <x, y> is the dot product of the space coordinates less the product of the time coordinates.
"""

import math
from typing import Any

import torch
from torch import Tensor

Curvature = Tensor | float


class _SquaredLength(torch.autograd.Function):
    """Autograd would take four passes over the points for the gradient, where one is enough."""

    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        context.save_for_backward(x)
        return x.square().sum(-1, keepdim=True)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        (x,) = context.saved_tensors
        return torch.mul(2 * gradient, x)


def _squared_length(x: Tensor) -> Tensor:
    """Return the squared lengths (N, 1) of (N, D) vectors."""
    squared: Tensor = _SquaredLength.apply(x)
    return squared


def _time(x: Tensor, curvature: Curvature) -> Tensor:
    """Return the time coordinates (N, 1) of (N, D) points."""
    return torch.sqrt(1 / curvature + _squared_length(x))


def exp0(tangent: Tensor, curvature: Curvature, scale: Tensor | float = 1.0) -> Tensor:
    """Map (N, D) tangent vectors at the origin, each multiplied by a positive `scale`, to (N, D) points."""
    # The floor avoids 0 / 0, and the cap keeps squared coordinates far from overflow.
    length = (curvature * scale**2 * _squared_length(tangent)).clamp(min=1e-16).sqrt()
    return tangent.mul(scale * length.clamp(max=math.asinh(2**15)).sinh() / length)


def with_time(y: Tensor, curvature: Curvature) -> Tensor:
    """Return (M, D) points as (M, 1 + D): the time coordinate, and then the negated space coordinates."""
    return torch.cat([_time(y, curvature), -y], dim=1)


def pairwise_distance(x: Tensor, y: Tensor, curvature: Curvature) -> Tensor:
    """Return the distances (N, M) between (N, D) and (M, D) points."""
    return _distance(torch.addmm(_time(x, curvature) @ _time(y, curvature).T, x, y.T, alpha=-1), curvature)


def distance_to(x: Tensor, y_with_time: Tensor, curvature: Curvature) -> Tensor:
    """Return the distances (N, M) from (N, D) points to those that `with_time` gave, in one pass."""
    return _distance(torch.cat([_time(x, curvature), x], dim=1) @ y_with_time.T, curvature)


def _distance(negated_product: Tensor, curvature: Curvature) -> Tensor:
    """Return the distances between points, given -<x, y>."""
    cosh = curvature * negated_product
    # Rounding can fall below 1, and at 1 the slope of acosh is infinite.
    return torch.acosh(cosh.clamp(min=1 + torch.finfo(cosh.dtype).eps)).div(curvature**0.5)


def geodesic(x: Tensor, y: Tensor, fraction: Tensor, curvature: Curvature) -> Tensor:
    """Return the (N, D) points that lie an (N, 1) fraction of the way from x to y."""
    cosh = curvature * (_time(x, curvature) * _time(y, curvature) - (x * y).sum(-1, keepdim=True))
    # For coinciding points the weights below would be 0 / 0.
    angle = torch.acosh(cosh.clamp(min=1 + 1e-5))
    from_x = x * (((1 - fraction) * angle).sinh() / angle.sinh())
    from_y = y * ((fraction * angle).sinh() / angle.sinh())
    return from_x + from_y
