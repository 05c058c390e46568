"""The seeded inputs behind baselines.npz."""

import zlib

import numpy as np
import torch


def normal(name, *shape):
    return torch.tensor(np.random.RandomState(zlib.crc32(name.encode())).randn(*shape), dtype=torch.float32)


def seeded(module):
    """Gives every weight and statistic a value that follows from its name."""
    for name, tensor in module.state_dict().items():
        if tensor.is_floating_point() and tensor.ndim:
            values = normal(name, *tensor.shape)
            if tensor.ndim > 1:
                tensor.copy_(values * (tensor.numel() / len(tensor)) ** -0.5)
            else:
                tensor.copy_(1 + 0.2 * values.abs() if name.endswith(("var", "weight")) else 0.2 * values)
    return module
