"""The work that mattes and saliency have in common: each writes one (y, x) map for each image."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr
from torch import Tensor

from simon.artifacts.code import load_plugin
from simon.artifacts.jobs.batches import fill_on_device, image_seeds
from simon.artifacts.jobs.device import claim_device
from simon.artifacts.jobs.job import Job
from simon.datasets.common.photographs import SIDE
from simon.stages.common.plugins import Output, image_by_image

if TYPE_CHECKING:
    from simon.networks.birefnet.network import BiRefNet
    from simon.networks.sum.network import SUM


def write_maps(
    job: Job, inputs: Sequence[xr.DataArray], predict: Callable[..., Tensor], cpu_batch: int = 16
) -> None:
    """Write the maps that `predict` returns for each batch of the inputs."""
    fill_on_device(job, inputs, predict, {job.artifact.stage: ("y", "x")}, cpu_batch=cpu_batch)


def predict_with_network(job: Job, network_class: "type[BiRefNet | SUM]", cpu_batch: int) -> None:
    network = network_class.from_file(job.weights(), **job.settings, device=claim_device(job.root))
    job.ran_on(network.device, network.dtype)
    write_maps(job, [job.open("stimuli")], network.predict, cpu_batch)


def predict_with_plugin(job: Job, role: str) -> None:
    plugin = load_plugin(job.root, role, job.artifact.plugins["model"])
    predict = image_by_image(plugin, Output((SIDE, SIDE), np.float32, highest=1))
    stimuli = job.open("stimuli")
    write_maps(job, [stimuli, image_seeds(stimuli)], predict, cpu_batch=1)
