"""Runs a training step as one CUDA graph. Its hundreds of small kernels take longer to launch than to run."""

from collections.abc import Callable

import torch
from torch import Tensor

_Recording = tuple[torch.cuda.CUDAGraph, list[Tensor], Tensor]


class Replayer:
    """Calls one function. On a GPU, each batch size runs once as usual and is replayed from then on."""

    def __init__(self) -> None:
        self._recordings: dict[int, _Recording | None] = {}

    def __call__(self, step: Callable[..., Tensor], *batch: Tensor) -> Tensor:
        """The result is valid until the next call."""
        size = len(batch[0])
        if not batch[0].is_cuda:
            return step(*batch)
        if size not in self._recordings:
            self._recordings[size] = None
            return _warm_up(step, batch)
        graph, inputs, output = self._recordings[size] = self._recordings[size] or _record(step, batch)
        for recorded, tensor in zip(inputs, batch, strict=True):
            recorded.copy_(tensor)
        graph.replay()
        return output


def _warm_up(step: Callable[..., Tensor], batch: tuple[Tensor, ...]) -> Tensor:
    """A real step, which sets up the libraries and the optimiser's state. Torch wants it on a side stream."""
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        output = step(*batch)
    torch.cuda.synchronize()
    return output


def _record(step: Callable[..., Tensor], batch: tuple[Tensor, ...]) -> _Recording:
    graph, inputs = torch.cuda.CUDAGraph(), [tensor.clone() for tensor in batch]
    with torch.cuda.graph(graph):
        output = step(*inputs)
    return graph, inputs, output
