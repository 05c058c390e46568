"""Reading published weights into a network, with one short error for whatever is wrong."""

import pickle
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from simon.errors import SimonError


def read_tensors(path: str | Path) -> dict[str, Tensor]:
    """The tensors of a safetensors file or a torch state dict, mapped into memory on the CPU."""
    path = Path(path)
    if not path.is_file():
        raise SimonError(f"{path}: no such weights file")
    try:
        with path.open("rb") as file:
            start = file.read(9)
        # By content, because a download cache drops the suffix. A JSON header follows its 8-byte length.
        if start.endswith(b"{"):
            return load_file(path)
        tensors = torch.load(path, map_location="cpu", weights_only=True, mmap=start.startswith(b"PK"))
    except (SafetensorError, pickle.UnpicklingError, RuntimeError, OSError, EOFError, LookupError) as error:
        raise SimonError(f"{path}: truncated, or neither safetensors nor a torch state dict") from error
    if not isinstance(tensors, dict) or not all(isinstance(value, Tensor) for value in tensors.values()):
        raise SimonError(f"{path}: not a plain state dict of tensors")
    return tensors


def load_strictly(module: nn.Module, tensors: dict[str, Tensor], path: str | Path) -> None:
    """Give `module` exactly these tensors, in its own dtypes. It may be on the meta device."""
    own = module.state_dict()
    _check_tensors(own, tensors, f"{path}: not {type(module).__name__} weights")
    # Copies, so that the module never depends on the mapped file.
    copies = {name: tensor.to(own[name].dtype, copy=True) for name, tensor in tensors.items()}
    module.load_state_dict(copies, assign=any(tensor.is_meta for tensor in own.values()))


def _check_tensors(own: dict[str, Tensor], given: dict[str, Tensor], complaint: str) -> None:
    faults = {
        "missing": [name for name in own if name not in given],
        "unexpected": [name for name in given if name not in own],
        "misshaped": [
            f"{name} is {list(given[name].shape)}, not {list(tensor.shape)}"
            for name, tensor in own.items()
            if name in given and given[name].shape != tensor.shape
        ],
    }
    causes = [f"{len(names)} {fault} (first: {names[0]})" for fault, names in faults.items() if names]
    if causes:
        raise SimonError(f"{complaint}; tensors: {', '.join(causes)}")
