"""Fills an artifact image by image, in bounded memory, so that a killed job can go on."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numpy as np

from simon import store
from simon.files import read_json, write_json
from simon.progress import progress_bar
from simon.stages import job as jobs

Rows = tuple[np.ndarray, ...]
# How many images are read at once, on a thread of their own while the ones before are computed.
_READ_ROWS = 128


def fill_by_image(
    job: jobs.Job,
    outputs: Mapping[str, Sequence[str]],
    images: store.Labels,
    read: Callable[[slice], Rows],
    compute: Callable[..., Sequence[Any]],
    batch_size: int = _READ_ROWS,
    labels: store.Labels | None = None,
) -> None:
    """Write `compute(*read(rows))`: an array for each of `outputs`, which gives its other dimensions.

    `batch_size` must divide the size of a shard.
    """
    total = np.size(images["image"][1])
    checkpoint = job.scratch / "rows.json"
    saved = read_json(checkpoint) if checkpoint.exists() else {}
    done = saved["rows"] if saved and saved["dtype"] == job.notes.get("dtype") else 0
    job.notes["resumed_at_image"] = done
    if not done:
        checkpoint.unlink(missing_ok=True)

    def write(start: int, batches: list[list[np.ndarray]]) -> None:
        for (name, dims), parts in zip(outputs.items(), zip(*batches, strict=True), strict=True):
            values = np.concatenate(parts)
            if start:
                array = store.reopen(job.output / f"{name}.zarr")
            else:
                own = {label: pair for label, pair in (labels or {}).items() if pair[0] in dims}
                array = job.create(
                    name, ["image", *dims], (total, *values.shape[1:]), values.dtype, {**images, **own}
                )
            array[start : start + len(values)] = values
        write_json(checkpoint, {"rows": start + len(values), "dtype": job.notes.get("dtype")})

    with ThreadPoolExecutor(1) as writer, progress_bar(job.title, total, "image", done) as bar:
        pending, written, writing, last_write = [], done, writer.submit(int), time.monotonic()
        for batch in _batches(read, done, total, batch_size):
            pending.append([np.asarray(output) for output in compute(*batch)])
            done += len(batch[0])
            bar.update(len(batch[0]))
            due = time.monotonic() - last_write > jobs.CHECKPOINT_SECONDS
            if due or done == total or done % store.SHARD_ROWS == 0:
                writing.result()
                writing = writer.submit(write, written, pending)
                pending, written, last_write = [], done, time.monotonic()
        writing.result()


def _batches(read: Callable[[slice], Rows], start: int, total: int, size: int) -> Iterator[Rows]:
    edges = [start, *range(start - start % _READ_ROWS + _READ_ROWS, total, _READ_ROWS), total]
    blocks = [slice(low, high) for low, high in pairwise(edges) if low < high]
    with ThreadPoolExecutor(1) as reader:
        reading = [reader.submit(read, rows) for rows in blocks[:1]]
        for number in range(len(blocks)):
            reading += [reader.submit(read, rows) for rows in blocks[number + 1 : number + 2]]
            arrays = reading.pop(0).result()
            for low in range(0, len(arrays[0]), size):
                yield tuple(array[low : low + size] for array in arrays)
