"""Loads a run's EEG, and joins each response to its image's embeddings by the image's id."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xarray as xr

from simon import store
from simon.alignment.pairs import Pairs, Rows, allocate_rows
from simon.artifact import read_record
from simon.eeg.epoching import times
from simon.stages.job import Job
from simon.stages.rows import read_ahead

_READ_ROWS = 4 * store.SHARD_ROWS
# The training EEG of the last run, which the next in this process is likely to need.
_loaded: dict[tuple[object, ...], Rows] = {}


@lru_cache(maxsize=64)
def _open(folder: Path, name: str, _record_changed: int) -> xr.DataArray:
    return store.read(folder / f"{name}.zarr")


def _array(job: Job, part: str, name: str | None = None) -> xr.DataArray:
    """Reading an array's labels can take longer than a small run, so the runs of a process share them."""
    artifact = job.artifact.inputs[part]
    read_record(job.root / artifact.path)
    changed = (job.root / artifact.done).stat().st_ctime_ns
    return _open(job.root / artifact.path, name or artifact.stage, changed)


def load_pairs(job: Job, subjects: list[str], split: str, device: torch.device) -> tuple[Pairs, xr.DataArray]:
    """The subjects' responses with their images' embeddings; and the labels of the images that they saw."""
    parts = [f"{split}/{name}" for name in subjects]
    arrays = [_array(job, part, split) for part in parts]
    if split == "train":
        paths = [job.root / job.artifact.inputs[part].path for part in parts]
        what = (*paths, *(str(job.settings[name]) for name in ("channels", "window", "precision")))
        if what not in _loaded:
            _loaded.clear()
            _loaded[what] = _load_responses(job, arrays, device)
        responses = _loaded[what]
    else:
        responses = _load_responses(job, arrays, device)

    shown = np.concatenate([array.image.values for array in arrays])
    views = [_array(job, part) for part in job.artifact.inputs if part.startswith("embeddings/")]
    images = views[0].image[np.isin(views[0].image, shown)]

    def rows_of(array: xr.DataArray) -> torch.Tensor:
        return torch.from_numpy(array.values[array.get_index("image").get_indexer(images.values)]).to(device)

    pairs = Pairs(
        responses,
        rows=torch.arange(len(shown), device=device),
        images=torch.from_numpy(images.get_index("image").get_indexer(shown)).to(device),
        embeddings=[rows_of(view) for view in views],
        captions=rows_of(_array(job, "captions")) if "captions" in job.artifact.inputs else None,
    )
    return pairs, images


def _load_responses(job: Job, arrays: Sequence[xr.DataArray], device: torch.device) -> Rows:
    wanted = {"channel": job.settings["channels"], "time": times(job.settings["window"]).tolist()}
    starts = np.cumsum([0, *map(len, arrays)]).tolist()
    dtype = torch.float16 if job.settings["precision"] == "auto" else torch.float32
    responses = allocate_rows((starts[-1], *map(len, wanted.values())), dtype, device, str(job.scratch))

    def read(span: tuple[int, int]) -> np.ndarray:
        # Channels and times are picked in memory, because Zarr is several times slower at it.
        block = arrays[span[0]][span[1] : span[1] + _READ_ROWS].load()
        fewer: dict[str, Any] = {
            dim: kept for dim, kept in wanted.items() if block[dim].values.tolist() != kept
        }
        return block.sel(fewer).values

    spans = [(n, start) for n, array in enumerate(arrays) for start in range(0, len(array), _READ_ROWS)]
    for (number, start), block in read_ahead(read, spans):
        first = starts[number] + start
        responses[first : first + len(block)] = torch.from_numpy(block)
    return responses
