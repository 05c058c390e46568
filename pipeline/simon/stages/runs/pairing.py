"""Loads a run's EEG, and joins each response to its image's embeddings by the image's id."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xarray as xr

from simon.alignment.pairs import Pairs, Readable, Rows, allocate_rows, fits_on_device
from simon.artifacts import store
from simon.artifacts.artifact import Artifact
from simon.artifacts.jobs.job import Job
from simon.artifacts.jobs.rows import read_ahead
from simon.artifacts.records import DONE, read_record
from simon.core.errors import SimonError, join_names
from simon.eeg.channels import Selection, in_order, regions_by_name, select_channels
from simon.eeg.epoching import times
from simon.networks.backbones.layer_names import Layer, array_name, resolve_layers

_READ_ROWS = 4 * store.SHARD_ROWS
_EMBEDDING_BLOCK_BYTES = 2**26
# The training EEG of the last run, which the next in this process is likely to need.
_loaded: dict[tuple[object, ...], Rows] = {}


@lru_cache(maxsize=64)
def _open(folder: Path, name: str, _record_changed: int) -> xr.DataArray:
    return store.read(folder / f"{name}.zarr")


def _array(root: Path, artifact: Artifact, name: str) -> xr.DataArray:
    """Reading an array's labels can take longer than a small run, so the runs of a process share them."""
    read_record(root / artifact.path, only=f"{name}.zarr/")
    return _open(root / artifact.path, name, (root / artifact.done).stat().st_ctime_ns)


def embedding_arrays(root: Path, views: Sequence[Artifact], layers: Sequence[Layer]) -> list[xr.DataArray]:
    """One for each layer of each view."""
    return [
        _array(root, view, array_name(layer))
        for view in views
        for layer in resolve_layers(layers, read_record(root / view.path, only=DONE).get("depth", 0))
    ]


def shared_channels(job: Job) -> Selection:
    """Select the wanted channels, among those that all of the run's subjects have."""
    parts = {name: part for name, part in job.artifact.inputs.items() if name.startswith(("train/", "test/"))}
    recorded = [_array(job.root, part, "train").channel.values.tolist() for part in parts.values()]
    shared = in_order(set.intersection(*map(set, recorded)))
    first = parts[f"train/{job.settings['training_subjects'][0]}"]
    # The first release recorded no regions.
    regions = read_record(job.root / first.path, only=DONE).get("regions", regions_by_name(shared))
    subjects = join_names(sorted({name.partition("/")[2] for name in parts}))
    return select_channels(job.settings["channels"], shared, regions, f"The EEG of {subjects}")


class _StreamedEmbeddings:
    """Rows that stay in Zarr, since grids of patches can be larger than the memory."""

    def __init__(self, array: xr.DataArray, rows: np.ndarray, device: torch.device) -> None:
        self._array, self._rows, self._device = array.variable, rows, device

    def __getitem__(self, images: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(self._array[self._rows[images.cpu().numpy()]].values).to(self._device)


def _load_embeddings(array: xr.DataArray, rows: np.ndarray, device: torch.device) -> torch.Tensor:
    """Copy some rows to the device a block at a time, since a GPU may hold more than the job's own memory."""
    first = torch.from_numpy(array.variable[:1].values)
    loaded = torch.empty(len(rows), *first.shape[1:], dtype=first.dtype, device=device)
    block_rows = max(1, _EMBEDDING_BLOCK_BYTES // first.nbytes)
    for start in range(0, len(rows), block_rows):
        block = slice(start, start + block_rows)
        loaded[block] = torch.from_numpy(array.variable[rows[block]].values)
    return loaded


def load_pairs(
    job: Job, subjects: list[str], split: str, channels: list[str], device: torch.device
) -> tuple[Pairs, xr.DataArray]:
    """The subjects' responses with their images' embeddings; and the labels of the images that they saw."""
    parts = [f"{split}/{name}" for name in subjects]
    arrays = [_array(job.root, job.artifact.inputs[part], split) for part in parts]
    if split == "train":
        paths = [job.root / job.artifact.inputs[part].path for part in parts]
        what = (*paths, *channels, *job.settings["window"], job.settings["precision"])
        if what not in _loaded:
            _loaded.clear()
            dtype = torch.float16 if job.settings["precision"] == "auto" else torch.float32
            _loaded[what] = _load_responses(job, arrays, channels, dtype, device)
        responses = _loaded[what]
    else:
        responses = _load_responses(job, arrays, channels, torch.float32, device)

    shown = np.concatenate([array.image.values for array in arrays])
    embeddings = [part for name, part in job.artifact.inputs.items() if name.startswith("embeddings/")]
    views = embedding_arrays(job.root, embeddings, job.settings["layers"])
    images = views[0].image[np.isin(views[0].image, shown)]

    def rows_of(array: xr.DataArray) -> Readable:
        rows = array.get_index("image").get_indexer(images.values)
        if array.ndim > 2 and not fits_on_device(len(views) * len(rows) * array[0].nbytes, device):
            return _StreamedEmbeddings(array, rows, device)
        return _load_embeddings(array, rows, device)

    captions = job.artifact.inputs.get("captions")
    pairs = Pairs(
        responses,
        rows=torch.arange(len(shown), device=device),
        images=torch.from_numpy(images.get_index("image").get_indexer(shown)).to(device),
        embeddings=[rows_of(view) for view in views],
        captions=rows_of(_array(job.root, captions, "captions")) if captions else None,
    )
    return pairs, images


def _load_responses(
    job: Job, arrays: Sequence[xr.DataArray], channels: list[str], dtype: torch.dtype, device: torch.device
) -> Rows:
    wanted = {"channel": channels, "time": times(job.settings["window"]).tolist()}
    starts = np.cumsum([0, *map(len, arrays)]).tolist()
    responses = allocate_rows((starts[-1], *map(len, wanted.values())), dtype, device, str(job.scratch))

    def read(span: tuple[int, int]) -> np.ndarray:
        # Channels and times are picked in memory, because Zarr is several times slower at it.
        block = arrays[span[0]][span[1] : span[1] + _READ_ROWS].load()
        fewer: dict[str, Any] = {
            dim: kept for dim, kept in wanted.items() if block[dim].values.tolist() != kept
        }
        return block.sel(fewer).values

    spans = [(n, start) for n, array in enumerate(arrays) for start in range(0, len(array), _READ_ROWS)]
    is_flat = [True] * len(arrays)
    for (number, start), block in read_ahead(read, spans):
        is_flat[number] = is_flat[number] and not block.any()
        first = starts[number] + start
        responses[first : first + len(block)] = torch.from_numpy(block)
    if any(is_flat):
        raise SimonError(f"A subject's channels {join_names(channels)} are all flat or bad. Choose others.")
    return responses
