"""The image side, from stimuli to embeddings."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import torch
import xarray as xr
from torch import Tensor

from simon import store, vision
from simon.artifact import Artifact
from simon.datasets.photographs import SIDE
from simon.inputs.catalogue import BACKBONES
from simon.networks import CLIP, SUM, BiRefNet, DINOv2
from simon.stages.device import claim_device
from simon.stages.job import Job, open_array
from simon.stages.rows import fill_by_image
from simon.stages.stimuli import COLOURS, PIXEL_DIMS

_MAP_DIMS = ("y", "x")
VIEW_INPUTS = ("stimuli", "mattes", "fixations")


def _fill(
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


def patches(job: Job) -> None:
    network = DINOv2.from_file(job.weights(), job.settings["precision"], claim_device(job.root))
    job.ran_on(network.device, network.dtype)
    outputs = {"patches": ("map", "patch_y", "patch_x")}
    _fill(job, [job.open("stimuli")], network.predict, outputs, {"map": ("map", DINOv2.maps)})


def _predict_maps(job: Job, kind: type[BiRefNet | SUM], cpu_batch: int) -> None:
    network = kind.from_file(job.weights(), **job.settings, device=claim_device(job.root))
    job.ran_on(network.device, network.dtype)
    _fill(job, [job.open("stimuli")], network.predict, {job.artifact.stage: _MAP_DIMS}, cpu_batch=cpu_batch)


def mattes(job: Job) -> None:
    if "patches" in job.artifact.inputs:
        inputs = [job.open("patches"), job.open("stimuli")]
        _fill(
            job,
            inputs,
            lambda maps, images: vision.matte_from_patches(maps, SIDE, images),
            {"mattes": _MAP_DIMS},
        )
    else:
        _predict_maps(job, BiRefNet, cpu_batch=1)


def saliency(job: Job) -> None:
    if "patches" in job.artifact.inputs:
        _fill(
            job,
            [job.open("patches")],
            partial(vision.saliency_from_patches, size=SIDE),
            {"saliency": _MAP_DIMS},
        )
    else:
        _predict_maps(job, SUM, cpu_batch=4)


def fixations(job: Job) -> None:
    def sample(mattes: Tensor, saliency: Tensor) -> tuple[Tensor, Tensor]:
        area = (mattes > job.settings["threshold"]).sum((1, 2))
        return vision.sample_fixations(mattes, saliency, **job.settings), area

    outputs = {"fixations": ("fixation", "axis"), "foreground_area": ()}
    labels = {**fixation_numbers(job.artifact), "axis": ("axis", ["x", "y"])}
    _fill(job, [job.open("mattes"), job.open("saliency")], sample, outputs, labels, cpu_batch=128)
    area = store.read(job.output / "foreground_area.zarr")
    job.notes["images_without_foreground"] = empty = area.image.values[area.values == 0].tolist()
    if empty:
        print(f"{len(empty):,} of {len(area):,} images have no foreground. Their fixations are all the seed.")


def fixation_numbers(fixations: Artifact) -> store.Labels:
    return {"fixation": ("fixation", np.arange(fixations.settings["count"]) + 1)}


def views(job: Job) -> None:
    labels = {**fixation_numbers(job.artifact.inputs["fixations"]), **COLOURS}
    inputs = [job.open(part) for part in VIEW_INPUTS]
    _fill(
        job,
        inputs,
        partial(vision.render_views, **job.settings),
        {"views": ("fixation", *PIXEL_DIMS)},
        labels,
    )


def _clip(job: Job) -> CLIP:
    backbone = BACKBONES[job.settings["backbone"]]
    network = CLIP.from_file(
        job.weights(),
        backbone.architecture,
        backbone.pretrained,
        job.settings["precision"],
        claim_device(job.root),
    )
    job.ran_on(network.device, network.dtype)
    return network


def embeddings(job: Job) -> None:
    network, planned = _clip(job), job.artifact.inputs["views"]

    render = partial(vision.render_views, **planned.settings)

    def embed(*arrays: Tensor) -> Tensor:
        views = arrays[0] if planned.stored else render(*arrays)
        return vision.semantic_embedding(network.embed(views.flatten(0, 1)).view(*views.shape[:2], -1))

    parts = [planned] if planned.stored else [planned.inputs[part] for part in VIEW_INPUTS]
    _fill(
        job, [open_array(job.root, part) for part in parts], embed, {"embeddings": ("feature",)}, cpu_batch=4
    )


def perceptual(job: Job) -> None:
    network = _clip(job)

    def embed(images: Tensor) -> Tensor:
        return network.embed(vision.perceptual_view(images, job.settings["kernel"]))

    _fill(job, [job.open("stimuli")], embed, {"perceptual": ("feature",)})
