"""Fills an artifact image by image, in bounded memory, so that a killed job can go on."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from simon.artifacts import store
from simon.artifacts.jobs import job as jobs
from simon.artifacts.store import SHARD_ROWS
from simon.core.files import locked, read_json, write_json
from simon.core.progress import progress_bar

_Span = TypeVar("_Span")
_Content = TypeVar("_Content")
_Batch = Sequence[Any]  # the values of each output for some images


def fill_by_image(
    job: jobs.Job,
    outputs: Mapping[str, Sequence[str]],
    images: store.Labels,
    read: Callable[[slice], tuple[np.ndarray, ...]],
    compute: Callable[..., _Batch],
    batch_size: int = SHARD_ROWS,
    labels: store.Labels | None = None,
) -> None:
    """Write `compute(*read(rows))` for all rows of the job's part that no earlier job has written.

    `outputs` gives the name of each array that `compute` returns, and its dimensions after `image`.
    `images` are the labels of the rows, and `labels` those of the other dimensions.
    Reading and writing have threads of their own, so that a GPU does not wait for the disk.
    """
    began = time.monotonic()
    arrays = _OutputArrays(job, outputs, images, labels or {})
    shards = _shards_of(job.part, arrays.n_images)
    unfinished = _unfinished_rows(job, shards)
    n_in_part = _count_rows(shards)
    n_left = _count_rows(unfinished)

    title = job.title(job.artifact.stage)
    with ThreadPoolExecutor(1) as thread, progress_bar(title, n_in_part, "image", n_in_part - n_left) as bar:
        writer = _BackgroundWriter(thread, arrays)
        for rows, inputs in read_ahead(read, unfinished):
            writer.start_at(rows.start)
            for start in range(0, len(inputs[0]), batch_size):
                batch = compute(*(array[start : start + batch_size] for array in inputs))
                bar.update(len(batch[0]))
                writer.add(batch)
            writer.flush()
        writer.wait()
    job.notes |= {"images_computed": n_left, "seconds_computing": round(time.monotonic() - began, 3)}


def join_batches(batches: Sequence[_Batch]) -> list[np.ndarray]:
    """Return one array for each output, with the rows of all batches."""
    return [np.concatenate(of_one_output) for of_one_output in zip(*batches, strict=True)]


def read_ahead(read: Callable[[_Span], _Content], spans: list[_Span]) -> Iterator[tuple[_Span, _Content]]:
    """Yield each span with its content, while a thread reads the next."""
    if not spans:
        return
    with ThreadPoolExecutor(1) as reader:
        upcoming = reader.submit(read, spans[0])
        for span, next_span in pairwise(spans):
            current = upcoming
            upcoming = reader.submit(read, next_span)
            yield span, current.result()
        yield spans[-1], upcoming.result()


@dataclass(frozen=True)
class _OutputArrays:
    """The arrays that are filled. They are made at the first write, which shows their shapes and types."""

    job: jobs.Job
    dims: Mapping[str, Sequence[str]]  # of each array, after `image`
    image_labels: store.Labels
    other_labels: store.Labels

    @property
    def n_images(self) -> int:
        _, ids = self.image_labels["image"]
        return int(np.size(ids))

    def write(self, start: int, batches: list[_Batch]) -> None:
        """Write consecutive batches within one shard, and then that shard's checkpoint."""
        outputs = dict(zip(self.dims, join_batches(batches), strict=True))
        self._create_once(outputs)
        stop = start + _count_images(batches)
        for name, values in outputs.items():
            store.reopen(self.job.output / f"{name}.zarr")[start:stop] = values
        write_json(_checkpoint(self.job, start), {"next": stop, "dtype": self.job.notes.get("dtype")})

    def _create_once(self, outputs: dict[str, np.ndarray]) -> None:
        mark = self.job.scratch / "created"
        with locked(self.job.partial / "creating"):  # The jobs of other parts write to the same arrays.
            if mark.exists():
                return
            for name, values in outputs.items():
                labels = dict(self.image_labels)
                for label, (dim, label_values) in self.other_labels.items():
                    if dim in self.dims[name]:
                        labels[label] = (dim, label_values)
                shape = (self.n_images, *values.shape[1:])
                self.job.create(name, ["image", *self.dims[name]], shape, values.dtype, labels)
            mark.touch()


class _BackgroundWriter:
    """Collects batches, and has a thread write them every few seconds."""

    def __init__(self, thread: ThreadPoolExecutor, arrays: _OutputArrays) -> None:
        self._thread = thread
        self._arrays = arrays
        self._writing: Future[None] | None = None
        self.start_at(0)

    def start_at(self, row: int) -> None:
        """Say which row the next batch begins with. All earlier batches must have been flushed."""
        self._first_row = row
        self._batches: list[_Batch] = []
        self._collecting_since = time.monotonic()

    def add(self, batch: _Batch) -> None:
        self._batches.append(batch)
        if time.monotonic() - self._collecting_since > jobs.CHECKPOINT_SECONDS:
            self.flush()

    def flush(self) -> None:
        """Hand the collected batches to the thread, once it has written the last ones."""
        if not self._batches:
            return
        self.wait()
        self._writing = self._thread.submit(self._arrays.write, self._first_row, self._batches)
        self.start_at(self._first_row + _count_images(self._batches))

    def wait(self) -> None:
        """Wait for the write that is under way, and raise its error if it fails."""
        if self._writing:
            self._writing.result()


def _shards_of(part: jobs.Part, n_images: int) -> list[slice]:
    shards = [slice(start, min(start + SHARD_ROWS, n_images)) for start in range(0, n_images, SHARD_ROWS)]
    return shards[part.number :: part.n_parts]


def _unfinished_rows(job: jobs.Job, shards: list[slice]) -> list[slice]:
    """Return the rows that are left of each shard that has any."""
    remainders = [slice(_resume_at(job, shard.start), shard.stop) for shard in shards]
    return [rows for rows in remainders if rows.start < rows.stop]


def _resume_at(job: jobs.Job, first_row: int) -> int:
    """Return a shard's first unwritten row. Rows that were computed in another number format do not count."""
    checkpoint = _checkpoint(job, first_row)
    if not checkpoint.exists():
        return first_row
    saved = read_json(checkpoint)
    if saved["dtype"] == job.notes.get("dtype"):
        return int(saved["next"])
    checkpoint.unlink()
    return first_row


def _checkpoint(job: jobs.Job, row: int) -> Path:
    return job.scratch / f"shard-{row // SHARD_ROWS}.json"


def _count_rows(spans: list[slice]) -> int:
    return sum(rows.stop - rows.start for rows in spans)


def _count_images(batches: list[_Batch]) -> int:
    return sum(len(batch[0]) for batch in batches)
