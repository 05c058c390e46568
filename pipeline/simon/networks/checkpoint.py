"""Reading published weights into a network, with one short error for whatever is wrong."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from simon.errors import SimonError


def read_tensors(path: str | Path) -> dict[str, Tensor]:
    """The tensors of a safetensors file or a torch state dict, mapped into memory on the CPU."""
    path = Path(path)
    try:
        with path.open("rb") as file:
            start = file.read(9)
    except OSError as error:
        raise SimonError(f"{path}: cannot read weights: {error.strerror}") from error
    try:
        # By content, because a download cache drops the suffix. A JSON header follows its 8-byte length.
        if start.endswith(b"{"):
            return load_file(path)
        tensors = torch.load(path, map_location="cpu", weights_only=True, mmap=start.startswith(b"PK"))
    except Exception as error:  # unpickling damaged bytes can raise almost anything
        raise SimonError(f"{path}: truncated, or neither safetensors nor a torch state dict") from error
    if not isinstance(tensors, dict) or not all(isinstance(value, Tensor) for value in tensors.values()):
        raise SimonError(f"{path}: not a plain state dict of tensors")
    return tensors


def load_strictly(module: nn.Module, tensors: dict[str, Tensor], path: str | Path) -> None:
    """Give `module` exactly these tensors, in its own dtypes. It may be on the meta device."""
    check_tensors(module, tensors, path)
    own = module.state_dict()
    # Copies, so that the module never depends on the mapped file.
    copies = {name: tensor.to(own[name].dtype, copy=True) for name, tensor in tensors.items()}
    module.load_state_dict(copies, assign=any(tensor.is_meta for tensor in own.values()))


def check_tensors(module: nn.Module, given: dict[str, Tensor], path: str | Path) -> None:
    """Raise unless the names and shapes are exactly those of `module`."""
    own = module.state_dict()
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
        raise SimonError(f"{path}: not {type(module).__name__} weights; tensors: {', '.join(causes)}")
