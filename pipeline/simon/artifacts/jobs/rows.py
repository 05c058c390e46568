"""Fills an artifact image by image, in bounded memory, and computes only the rows that cannot be copied."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from simon.artifacts import store
from simon.artifacts.jobs import job as jobs
from simon.artifacts.jobs.checkpoints import add_written_rows, written_rows
from simon.artifacts.jobs.outputs import ArrayForm, count_images, create_once
from simon.artifacts.reuse.choosing import UnusableDonorError
from simon.artifacts.reuse.copying import copy_rows
from simon.artifacts.reuse.plugin_state import note_plugin_state
from simon.core.progress import progress_bar

_Span = TypeVar("_Span")
_Content = TypeVar("_Content")
_Batch = Sequence[Any]  # the values of each output for some images
_Read = Callable[[store.Rows], tuple[np.ndarray, ...]]


def fill_by_image(
    job: jobs.Job,
    outputs: Mapping[str, Sequence[str]],
    images: store.Labels,
    read: _Read,
    compute: Callable[..., _Batch],
    batch_size: int = store.SHARD_ROWS,
    labels: store.Labels | None = None,
) -> None:
    """Write `compute(*read(rows))` for the rows of the job's part that are neither written nor to be had.

    `outputs` gives the name of each array that `compute` returns, and its dimensions after `image`.
    `images` are the labels of the rows, and `labels` those of the other dimensions.
    The job of the whole artifact then copies the rows that `job.reuse` has found elsewhere.
    """
    computation = _Computation(job, outputs, images, labels or {}, read, compute, batch_size)
    n_images = count_images(images)
    shards = range(job.part.number, math.ceil(n_images / store.SHARD_ROWS), job.part.n_parts)
    own_rows = [row for row in range(n_images) if row // store.SHARD_ROWS in shards]
    job.notes |= {"images_computed": 0, "seconds_computing": 0.0}
    if job.artifact.plugins:
        note_plugin_state(job, computation.values_of)
    job.reuse.explain_losses(job.notes)

    while True:  # Each further round computes the rows of a donor that has failed.
        written = {row for shard in shards for row in written_rows(job, shard)}
        origins = {row: origin for row, origin in job.reuse.origins(job.notes).items() if row not in written}
        computation.run([row for row in own_rows if row not in written and row not in origins], len(written))
        if job.part != jobs.WHOLE:
            return
        try:
            copy_rows(job, origins, images)
            return
        except UnusableDonorError as error:
            job.reuse.give_up(error)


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
class _Computation:
    """How rows are read, computed and written. The fields are the arguments of `fill_by_image`."""

    job: jobs.Job
    dims: Mapping[str, Sequence[str]]  # of each array, after `image`
    image_labels: store.Labels
    other_labels: store.Labels
    read: _Read
    compute: Callable[..., _Batch]
    batch_size: int

    def values_of(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Compute a few rows without writing them, and return them by the name of each array."""
        return dict(
            zip(self.dims, join_batches([self.compute(*self.read(store.as_index(rows)))]), strict=True)
        )

    def run(self, rows: list[int], n_written: int) -> None:
        """Compute the rows. Reading and writing have threads of their own, so that a GPU need not wait."""
        if not rows:
            return
        began = time.monotonic()
        title = self.job.title(self.job.artifact.stage)
        by_shard = store.split_rows(np.array(rows), store.SHARD_ROWS)
        with (
            ThreadPoolExecutor(1) as thread,
            progress_bar(title, n_written + len(rows), "image", n_written) as bar,
        ):
            writer = _BackgroundWriter(thread, self._write)
            for shard_rows, inputs in read_ahead(lambda rows: self.read(store.as_index(rows)), by_shard):
                for start in range(0, len(shard_rows), self.batch_size):
                    batch = slice(start, start + self.batch_size)
                    writer.add(shard_rows[batch], self.compute(*(array[batch] for array in inputs)))
                    bar.update(len(shard_rows[batch]))
                writer.flush()
            writer.wait()
        notes = self.job.notes
        notes["images_computed"] += len(rows)
        notes["seconds_computing"] = round(notes["seconds_computing"] + time.monotonic() - began, 3)

    def _write(self, rows: list[int], batches: list[_Batch]) -> None:
        """Write rows of one shard, and then its checkpoint. The first ones show what the arrays are like."""
        outputs = dict(zip(self.dims, join_batches(batches), strict=True))
        forms = {name: self._form(name, values) for name, values in outputs.items()}
        create_once(self.job, forms, self.image_labels)
        for name, values in outputs.items():
            store.write_rows(store.reopen(self.job.output / f"{name}.zarr"), np.array(rows), values)
        add_written_rows(self.job, rows)

    def _form(self, name: str, values: np.ndarray) -> ArrayForm:
        dims = self.dims[name]
        labels = {label: (dim, entries) for label, (dim, entries) in self.other_labels.items() if dim in dims}
        return ArrayForm(dims, values.shape[1:], values.dtype, labels)


class _BackgroundWriter:
    """Collects batches, and has a thread write them every few seconds."""

    def __init__(self, thread: ThreadPoolExecutor, write: Callable[[list[int], list[_Batch]], None]) -> None:
        self._thread = thread
        self._write = write
        self._writing: Future[None] | None = None
        self._start_collecting()

    def _start_collecting(self) -> None:
        self._rows: list[int] = []
        self._batches: list[_Batch] = []
        self._collecting_since = time.monotonic()

    def add(self, rows: np.ndarray, batch: _Batch) -> None:
        self._rows += rows.tolist()
        self._batches.append(batch)
        if time.monotonic() - self._collecting_since > jobs.CHECKPOINT_SECONDS:
            self.flush()

    def flush(self) -> None:
        """Hand the collected batches to the thread, once it has written the last ones."""
        if not self._batches:
            return
        self.wait()
        self._writing = self._thread.submit(self._write, self._rows, self._batches)
        self._start_collecting()

    def wait(self) -> None:
        """Wait for the write that is under way, and raise its error if it fails."""
        if self._writing:
            self._writing.result()
