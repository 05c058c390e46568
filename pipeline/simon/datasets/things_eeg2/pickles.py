"""Reads the data set's pickles so that only arrays and plain containers can come out."""

import codecs
import pickle
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from simon.core.errors import SimonError, join_names

_PIECE_BYTES = 2**20
_MOST_GROWTH = 100  # of a zip file's member when it is unpacked; torch does not compress at all
_ZIP_PREFIX = b"PK"


def _array_from_buffer(data: bytes, dtype: np.dtype, shape: tuple[int, ...], order: Any) -> np.ndarray:
    return np.frombuffer(data, dtype).reshape(shape, order=order)


# What a pickle gets in place of each name that it may ask for.
_ALLOWED = {
    # It never gets `ndarray` itself, whose constructor can make object pointers out of raw bytes.
    ("numpy", "ndarray"): None,
    ("numpy._core.multiarray", "_reconstruct"): lambda *_: np.empty(0),
    ("numpy._core.multiarray", "scalar"): lambda dtype, data: np.frombuffer(data, dtype)[0],
    ("numpy._core.numeric", "_frombuffer"): _array_from_buffer,
    ("numpy", "dtype"): np.dtype,
    ("_codecs", "encode"): lambda text, _: codecs.encode(text, "latin1"),
    ("collections", "OrderedDict"): OrderedDict,
}


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        known_as = (module.replace("numpy.core", "numpy._core"), name)  # NumPy 2 renamed that module.
        if known_as not in _ALLOWED:
            raise pickle.UnpicklingError(f"it calls {module}.{name}, and only NumPy arrays are read")
        return _ALLOWED[known_as]


class _InPieces:
    """A member of a zip file, whose own `readinto` would first make a second copy of a whole array."""

    def __init__(self, member: IO[bytes]) -> None:
        self.read = member.read
        self.readline = member.readline

    def readinto(self, buffer: memoryview) -> int:
        filled = 0
        while piece := self.read(min(_PIECE_BYTES, len(buffer) - filled)):
            buffer[filled : filled + len(piece)] = piece
            filled += len(piece)
        return filled


def _unpickle(file: IO[bytes]) -> Any:
    start = file.read(len(npy.MAGIC_PREFIX))
    file.seek(0)
    if start.startswith(_ZIP_PREFIX):
        return _unpickle_torch_file(file)
    if start == npy.MAGIC_PREFIX:
        return _unpickle_numpy_file(file)
    return _ArraysOnly(file).load()


def _unpickle_torch_file(file: IO[bytes]) -> Any:
    """Read what `torch.save` wrote: a zip file with one folder, in which the pickle is data.pkl."""
    with zipfile.ZipFile(file) as archive:
        folder = archive.namelist()[0].split("/")[0]
        member = archive.getinfo(f"{folder}/data.pkl")
        if member.file_size > _MOST_GROWTH * member.compress_size:
            raise pickle.UnpicklingError(f"it unpacks to {member.file_size:,} bytes")
        return _ArraysOnly(_InPieces(archive.open(member))).load()


def _unpickle_numpy_file(file: IO[bytes]) -> Any:
    """Read what `np.save` wrote: a header, and then the pickle of an array that holds one object."""
    npy.read_magic(file)
    _shape, _is_fortran_order, dtype = npy.read_array_header_1_0(file)
    if not dtype.hasobject:
        raise pickle.UnpicklingError("it holds a bare array, not a dictionary")
    return _ArraysOnly(file).load().item()


def load_dictionary(path: Path, *keys: str) -> dict[str, Any]:
    """Return a dictionary saved by `np.save`, `torch.save` or `pickle.dump`, which must have these keys."""
    try:
        with path.open("rb") as file:
            content = _unpickle(file)
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise SimonError(f"Cannot read {path}: {str(error) or type(error).__name__}.") from None
    if missing := [key for key in keys if not isinstance(content, dict) or key not in content]:
        raise SimonError(f"{path} has no {join_names(missing)}.")
    return dict(content)
