from functools import partial
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file
from torch import nn

from simon.core.errors import SimonError
from simon.networks.checkpoint import load_strictly, read_tensors

TENSORS = {"weight": torch.arange(600.0).view(2, 300).half(), "bias": torch.ones(2).half()}
each_format = pytest.mark.parametrize(
    "save",
    [save_file, torch.save, partial(torch.save, _use_new_zipfile_serialization=False)],
    ids=["safetensors", "torch", "old torch"],
)


@each_format
@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_weights_load_in_the_modules_dtype_whatever_the_suffix(save, device, tmp_path):
    path = tmp_path / "weights"
    save(TENSORS, path)
    layer = nn.Linear(300, 2, device=device)
    load_strictly(layer, read_tensors(str(path)), path)
    torch.testing.assert_close(layer.state_dict(), {name: value.float() for name, value in TENSORS.items()})


@each_format
@pytest.mark.filterwarnings("ignore:Detected pickle protocol")
def test_a_truncated_file_is_named(save, tmp_path):
    path = tmp_path / "weights"
    save(TENSORS, path)
    whole = path.read_bytes()
    for length in [*range(200), *range(200, len(whole), 37)]:
        path.write_bytes(whole[:length])
        with pytest.raises(SimonError, match="weights: truncated"):
            read_tensors(path)


@pytest.mark.parametrize("content", [b"<html>Not found</html>", b"version https://git-lfs", b"\xff" * 99])
def test_other_files_are_refused(content, tmp_path):
    (tmp_path / "model.pth").write_bytes(content)
    with pytest.raises(SimonError, match="neither safetensors nor"):
        read_tensors(tmp_path / "model.pth")


@pytest.mark.parametrize(
    "content",
    [
        {"model": TENSORS},
        [torch.ones(1)],
        {"weight": Path()},
        {0: torch.ones(1)},
        {"epoch": 1, "state_dict": None},
        {"state_dict": TENSORS, "arguments": Path()},
    ],
)
def test_only_plain_state_dicts_are_read(content, tmp_path):
    torch.save(content, tmp_path / "model.pth")
    with pytest.raises(SimonError, match="state dict"):
        read_tensors(tmp_path / "model.pth")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(SimonError, match=r"absent\.pth: cannot read weights: No such file"):
        read_tensors(tmp_path / "absent.pth")


@pytest.mark.parametrize(
    ("tensors", "cause"),
    [
        ({"bias": torch.ones(2)}, r"1 missing \(first: weight\)"),
        (TENSORS | {"gain": torch.ones(2)}, r"1 unexpected \(first: gain\)"),
        (TENSORS | {"bias": torch.ones(3)}, r"1 misshaped \(first: bias is \[3\], not \[2\]\)"),
    ],
)
def test_names_and_shapes_must_match(tensors, cause):
    with pytest.raises(SimonError, match=rf"^model\.pth: not Linear weights; tensors: {cause}$"):
        load_strictly(nn.Linear(300, 2), tensors, "model.pth")
