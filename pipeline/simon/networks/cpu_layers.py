"""Stand-ins for those of torch's layers that are several times slower on a CPU than they need to be.

Each runs torch's own on a GPU, on a small tensor, and where no gradient is taken. So scoring never starts
Numba's threads, after which a user's process could not fork.
"""

import math
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

# A thread works on about this many values at a time, so that several passes over them stay in its cache.
_CACHED_VALUES = 2**20
_FEWEST_VALUES = 2**18
_DRAWS = 2**16  # Each value's fate in dropout is decided by one of this many numbers.


def rows_in_cache(batch: Tensor, growth: int) -> int:
    """Return how many of the batch's rows to work on at a time. On a GPU, that is all of them.

    The work makes about `growth` values from each one that it is given.
    """
    if not batch.is_cpu:
        return len(batch)
    values_a_row = growth * math.prod(batch.shape[1:])
    return max(1, torch.get_num_threads() * _CACHED_VALUES // values_a_row)


def suits_kernels(values: Tensor, growth: int = 1) -> bool:
    """Return whether to give Numba some work that makes `growth` values from each of these."""
    is_large = growth * values.numel() >= _FEWEST_VALUES
    is_known_format = values.dtype in (torch.float32, torch.bfloat16)
    return torch.is_grad_enabled() and values.is_cpu and is_large and is_known_format


def elu(values: Tensor) -> Tensor:
    """Return the ELU. Torch's own calls `expm1`, which takes ten times as long as a vectorised `exp`."""
    if not suits_kernels(values):
        return F.elu(values)
    output: Tensor = _ELU.apply(values)
    return output


class ELU(nn.ELU):
    def forward(self, values: Tensor) -> Tensor:
        return elu(values)


class Dropout(nn.Dropout):
    """Torch draws a float64 for each value, on one thread. This draws 16 bits, from a quicker generator.

    The generator is seeded from torch's, so `torch.manual_seed` still decides every mask.
    """

    def forward(self, values: Tensor) -> Tensor:
        if not self.training or not suits_kernels(values):
            return super().forward(values)
        generator = np.random.SFC64(int(torch.randint(2**62, ())))
        draws = generator.random_raw(math.ceil(values.numel() / 4)).view(np.uint16)
        output: Tensor = _Dropout.apply(values, draws, round(self.p * _DRAWS))
        return output


class _ELU(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        output = _run_kernel("elu", torch.empty_like(values), values)
        context.save_for_backward(output)
        return output

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> Tensor:
        (output,) = context.saved_tensors
        return _run_kernel("elu_gradient", torch.empty_like(output), gradient, output)


class _Dropout(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, draws: np.ndarray, n_dropping: int) -> Tensor:
        context.mask = (draws, np.uint16(n_dropping), np.float32(_DRAWS / (_DRAWS - n_dropping)))
        output = _run_kernel("drop", torch.empty_like(values), values, *context.mask)
        context.strides = output.stride()  # The draws follow the order in memory.
        return output

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        output = gradient.new_empty_strided(gradient.shape, context.strides)
        return _run_kernel("drop", output, gradient, *context.mask), None, None


def _run_kernel(name: str, output: Tensor, *arguments: Any) -> Tensor:
    """Fill `output` with a function of cpu_kernels.py, and return it."""
    from simon.networks import cpu_kernels
    from simon.networks.numba_threads import running_kernels

    def as_flat_array(tensor: Tensor) -> np.ndarray:
        if not _is_laid_out_like(tensor, output):
            tensor = torch.empty_like(output).copy_(tensor)
        flat = tensor.detach().as_strided([tensor.numel()], [1])
        return (flat.view(torch.uint16) if flat.dtype == torch.bfloat16 else flat).numpy()

    arrays = [as_flat_array(item) if isinstance(item, Tensor) else item for item in (*arguments, output)]
    with running_kernels():
        getattr(cpu_kernels, name)(*arrays)
    return output


def _is_laid_out_like(tensor: Tensor, other: Tensor) -> bool:
    return all(tensor.stride(dim) == other.stride(dim) for dim, size in enumerate(other.shape) if size > 1)
