"""Copies rows into a job's arrays, from its donors and from its own rows of the same image."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import xarray as xr

from simon.artifacts import store
from simon.artifacts.jobs.job import Job
from simon.artifacts.jobs.outputs import ArrayForm, create_once
from simon.artifacts.records import read_record
from simon.artifacts.reuse.choosing import Origin, UnusableDonorError
from simon.artifacts.reuse.donors import Donor

# The rows of this many bytes are gathered together. A donor's chunk is read once for all of them, so
# small rows in a shuffled order do not have it read again for each shard.
_BLOCK_BYTES = 2**27
# These notes describe the values, and so hold for a copy too.
_INHERITED_NOTES = ("dtype", "weights_sha256", "plugin_state", "depth")


def copy_rows(job: Job, origins: Mapping[int, Origin], image_labels: store.Labels) -> None:
    """Write these rows of every array, and note where they came from. This can raise UnusableDonorError."""
    donors = {origin.donor.folder: origin.donor for origin in origins.values() if origin.donor}
    if donors:
        create_once(job, _forms(next(iter(donors.values()))), image_labels)
    if origins:
        for path in sorted(job.output.glob("*.zarr")):
            _copy_array(path, origins, donors)
    _take_notes(job, list(donors.values()))
    job.notes["images_reused"] = len(origins)


def read_donor_rows(donor: Donor, name: str, rows: list[int]) -> np.ndarray:
    """Return a few rows of one of the donor's arrays. This can raise UnusableDonorError."""
    array = _open(donor, name)
    with _blaming(donor.folder):
        return array[rows].values


def _forms(donor: Donor) -> dict[str, ArrayForm]:
    folders = {file.partition("/")[0] for file in donor.record["files"]}
    forms = {}
    for name in sorted(folder.removesuffix(".zarr") for folder in folders if folder.endswith(".zarr")):
        array = _open(donor, name)
        dims = [str(dim) for dim in array.dims[1:]]
        labels = {name: label for dim in dims for name, label in store.labels_along(array, dim).items()}
        forms[name] = ArrayForm(dims, array.shape[1:], array.dtype, labels)
    return forms


def _copy_array(path: Path, origins: Mapping[int, Origin], donors: dict[Path, Donor]) -> None:
    output = store.reopen(path)
    arrays = {folder: _open(donor, path.stem) for folder, donor in donors.items()}
    shard_bytes = store.SHARD_ROWS * output.nbytes // output.shape[0]
    block_rows = store.SHARD_ROWS * max(1, _BLOCK_BYTES // shard_bytes)

    for rows in store.split_rows(np.array(sorted(origins)), block_rows):
        # For each donor's folder, the positions in the block that it fills, and its rows for them.
        wanted: dict[Path | None, dict[int, int]] = defaultdict(dict)
        for position, row in enumerate(rows.tolist()):
            donor, donor_row = origins[row]
            wanted[donor.folder if donor else None][position] = donor_row

        values = np.empty((len(rows), *output.shape[1:]), output.dtype)
        for folder, donor_rows in wanted.items():
            if folder is None:
                _gather(store.read(path), donor_rows, values)
                continue
            with _blaming(folder):
                _gather(arrays[folder], donor_rows, values)
                read_record(folder, only=f"{path.name}/")  # A shard that has just vanished was read as zeros.
        store.write_rows(output, rows, values)


def _gather(array: xr.DataArray, rows_by_position: dict[int, int], values: np.ndarray) -> None:
    """Put rows of the array at their positions in `values`. They are read in the order of the disk."""
    rows, order = np.unique(list(rows_by_position.values()), return_inverse=True)
    read = array[store.as_index(rows)].values
    for position, number in zip(rows_by_position, order, strict=True):
        values[position] = read[number]


def _open(donor: Donor, name: str) -> xr.DataArray:
    with _blaming(donor.folder):
        array = store.read_finished(donor.folder, name)
        if array.image.values.tolist() != donor.images.ids:
            raise ValueError("Its rows are not those of its stimuli.")
        return array


@contextmanager
def _blaming(folder: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, OSError) as error:  # Zarr and xarray raise all of these for absent files.
        raise UnusableDonorError(folder, error) from error


def _take_notes(job: Job, donors: list[Donor]) -> None:
    if not donors:
        return
    records = [donor.record for donor in donors]
    for note in _INHERITED_NOTES:
        values = {record[note] for record in records if note in record}
        if len(values) == 1:
            job.notes[note] = values.pop()
    devices = {record["device"] for record in records if "device" in record}
    devices |= {device for record in records for device in record.get("reused_devices", [])}
    job.notes["reused_from"] = sorted({record["key"] for record in records})
    job.notes["reused_devices"] = sorted(devices)
