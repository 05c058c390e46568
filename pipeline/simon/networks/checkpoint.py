"""Reading published weights into a network, with one short error for whatever is wrong."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from simon.core.errors import SimonError


def read_tensors(path: str | Path) -> dict[str, Tensor]:
    """Return a network's tensors, mapped into memory on the CPU.

    The file is safetensors, a torch state dict, or a training checkpoint as open_clip writes one. That has
    the network under `state_dict`, beside the epoch and the optimiser.
    """
    tensors = _read(Path(path))
    if isinstance(tensors, dict) and "state_dict" in tensors:
        tensors = tensors["state_dict"]
    if not isinstance(tensors, dict) or not all(
        isinstance(name, str) and isinstance(value, Tensor) for name, value in tensors.items()
    ):
        raise SimonError(
            f"{path}: neither a state dict of tensors, nor a checkpoint with one as `state_dict`"
        )
    return tensors


def _read(path: Path) -> object:
    try:
        with path.open("rb") as file:
            start = file.read(9)
    except OSError as error:
        raise SimonError(f"{path}: cannot read weights: {error.strerror}") from error
    try:
        # By content, because a download cache drops the suffix. A JSON header follows its 8-byte length.
        if start.endswith(b"{"):
            return load_file(path)
        return torch.load(path, map_location="cpu", weights_only=True, mmap=start.startswith(b"PK"))
    except Exception as error:  # unpickling damaged bytes can raise almost anything
        raise SimonError(f"{path}: truncated, or neither safetensors nor a torch state dict") from error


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
