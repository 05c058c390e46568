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

from simon.artifacts.records import DamagedError, read_record
from simon.core.errors import SimonError

# Few large files keep DVC fast, and small chunks within them keep one image quick to read.
SHARD_ROWS = 256
_CHUNK_BYTES = 2**21
_CODECS = (BloscCodec(cname="lz4", clevel=1, shuffle="shuffle"), Crc32cCodec())

# A label's name, and then its dimension and values.
Labels = Mapping[str, tuple[str, ArrayLike]]
ZarrArray = zarr.Array[Any]


def create(
    path: Path, dims: Sequence[str], shape: Sequence[int], dtype: DTypeLike, labels: Labels, simulated: bool
) -> ZarrArray:
    """A group `<name>.zarr` with its labels written, and its array `<name>` to be filled."""
    group = zarr.open_group(path, mode="w", attributes={"simulated": simulated})
    for name, (dim, given) in labels.items():
        values = np.asarray(given)
        kind = str if values.dtype.kind in "UOT" else values.dtype
        label = group.create_array(
            name, shape=values.shape, dtype=kind, chunks=values.shape, dimension_names=[dim]
        )
        label[:] = values
    row_bytes = np.dtype(dtype).itemsize * int(np.prod(shape[1:]))
    chunk_rows = min(SHARD_ROWS, 2 ** max(0, (_CHUNK_BYTES // row_bytes).bit_length() - 1))
    return group.create_array(
        path.stem,
        shape=tuple(shape),
        dtype=np.dtype(dtype),
        chunks=(chunk_rows, *shape[1:]),
        shards=(SHARD_ROWS, *shape[1:]),
        compressors=_CODECS,
        dimension_names=dims,
        attributes={"simulated": simulated, "coordinates": " ".join(sorted(labels))},
        config={"write_empty_chunks": True},
    )


def reopen(path: Path) -> ZarrArray:
    return zarr.open_array(path / path.stem, mode="r+").with_config({"write_empty_chunks": True})


def read(path: Path) -> xr.DataArray:
    """Values stay on disk until they are used."""
    dataset = xr.open_dataset(path, engine="zarr", consolidated=False, cache=False, mask_and_scale=False)
    labels = {name: (label.dims, np.array(label.values.tolist())) for name, label in dataset.coords.items()}
    array = dataset[path.stem].assign_coords(labels)
    return array.copy(deep=False, data=indexing.LazilyIndexedArray(_Checked(array.variable, path)))


class _Checked(xr.backends.BackendArray):
    """Names the artifact when a chunk fails its CRC, or when it was removed after it was opened."""

    def __init__(self, variable: xr.Variable, path: Path) -> None:
        self.variable, self.path, self.shape, self.dtype = variable, path, variable.shape, variable.dtype

    def __getitem__(self, key: Any) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._read)

    def _read(self, key: tuple[Any, ...]) -> Any:
        try:
            values = (
                self._rows(key)
                if isinstance(key[0], np.ndarray) and key[0].size
                else self.variable[key].values
            )
        except (ValueError, RuntimeError) as error:
            raise DamagedError(self.path.parent, f"a chunk of {self.path.name} fails its check") from error
        if not self.path.exists():
            raise SimonError(f"{self.path.parent} was removed after it was opened.")
        return values

    def _rows(self, key: tuple[Any, ...]) -> Any:
        """By a slice of each chunk. Zarr would index every value in a shard, in 50 times their memory."""
        rows, rest = key[0], key[1:]
        chunks = rows // self.variable.encoding["chunks"][0]

        def read(own: np.ndarray) -> np.ndarray:
            return np.asarray(self.variable[(slice(own.min(), own.max() + 1), *rest)].values[own - own.min()])

        with ThreadPoolExecutor(4) as pool:
            return np.concatenate(list(pool.map(read, np.split(rows, np.flatnonzero(np.diff(chunks)) + 1))))


def read_finished(folder: Path, name: str) -> xr.DataArray:
    """One array of a finished artifact, once its files are checked."""
    read_record(folder, only=f"{name}.zarr/")
    return read(folder / f"{name}.zarr")


def labels_along(array: xr.DataArray, dim: str) -> dict[str, tuple[str, ArrayLike]]:
    return {str(name): (dim, label.values) for name, label in array.coords.items() if label.dims == (dim,)}
