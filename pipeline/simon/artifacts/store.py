"""Labelled arrays in and out of Zarr."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
import zarr
from numpy.typing import ArrayLike, DTypeLike
from xarray.core import indexing
from zarr.codecs import BloscCodec, Crc32cCodec

from simon.artifacts.records import IMAGES, DamagedError, read_record
from simon.core.errors import SimonError

# Few large files keep DVC fast, and small chunks within them keep one image quick to read.
SHARD_ROWS = 256
_CHUNK_BYTES = 2**21
_READING_THREADS = 4
_CODECS = (BloscCodec(cname="lz4", clevel=1, shuffle="shuffle"), Crc32cCodec())

# Each label's dimension and values, by its name.
Labels = Mapping[str, tuple[str, ArrayLike]]
ZarrArray = zarr.Array[Any]
Rows = slice | np.ndarray


def create(
    path: Path, dims: Sequence[str], shape: Sequence[int], dtype: DTypeLike, labels: Labels, simulated: bool
) -> ZarrArray:
    """Make the group `<name>.zarr` with its labels, and return its empty array `<name>`."""
    group = zarr.open_group(path, mode="w", attributes={"simulated": simulated})
    for name, (dim, values) in labels.items():
        _write_label(group, name, dim, np.asarray(values))
    return group.create_array(
        path.stem,
        shape=tuple(shape),
        dtype=np.dtype(dtype),
        chunks=(_chunk_rows(shape, dtype), *shape[1:]),
        shards=(SHARD_ROWS, *shape[1:]),
        compressors=_CODECS,
        dimension_names=dims,
        attributes={"simulated": simulated, "coordinates": " ".join(sorted(labels))},
        config={"write_empty_chunks": True},
    )


def _write_label(group: zarr.Group, name: str, dim: str, values: np.ndarray) -> None:
    is_text = values.dtype.kind in "UOT"  # These are NumPy's three ways to hold strings.
    dtype = str if is_text else values.dtype
    label = group.create_array(
        name, shape=values.shape, dtype=dtype, chunks=values.shape, dimension_names=[dim]
    )
    label[:] = values


def _chunk_rows(shape: Sequence[int], dtype: DTypeLike) -> int:
    """Return the most rows that fit a chunk's bytes. It is a power of two, so that chunks divide a shard."""
    row_bytes = np.dtype(dtype).itemsize * int(np.prod(shape[1:]))
    rows = SHARD_ROWS
    while rows > 1 and rows * row_bytes > _CHUNK_BYTES:
        rows //= 2
    return rows


def reopen(path: Path) -> ZarrArray:
    """Return an array that `create` has made, to write more of it."""
    return zarr.open_array(path / path.stem, mode="r+").with_config({"write_empty_chunks": True})


def write_rows(array: ZarrArray, rows: np.ndarray, values: np.ndarray) -> None:
    """Write values to some rising rows, through one slice of each shard that holds any."""
    start = 0
    for shard_rows in split_rows(rows, SHARD_ROWS):
        new_values = values[start : start + len(shard_rows)]
        start += len(shard_rows)
        span = slice(int(shard_rows[0]), int(shard_rows[-1]) + 1)
        if len(shard_rows) == span.stop - span.start:
            array[span] = new_values
        else:
            merged = np.asarray(array[span])
            merged[shard_rows - span.start] = new_values
            array[span] = merged


def split_rows(rows: np.ndarray, size: int) -> list[np.ndarray]:
    """Split the rows wherever they pass to another chunk, shard or other block of `size` rows."""
    return np.split(rows, np.flatnonzero(np.diff(rows // size)) + 1)


def as_index(rows: np.ndarray) -> Rows:
    """Return rising rows as a slice, if they have no gaps. A slice is quicker to read."""
    if len(rows) == rows[-1] - rows[0] + 1:
        return slice(int(rows[0]), int(rows[-1]) + 1)
    return rows


def read(path: Path) -> xr.DataArray:
    """Return a group's array with its labels. The values stay on disk until they are used."""
    dataset = xr.open_dataset(path, engine="zarr", consolidated=False, cache=False, mask_and_scale=False)
    # Going through a list turns Zarr's strings into NumPy's usual ones.
    labels = {name: (label.dims, np.array(label.values.tolist())) for name, label in dataset.coords.items()}
    array = dataset[path.stem].assign_coords(labels)
    return array.copy(deep=False, data=indexing.LazilyIndexedArray(_CheckedArray(array.variable, path)))


def read_finished(folder: Path, name: str) -> xr.DataArray:
    """Return one array of a finished artifact, once its files are checked."""
    read_record(folder, only=(f"{name}.zarr/", IMAGES))
    return read(folder / f"{name}.zarr")


def labels_along(array: xr.DataArray, dim: str) -> dict[str, tuple[str, ArrayLike]]:
    """Return the array's labels of one dimension, as `create` takes them."""
    return {str(name): (dim, label.values) for name, label in array.coords.items() if label.dims == (dim,)}


class _CheckedArray(xr.backends.BackendArray):
    """A lazy array that names its artifact if a chunk fails its CRC, or if it is removed while open."""

    def __init__(self, variable: xr.Variable, path: Path) -> None:
        self.variable = variable
        self.path = path
        self.shape = variable.shape
        self.dtype = variable.dtype

    def __getitem__(self, key: Any) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._read)

    def _read(self, key: tuple[Any, ...]) -> Any:
        rows, *other_dims = key
        try:
            if isinstance(rows, np.ndarray) and rows.size:
                values = self._read_scattered(rows, other_dims)
            else:
                values = self.variable[key].values
        except (ValueError, RuntimeError) as error:
            raise DamagedError(self.path.parent, f"a chunk of {self.path.name} fails its check") from error
        if not self.path.exists():
            raise SimonError(f"{self.path.parent} was removed after it was opened.")
        return values

    def _read_scattered(self, rows: np.ndarray, other_dims: list[Any]) -> np.ndarray:
        """Read some rows through a slice of each chunk that holds any.

        Given the rows themselves, Zarr would index every value in a shard, in 50 times their memory.
        """
        rows_by_chunk = split_rows(rows, self.variable.encoding["chunks"][0])

        def read_chunk(wanted: np.ndarray) -> np.ndarray:
            first = wanted.min()
            values = self.variable[slice(first, wanted.max() + 1), *other_dims].values
            return np.asarray(values[wanted - first])

        with ThreadPoolExecutor(_READING_THREADS) as pool:
            return np.concatenate(list(pool.map(read_chunk, rows_by_chunk)))
