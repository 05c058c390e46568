"""The Lorentz model of hyperbolic space, of curvature -c.

A point is given by its space part x. Its time part is sqrt(1 / c + |x|^2), and the inner product
<x, y> is the space parts' dot product less the time parts' product.
"""

import math

import torch
from torch import Tensor

Curvature = Tensor | float


def _time(x: Tensor, curvature: Curvature) -> Tensor:
    return (1 / curvature + x.square().sum(-1, keepdim=True)).sqrt()


def exp0(tangent: Tensor, curvature: Curvature) -> Tensor:
    """Map (N, D) tangent vectors at the origin to (N, D) points."""
    # The floor avoids 0 / 0, and the cap keeps squared coordinates far from overflow.
    length = (curvature**0.5 * torch.linalg.vector_norm(tangent, dim=-1, keepdim=True)).clamp(min=1e-8)
    return tangent.mul(length.clamp(max=math.asinh(2**15)).sinh() / length)


def with_time(y: Tensor, curvature: Curvature) -> Tensor:
    """(M, D) points as (M, 1 + D): the time part, and then the space part negated."""
    return torch.cat([_time(y, curvature), -y], dim=1)


def pairwise_distance(x: Tensor, y: Tensor, curvature: Curvature) -> Tensor:
    """Distances (N, M) between (N, D) and (M, D) points."""
    return _distance(_time(x, curvature) * _time(y, curvature).T - x @ y.T, curvature)


def distance_to(x: Tensor, timed: Tensor, curvature: Curvature) -> Tensor:
    """The same, to points as `with_time` gives them, in one pass over those."""
    return _distance(torch.cat([_time(x, curvature), x], dim=1) @ timed.T, curvature)


def _distance(negated_product: Tensor, curvature: Curvature) -> Tensor:
    cosh = curvature * negated_product
    # Rounding can fall below 1, and at 1 the slope of acosh is infinite.
    return torch.acosh(cosh.clamp(min=1 + torch.finfo(cosh.dtype).eps)).div(curvature**0.5)


def geodesic(x: Tensor, y: Tensor, fraction: Tensor, curvature: Curvature) -> Tensor:
    """The (N, D) points that lie an (N, 1) fraction of the way from x to y."""
    cosh = curvature * (_time(x, curvature) * _time(y, curvature) - (x * y).sum(-1, keepdim=True))
    # For coinciding points the weights below would be 0 / 0.
    angle = torch.acosh(cosh.clamp(min=1 + 1e-5))
    return x * (((1 - fraction) * angle).sinh() / angle.sinh()) + y * (
        (fraction * angle).sinh() / angle.sinh()
    )
