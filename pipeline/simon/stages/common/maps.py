"""The work that mattes and saliency have in common: each writes one (y, x) map for each image."""

from collections.abc import Callable, Sequence

import xarray as xr
from torch import Tensor

from simon.artifacts.jobs.batches import fill_on_device
from simon.artifacts.jobs.device import claim_device
from simon.artifacts.jobs.job import Job
from simon.networks.birefnet.network import BiRefNet
from simon.networks.sum.network import SUM


def write_maps(
    job: Job, inputs: Sequence[xr.DataArray], predict: Callable[..., Tensor], cpu_batch: int = 16
) -> None:
    """Write the maps that `predict` returns for each batch of the inputs."""
    fill_on_device(job, inputs, predict, {job.artifact.stage: ("y", "x")}, cpu_batch=cpu_batch)


def predict_with_network(job: Job, network_class: type[BiRefNet | SUM], cpu_batch: int) -> None:
    network = network_class.from_file(job.weights(), **job.settings, device=claim_device(job.root))
    job.ran_on(network.device, network.dtype)
    write_maps(job, [job.open("stimuli")], network.predict, cpu_batch)
