"""Reading published weights into a network, with one short error for whatever is wrong."""

from pathlib import Path
from typing import TypeGuard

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
    if not _is_state_dict(tensors):
        raise SimonError(
            f"{path}: neither a state dict of tensors, nor a checkpoint with one as `state_dict`"
        )
    return tensors


def _is_state_dict(content: object) -> TypeGuard[dict[str, Tensor]]:
    if not isinstance(content, dict):
        return False
    return all(isinstance(name, str) and isinstance(value, Tensor) for name, value in content.items())


def _read(path: Path) -> object:
    try:
        with path.open("rb") as file:
            start = file.read(9)
    except OSError as error:
        raise SimonError(f"{path}: cannot read weights: {error.strerror}") from error
    # The content tells the format, because a download cache drops the suffix.
    is_safetensors = start.endswith(b"{")  # Its JSON header follows a length of 8 bytes.
    is_zip = start.startswith(b"PK")  # Torch cannot map its older format into memory.
    try:
        if is_safetensors:
            return load_file(path)
        return torch.load(path, map_location="cpu", weights_only=True, mmap=is_zip)
    except Exception as error:  # Unpickling damaged bytes can raise almost anything.
        raise SimonError(f"{path}: truncated, or neither safetensors nor a torch state dict") from error


def load_strictly(module: nn.Module, tensors: dict[str, Tensor], path: str | Path) -> None:
    """Give `module` exactly these tensors, in its own dtypes. It may be on the meta device."""
    check_tensors(module, tensors, path)
    wanted = module.state_dict()
    # The tensors are copied, so that the module never depends on the mapped file.
    copies = {name: tensor.to(wanted[name].dtype, copy=True) for name, tensor in tensors.items()}
    module.load_state_dict(copies, assign=any(tensor.is_meta for tensor in wanted.values()))


def check_tensors(module: nn.Module, tensors: dict[str, Tensor], path: str | Path) -> None:
    """Raise unless the tensors' names and shapes are exactly those of `module`."""
    wanted = module.state_dict()
    misshaped = []
    for name, tensor in wanted.items():
        if name in tensors and tensors[name].shape != tensor.shape:
            misshaped.append(f"{name} is {list(tensors[name].shape)}, not {list(tensor.shape)}")
    faults = {
        "missing": [name for name in wanted if name not in tensors],
        "unexpected": [name for name in tensors if name not in wanted],
        "misshaped": misshaped,
    }
    causes = [f"{len(names)} {fault} (first: {names[0]})" for fault, names in faults.items() if names]
    if causes:
        raise SimonError(f"{path}: not {type(module).__name__} weights; tensors: {', '.join(causes)}")
