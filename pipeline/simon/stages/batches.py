"""Runs a function of tensors over a job's images, on its device."""

import zlib
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
import xarray as xr
from torch import Tensor

from simon import store
from simon.stages.device import claim_device
from simon.stages.job import Job
from simon.stages.rows import fill_by_image


def fill_on_device(
    job: Job,
    inputs: Sequence[xr.DataArray],
    compute: Callable[..., Tensor | Sequence[Tensor]],
    outputs: Mapping[str, Sequence[str]],
    labels: store.Labels | None = None,
    cpu_batch: int = 16,
) -> None:
    """`compute` gets a batch of each input, on the device. A CPU's batch is what it does in seconds."""
    device = claim_device(job.root)
    job.notes["batch_size"] = batch_size = cpu_batch if device.type == "cpu" else 128
    job.notes.setdefault("device", str(device))
    inputs = xr.align(*inputs, join="exact", copy=False)

    def on_device(*arrays: np.ndarray) -> list[np.ndarray]:
        results = compute(*(torch.from_numpy(array).to(device) for array in arrays))
        return [result.cpu().numpy() for result in ([results] if isinstance(results, Tensor) else results)]

    def read(rows: slice) -> tuple[np.ndarray, ...]:
        return tuple(array[rows].values for array in inputs)

    fill_by_image(job, outputs, store.labels_along(inputs[0], "image"), read, on_device, batch_size, labels)


def image_seeds(array: xr.DataArray) -> xr.DataArray:
    """One for each image, from its id alone."""
    return xr.DataArray([zlib.crc32(image.encode()) for image in array.image.values], [array.image])
