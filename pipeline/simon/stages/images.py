"""The image side, from stimuli to foveated views."""

from functools import partial

import numpy as np
from torch import Tensor

from simon import vision
from simon.artifacts import store
from simon.artifacts.artifact import Artifact
from simon.artifacts.jobs.batches import fill_on_device, image_seeds
from simon.artifacts.jobs.device import claim_device
from simon.artifacts.jobs.job import Job
from simon.datasets.photographs import SIDE
from simon.networks.backbones.dinov2 import DINOv2
from simon.networks.birefnet.network import BiRefNet
from simon.networks.sum.network import SUM
from simon.stages.stimuli import COLOURS, PIXEL_DIMS

_MAP_DIMS = ("y", "x")
VIEW_INPUTS = ("stimuli", "mattes", "fixations")


def patches(job: Job) -> None:
    network = DINOv2.from_file(job.weights(), job.settings["precision"], claim_device(job.root))
    job.ran_on(network.device, network.dtype)
    outputs = {"patches": ("map", "patch_y", "patch_x")}
    fill_on_device(job, [job.open("stimuli")], network.predict, outputs, {"map": ("map", DINOv2.maps)})


def _predict_maps(job: Job, kind: type[BiRefNet | SUM], cpu_batch: int) -> None:
    network = kind.from_file(job.weights(), **job.settings, device=claim_device(job.root))
    job.ran_on(network.device, network.dtype)
    fill_on_device(
        job, [job.open("stimuli")], network.predict, {job.artifact.stage: _MAP_DIMS}, cpu_batch=cpu_batch
    )


def mattes(job: Job) -> None:
    if "patches" in job.artifact.inputs:
        inputs = [job.open("patches"), job.open("stimuli")]
        fill_on_device(
            job,
            inputs,
            lambda maps, images: vision.matte_from_patches(maps, SIDE, images),
            {"mattes": _MAP_DIMS},
        )
    else:
        _predict_maps(job, BiRefNet, cpu_batch=1)


def saliency(job: Job) -> None:
    if "patches" in job.artifact.inputs:
        fill_on_device(
            job,
            [job.open("patches")],
            partial(vision.saliency_from_patches, size=SIDE),
            {"saliency": _MAP_DIMS},
        )
    else:
        _predict_maps(job, SUM, cpu_batch=4)


def fixations(job: Job) -> None:
    def sample(mattes: Tensor, saliency: Tensor, seeds: Tensor) -> tuple[Tensor, Tensor]:
        area = (mattes > job.settings["threshold"]).sum((1, 2))
        return vision.sample_fixations(mattes, saliency, **job.settings, seeds=seeds), area

    outputs = {"fixations": ("fixation", "axis"), "foreground_area": ()}
    labels = {**fixation_numbers(job.artifact), "axis": ("axis", ["x", "y"])}
    maps = [job.open("mattes"), job.open("saliency")]
    fill_on_device(job, [*maps, image_seeds(maps[0])], sample, outputs, labels, cpu_batch=128)
    area = store.read(job.output / "foreground_area.zarr")
    job.notes["images_without_foreground"] = empty = area.image.values[area.values == 0].tolist()
    if empty:
        print(f"{len(empty):,} of {len(area):,} images have no foreground.")


def fixation_numbers(fixations: Artifact) -> store.Labels:
    return {"fixation": ("fixation", np.arange(fixations.settings["count"]) + 1)}


def views(job: Job) -> None:
    labels = {**fixation_numbers(job.artifact.inputs["fixations"]), **COLOURS}
    inputs = [job.open(part) for part in VIEW_INPUTS]
    fill_on_device(
        job,
        inputs,
        partial(vision.render_views, **job.settings),
        {"views": ("fixation", *PIXEL_DIMS)},
        labels,
    )
