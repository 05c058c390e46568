"""Fills an artifact image by image, in bounded memory, so that a killed job can go on."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from simon.artifacts import store
from simon.artifacts.jobs import job as jobs
from simon.artifacts.store import SHARD_ROWS
from simon.core.files import locked, read_json, write_json
from simon.core.progress import progress_bar

Rows = tuple[np.ndarray, ...]
_Span = TypeVar("_Span")
_Read = TypeVar("_Read")


def fill_by_image(
    job: jobs.Job,
    outputs: Mapping[str, Sequence[str]],
    images: store.Labels,
    read: Callable[[slice], Rows],
    compute: Callable[..., Sequence[Any]],
    batch_size: int = SHARD_ROWS,
    labels: store.Labels | None = None,
) -> None:
    """Write `compute(*read(rows))`: an array for each of `outputs`, which gives its other dimensions.

    Reading and writing have threads of their own, so that a GPU does not wait for the disk.
    """
    total, began = np.size(images["image"][1]), time.monotonic()
    shards = [slice(start, min(start + SHARD_ROWS, total)) for start in range(0, total, SHARD_ROWS)]
    shards = shards[job.part.number :: job.part.of]
    unfinished = [slice(start, s.stop) for s in shards if (start := _resume_at(job, s.start)) < s.stop]
    own, left = (sum(rows.stop - rows.start for rows in spans) for spans in (shards, unfinished))

    def write(start: int, batches: list[Sequence[Any]]) -> None:
        columns = dict(zip(outputs, map(np.concatenate, zip(*batches, strict=True)), strict=True))
        with locked(job.partial / "creating"):
            if not (job.scratch / "created").exists():
                for name, values in columns.items():
                    named = {
                        label: pair for label, pair in (labels or {}).items() if pair[0] in outputs[name]
                    }
                    shape = (total, *values.shape[1:])
                    job.create(name, ["image", *outputs[name]], shape, values.dtype, {**images, **named})
                (job.scratch / "created").touch()
        for name, values in columns.items():
            store.reopen(job.output / f"{name}.zarr")[start : start + len(values)] = values
        write_json(_checkpoint(job, start), {"next": start + len(values), "dtype": job.notes.get("dtype")})

    title = job.title(job.artifact.stage)
    with ThreadPoolExecutor(1) as writer, progress_bar(title, own, "image", own - left) as bar:
        writing = writer.submit(lambda: None)
        for rows, arrays in read_ahead(read, unfinished):
            pending, written, last_write = [], rows.start, time.monotonic()
            for low in range(0, len(arrays[0]), batch_size):
                pending.append(compute(*(array[low : low + batch_size] for array in arrays)))
                bar.update(len(pending[-1][0]))
                done = rows.start + low + batch_size
                if done >= rows.stop or time.monotonic() - last_write > jobs.CHECKPOINT_SECONDS:
                    writing.result()
                    writing = writer.submit(write, written, pending)
                    pending, written, last_write = [], done, time.monotonic()
        writing.result()
    job.notes |= {"images_computed": left, "seconds_computing": round(time.monotonic() - began, 3)}


def _checkpoint(job: jobs.Job, row: int) -> Path:
    return job.scratch / f"shard-{row // SHARD_ROWS}.json"


def _resume_at(job: jobs.Job, first_row: int) -> int:
    """Rows computed in another number format are not kept."""
    checkpoint = _checkpoint(job, first_row)
    if checkpoint.exists() and (saved := read_json(checkpoint))["dtype"] == job.notes.get("dtype"):
        return int(saved["next"])
    checkpoint.unlink(missing_ok=True)
    return first_row


def read_ahead(read: Callable[[_Span], _Read], spans: list[_Span]) -> Iterator[tuple[_Span, _Read]]:
    """Each span with its content, while a thread reads the next."""
    with ThreadPoolExecutor(1) as reader:
        reading = [reader.submit(read, rows) for rows in spans[:1]]
        for number, rows in enumerate(spans):
            reading += [reader.submit(read, later) for later in spans[number + 1 : number + 2]]
            yield rows, reading.pop(0).result()
