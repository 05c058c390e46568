"""Runs a function of tensors over a job's images, on its device."""

import sys
import zlib
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
import xarray as xr
from torch import Tensor

from simon.artifacts import store
from simon.artifacts.jobs.device import claim_device
from simon.artifacts.jobs.job import Job
from simon.artifacts.jobs.rows import fill_by_image, join_batches
from simon.core.hardware import is_out_of_memory

_GPU_BATCH = 128


def fill_on_device(
    job: Job,
    inputs: Sequence[xr.DataArray],
    compute: Callable[..., Tensor | Sequence[Tensor]],
    outputs: Mapping[str, Sequence[str]],
    labels: store.Labels | None = None,
    cpu_batch: int = 16,
) -> None:
    """Write an array for each of `outputs`, by calling `compute` with a batch of each input, on the device.

    `cpu_batch` should be what a CPU computes in a few seconds, since work is saved only between batches.
    """
    device = claim_device(job.root)
    batch_size = cpu_batch if device.type == "cpu" else _GPU_BATCH
    job.notes["batch_size"] = batch_size
    job.notes.setdefault("device", str(device))
    inputs = xr.align(*inputs, join="exact", copy=False)

    def compute_on_device(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        results = compute(*(torch.from_numpy(array).to(device) for array in arrays))
        if isinstance(results, Tensor):
            results = [results]
        return [result.cpu().numpy() for result in results]

    fill_by_image(
        job,
        outputs,
        images=store.labels_along(inputs[0], "image"),
        read=lambda rows: tuple(array[rows].values for array in inputs),
        compute=lambda *arrays: _within_memory(job, compute_on_device, arrays),
        batch_size=batch_size,
        labels=labels,
    )


def _within_memory(
    job: Job, compute: Callable[[Sequence[np.ndarray]], list[np.ndarray]], arrays: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """Compute the rows in batches. Whenever the GPU's memory runs out, halve the job's batch for good."""
    results = []
    start = 0
    while start < len(arrays[0]):
        batch = [array[start : start + job.notes["batch_size"]] for array in arrays]
        size = len(batch[0])
        try:
            results.append(compute(batch))
        except RuntimeError as error:
            if not is_out_of_memory(error) or size == 1:
                raise
        else:
            start += size
            continue
        # This is outside the `except`, whose traceback holds the tensors of the attempt that failed.
        torch.cuda.empty_cache()
        job.notes["batch_size"] = size // 2
        print(f"The GPU's memory ran out at {size} images, so the batch is now {size // 2}.", file=sys.stderr)
    return join_batches(results)


def image_seeds(array: xr.DataArray) -> xr.DataArray:
    """Return a seed for each of the array's images, which depends on its id alone."""
    return xr.DataArray([zlib.crc32(image.encode()) for image in array.image.values], [array.image])
