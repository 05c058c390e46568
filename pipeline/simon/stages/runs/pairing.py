"""Loads a run's EEG, and joins each response to its image's embeddings by the image's id."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import xarray as xr

from simon.alignment.pairs import Pairs, Readable, Rows, allocate_rows, fits_on_device
from simon.artifacts import store
from simon.artifacts.artifact import Artifact
from simon.artifacts.jobs.job import Job
from simon.artifacts.jobs.rows import read_ahead
from simon.artifacts.records import read_notes, read_record
from simon.core.errors import SimonError, join_names
from simon.eeg.channels import Selection, in_order, regions_by_name, select_channels
from simon.eeg.epoching import times
from simon.networks.backbones.layer_names import Layer, array_name, resolve_layers
from simon.stages.runs.inputs import RunInputs

_READ_ROWS = 4 * store.SHARD_ROWS
_EMBEDDING_BLOCK_BYTES = 2**26
# The training EEG of the last run, which the next in this process is likely to need.
_last_training_eeg: dict[tuple[object, ...], Rows] = {}


@lru_cache(maxsize=64)
def _open_once(folder: Path, name: str, _record_changed: int) -> xr.DataArray:
    """Open an array. The time of its record is an argument, so that a rebuilt one is opened afresh."""
    return store.read(folder / f"{name}.zarr")


def _open_shared(root: Path, artifact: Artifact, name: str) -> xr.DataArray:
    """Return a checked array that all runs of this process share. Its labels are slow to read."""
    read_record(root / artifact.path, only=f"{name}.zarr/")
    return _open_once(root / artifact.path, name, (root / artifact.done).stat().st_ctime_ns)


def embedding_arrays(root: Path, views: Sequence[Artifact], layers: Sequence[Layer]) -> list[xr.DataArray]:
    """Return an array for each layer of each view, given the views' artifacts of embeddings."""
    arrays = []
    for view in views:
        depth = read_notes(root / view.path).get("depth", 0)
        arrays += [_open_shared(root, view, array_name(layer)) for layer in resolve_layers(layers, depth)]
    return arrays


def recorded_channels(root: Path, epochs: Artifact) -> list[str]:
    return list(_open_shared(root, epochs, "train").channel.values.tolist())


def shared_channels(job: Job) -> Selection:
    """Select the wanted channels, among those that all of the run's subjects have."""
    inputs = RunInputs(job.artifact)
    all_epochs = [*inputs.test_epochs, *inputs.training_epochs]
    recorded = [set(recorded_channels(job.root, epochs)) for epochs in all_epochs]
    shared = in_order(set.intersection(*recorded))
    notes = read_notes(job.root / inputs.training_epochs[0].path)
    regions = notes.get("regions", regions_by_name(shared))  # The first release recorded none.
    subjects = join_names(sorted({*inputs.tested_subjects, *inputs.training_subjects}))
    return select_channels(job.settings["channels"], shared, regions, f"The EEG of {subjects}")


def load_pairs(
    job: Job, subjects: list[str], split: str, channels: list[str], device: torch.device
) -> tuple[Pairs, xr.DataArray]:
    """Return the subjects' responses paired with their images' embeddings, and those images' labels."""
    inputs = RunInputs(job.artifact)
    all_epochs = [inputs.epochs(split, subject) for subject in subjects]
    eeg = [_open_shared(job.root, epochs, split) for epochs in all_epochs]
    if split == "train":
        responses = _training_responses(job, all_epochs, eeg, channels, device)
    else:
        responses = _load_responses(job, eeg, channels, torch.float32, device)

    shown = np.concatenate([array.image.values for array in eeg])
    views = embedding_arrays(job.root, inputs.embeddings, job.settings["layers"])
    all_images = views[0].image
    images = all_images[np.isin(all_images, shown)]
    embeddings = [_embeddings_of(images, view, len(views), device) for view in views]
    captions = None
    if inputs.captions:
        all_captions = _open_shared(job.root, inputs.captions, "captions")
        captions = _embeddings_of(images, all_captions, len(views), device)
    pairs = Pairs(
        responses,
        rows=torch.arange(len(shown), device=device),
        images=torch.from_numpy(images.get_index("image").get_indexer(shown)).to(device),
        embeddings=embeddings,
        captions=captions,
    )
    return pairs, images


def _embeddings_of(images: xr.DataArray, array: xr.DataArray, n_views: int, device: torch.device) -> Readable:
    """Return these images' rows of the array. Grids stay on disk, unless the device holds every view's."""
    rows = array.get_index("image").get_indexer(images.values)
    has_grids = array.ndim > 2
    if has_grids and not fits_on_device(n_views * len(rows) * array[0].nbytes, device):
        return _StreamedEmbeddings(array, rows, device)
    return _load_embeddings(array, rows, device)


class _StreamedEmbeddings:
    """Rows that stay in Zarr, since grids of patches can be larger than the memory."""

    def __init__(self, array: xr.DataArray, rows: np.ndarray, device: torch.device) -> None:
        self._array = array.variable
        self._rows = rows
        self._device = device

    def __getitem__(self, images: torch.Tensor) -> torch.Tensor:
        rows = self._rows[images.cpu().numpy()]
        return torch.from_numpy(self._array[rows].values).to(self._device)


def _load_embeddings(array: xr.DataArray, rows: np.ndarray, device: torch.device) -> torch.Tensor:
    """Copy some rows to the device a block at a time, since a GPU may hold more than the job's own memory."""
    first = torch.from_numpy(array.variable[:1].values)
    loaded = torch.empty(len(rows), *first.shape[1:], dtype=first.dtype, device=device)
    block_rows = max(1, _EMBEDDING_BLOCK_BYTES // first.nbytes)
    for start in range(0, len(rows), block_rows):
        block = slice(start, start + block_rows)
        loaded[block] = torch.from_numpy(array.variable[rows[block]].values)
    return loaded


def _training_responses(
    job: Job, all_epochs: list[Artifact], eeg: list[xr.DataArray], channels: list[str], device: torch.device
) -> Rows:
    """Load the training EEG, unless the last run of this process has loaded the same."""
    folders = [job.root / epochs.path for epochs in all_epochs]
    precision = job.settings["precision"]
    wanted = (*folders, *channels, *job.settings["window"], precision)
    if wanted not in _last_training_eeg:
        _last_training_eeg.clear()
        dtype = torch.float16 if precision == "auto" else torch.float32
        _last_training_eeg[wanted] = _load_responses(job, eeg, channels, dtype, device)
    return _last_training_eeg[wanted]


class _Block(NamedTuple):
    """Some rows of one subject's EEG, which are read at once."""

    subject: int  # a position among the subjects
    start: int  # the first row in that subject's array
    destination: int  # the first row among all subjects' responses


def _load_responses(
    job: Job, eeg: Sequence[xr.DataArray], channels: list[str], dtype: torch.dtype, device: torch.device
) -> Rows:
    """Return (row, channel, time) in the run's channels and window, with one subject after another."""
    kept_times = times(job.settings["window"]).tolist()
    blocks = []
    n_rows = 0
    for subject, array in enumerate(eeg):
        blocks += [_Block(subject, start, n_rows + start) for start in range(0, len(array), _READ_ROWS)]
        n_rows += len(array)
    responses = allocate_rows((n_rows, len(channels), len(kept_times)), dtype, device, str(job.scratch))

    def read(block: _Block) -> np.ndarray:
        # Channels and times are picked in memory, because Zarr is several times slower at it.
        loaded = eeg[block.subject][block.start : block.start + _READ_ROWS].load()
        picks: dict[str, Any] = {}
        for dim, kept in (("channel", channels), ("time", kept_times)):
            if loaded[dim].values.tolist() != kept:  # Picking them all would only make a copy.
                picks[dim] = kept
        return loaded.sel(picks).values

    flat_subjects = set(range(len(eeg)))
    for block, values in read_ahead(read, blocks):
        if block.subject in flat_subjects and values.any():
            flat_subjects.remove(block.subject)
        responses[block.destination : block.destination + len(values)] = torch.from_numpy(values)
    if flat_subjects:
        raise SimonError(f"A subject's channels {join_names(channels)} are all flat or bad. Choose others.")
    return responses
