"""A backbone's embeddings of one view of each image, or of its concept's name."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import xarray as xr
from torch import Tensor

from simon import vision
from simon.artifacts import store
from simon.artifacts.jobs.batches import fill_on_device, image_seeds
from simon.artifacts.jobs.device import claim_device
from simon.artifacts.jobs.job import Job, open_array
from simon.artifacts.jobs.rows import fill_by_image
from simon.core.errors import SimonError
from simon.networks.backbones.clip import CLIP
from simon.networks.backbones.clip_text import embed_texts
from simon.networks.backbones.dinov2 import DINOv2
from simon.networks.backbones.layer_names import array_name, resolve_layers
from simon.networks.backbones.layers import layer_outputs
from simon.networks.catalogue import find_backbone
from simon.stages.images import VIEW_INPUTS

_CAPTION = "This picture is {}"
_HALF = 65504  # the largest float16


def _backbone(job: Job) -> CLIP | DINOv2:
    backbone, precision = find_backbone(job.settings["backbone"]), job.settings["precision"]
    path, device = job.weights(), claim_device(job.root)
    if backbone.family == "dinov2":
        return DINOv2.from_file(path, precision, device, backbone.pretrained)
    return CLIP.from_file(path, backbone.architecture, backbone.pretrained, precision, device)


def embeddings(job: Job) -> None:
    """The output alone; or with the mean of every layer; or the grids of some layers."""
    network, wanted = _backbone(job), job.settings.get("layers")
    job.ran_on(network.device, network.dtype)
    job.notes["depth"] = depth = len(network.blocks)
    if wanted and not depth:
        raise SimonError(
            f"The layers of {job.settings['backbone']} are not known, so only its output can be had."
        )
    has_grids = isinstance(wanted, list)
    numbers: Any = (
        resolve_layers(wanted, depth) if isinstance(wanted, list) else range(1, depth + 1) if wanted else []
    )
    inputs, shown = _shown(job)

    def embed(*arrays: Tensor) -> list[Tensor]:
        images = shown(*arrays)
        found = layer_outputs(network, images.flatten(0, -4), numbers, pooled=not has_grids)
        if images.ndim > 4:  # several views of each image
            *layers, last = (part.unflatten(0, images.shape[:2]) for part in found)
            found = [
                *(part.mean(1) for part in layers),
                last.mean(1) if has_grids else vision.semantic_embedding(last),
            ]
        return [part.clamp(-_HALF, _HALF).half() for part in found] if has_grids else found

    dims = ("patch_y", "patch_x", "feature") if has_grids else ("feature",)
    outputs = {array_name(layer): dims for layer in [*numbers, *["output"] * (not has_grids)]}
    fill_on_device(job, inputs, embed, outputs, cpu_batch=4)


def _shown(job: Job) -> tuple[list[xr.DataArray], Callable[..., Tensor]]:
    """The arrays to read, and what makes the backbone's input from a batch of them."""
    if (views := job.artifact.inputs.get("views")) is None:
        stimuli, view = job.open("stimuli"), job.settings["view"]
        return [stimuli, image_seeds(stimuli)], lambda images, seeds: vision.filter_images(
            images, view, seeds
        )
    if views.stored:
        return [job.open("views")], lambda stored: stored
    inputs = [open_array(job.root, views.inputs[part]) for part in VIEW_INPUTS]
    return inputs, lambda images, mattes, fixations: vision.render_views(
        images, mattes, fixations, **views.settings
    )


def captions(job: Job) -> None:
    backbone, stimuli = find_backbone(job.settings["backbone"]), job.open("stimuli")
    concepts, concept_of_image = np.unique(stimuli.concept, return_inverse=True)
    path, device = job.weights(), claim_device(job.root)
    job.ran_on(device, "float32")

    # It is not called where other parts have done every image. A part embeds all concepts, which is
    # quick, so that a caption's batch and padding do not depend on the number of parts.
    @cache
    def concept_vectors() -> np.ndarray:
        texts = [_CAPTION.format(concept) for concept in concepts]
        return embed_texts(texts, path, backbone.architecture, backbone.pretrained, device).numpy()

    fill_by_image(
        job,
        {"captions": ("feature",)},
        store.labels_along(stimuli, "image"),
        read=lambda rows: (concept_of_image[rows],),
        compute=lambda numbers: [concept_vectors()[numbers]],
    )
