"""A backbone's intermediate layers, all from one forward pass."""

import math
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, Protocol

import torch
from torch import Tensor, nn


class Layered(Protocol):
    """A backbone whose `blocks` run in order while it embeds images."""

    @property
    def blocks(self) -> Sequence[nn.Module]: ...
    def embed(self, images: Tensor) -> Tensor: ...


class _DeepEnoughError(Exception):
    """Ends a forward pass whose later layers nobody reads."""


def _grid(output: Any) -> Tensor:
    """Return a block's output as (N, y, x, feature). It may be maps, or tokens that end in the patches'."""
    values: Tensor = output[0] if isinstance(output, tuple) else output
    if values.ndim == 4:
        # Maps are square, so the axis whose size differs holds the features.
        _, first, second, third = values.shape
        has_features_last = first == second and second != third
        return values if has_features_last else values.permute(0, 2, 3, 1)
    side = math.isqrt(values.shape[1])
    return values[:, -(side**2) :].reshape(len(values), side, side, -1)


def layer_outputs(network: Layered, images: Tensor, numbers: Sequence[int], pooled: bool) -> list[Tensor]:
    """Return a float32 tensor for each of the layers, whose `numbers` rise and count from 1.

    Each is a grid (N, y, x, feature). With `pooled`, each is the grid's mean (N, feature), and the network's
    own output follows them.
    """
    # Fixations at one place, such as the image's centre, give the same view several times in a row.
    is_new = torch.ones(len(images), dtype=torch.bool, device=images.device)
    is_new[1:] = (images[1:] != images[:-1]).flatten(1).any(dim=1)
    outputs = _run_network(network, images[is_new], numbers, pooled)
    rows = is_new.cumsum(dim=0) - 1
    return [output[rows.to(output.device)] for output in outputs]


def _run_network(network: Layered, images: Tensor, numbers: Sequence[int], pooled: bool) -> list[Tensor]:
    batches_by_layer: dict[int, list[Tensor]] = {number: [] for number in numbers}
    final_batches = []

    def keep(number: int, _module: nn.Module, _inputs: Any, output: Any) -> None:
        grid = _grid(output)
        if pooled:
            batches_by_layer[number].append(grid.mean((1, 2), dtype=torch.float32))
            return
        batches_by_layer[number].append(grid.float().clone())
        if number == numbers[-1]:
            raise _DeepEnoughError

    with ExitStack() as hooks:
        for number in numbers:
            hooks.enter_context(network.blocks[number - 1].register_forward_hook(partial(keep, number)))
        # A batch is no larger than `embed` takes at once, since ending its pass would skip the rest.
        for batch in images.split(images_at_once(images.device)):
            with suppress(_DeepEnoughError):
                final_batches.append(network.embed(batch))

    outputs = [torch.cat(batches) for batches in batches_by_layer.values()]
    if pooled:
        outputs.append(torch.cat(final_batches))
    return outputs


def images_at_once(device: torch.device) -> int:
    """Return how many images a backbone embeds in one pass."""
    return 4 if device.type == "cpu" else 128
