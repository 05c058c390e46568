"""A backbone's intermediate layers, all from one forward pass."""

import math
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, Protocol

import torch
from torch import Tensor, nn


class Layered(Protocol):
    @property
    def blocks(self) -> Sequence[nn.Module]: ...
    def embed(self, images: Tensor) -> Tensor: ...


class _DeepEnoughError(Exception):
    """Ends a forward pass whose later layers nobody reads."""


def _grid(output: Any) -> Tensor:
    """(N, y, x, feature), from a convolution's planes or from tokens that end in the patches'."""
    values: Tensor = output[0] if isinstance(output, tuple) else output
    if values.ndim == 4:
        return values if values.shape[1] == values.shape[2] != values.shape[3] else values.permute(0, 2, 3, 1)
    side = math.isqrt(values.shape[1])
    return values[:, -(side**2) :].reshape(len(values), side, side, -1)


def layer_outputs(network: Layered, images: Tensor, numbers: Sequence[int], pooled: bool) -> list[Tensor]:
    """Each layer's float32 grid; or each one's mean, and then the output. `numbers` rise from 1."""
    found: list[list[Tensor]] = [[] for _ in range(len(numbers) + pooled)]

    def keep(position: int, _module: nn.Module, _inputs: Any, output: Any) -> None:
        grid = _grid(output)
        found[position].append(grid.mean((1, 2), dtype=torch.float32) if pooled else grid.float().clone())
        if position == len(found) - 1:
            raise _DeepEnoughError

    with ExitStack() as hooks:
        for position, number in enumerate(numbers):
            hooks.enter_context(network.blocks[number - 1].register_forward_hook(partial(keep, position)))
        for block in images.split(4 if images.is_cpu else 128):  # no more than `embed` takes at once
            with suppress(_DeepEnoughError):
                found[-1].append(network.embed(block))
    return [torch.cat(parts) for parts in found]
