"""Shows a backbone one view of each image, and writes its output, its layers' means or their grids."""

from collections.abc import Callable

import torch
import xarray as xr
from torch import Tensor

from simon.artifacts.code import load_plugin
from simon.artifacts.jobs.batches import fill_on_device, image_seeds
from simon.artifacts.jobs.device import claim_device
from simon.artifacts.jobs.job import Job
from simon.core.errors import SimonError
from simon.core.plugins.plugin import Plugin
from simon.core.plugins.seeding import seeded
from simon.datasets.common.photographs import SIDE
from simon.networks.backbones.clip import CLIP
from simon.networks.backbones.dinov2 import DINOv2
from simon.networks.backbones.layer_names import array_name, resolve_layers
from simon.networks.backbones.layers import layer_outputs
from simon.networks.backbones.plugin import PluginBackbone
from simon.networks.catalogue import find_backbone
from simon.stages.embeddings import FOVEATED, has_grids
from simon.stages.embeddings.whole_image_views import load_view
from simon.stages.views.rendering import open_inputs, renderer
from simon.vision.embeddings import semantic_embedding

_LARGEST_FLOAT16 = 65504
_ROUNDING = 0.01  # This share of the largest feature is more than bfloat16's rounding.


def embed_view(job: Job) -> None:
    network = _load_backbone(job)
    job.ran_on(network.device, network.dtype)
    job.notes["depth"] = len(network.blocks)
    layers = _layer_numbers(job, len(network.blocks))
    keeps_grids = has_grids(job.artifact)
    inputs, make_view = _view(job)

    def embed(*batches: Tensor) -> list[Tensor]:
        images = make_view(*batches)
        outputs = layer_outputs(network, images.flatten(0, -4), layers, pooled=not keeps_grids)
        if job.settings["view"] == FOVEATED:
            outputs = _average_fixations(outputs, len(images), keeps_grids)
        if keeps_grids:
            return [grid.clamp(-_LARGEST_FLOAT16, _LARGEST_FLOAT16).half() for grid in outputs]
        return outputs

    if keeps_grids:
        arrays = {array_name(layer): ["patch_y", "patch_x", "feature"] for layer in layers}
    else:
        arrays = {array_name(layer): ["feature"] for layer in layers} | {array_name("output"): ["feature"]}
    fill_on_device(job, inputs, embed, arrays, cpu_batch=4)


def _load_backbone(job: Job) -> CLIP | DINOv2 | PluginBackbone:
    backbone, precision = find_backbone(job.settings["backbone"]), job.settings["precision"]
    device = claim_device(job.root)
    if backbone.family == "plugin":
        plugin = load_plugin(job.root, "backbone", job.artifact.plugins["backbone"])
        network = PluginBackbone(plugin, job.weights() if job.artifact.weights else None, device)
        _require_independent_images(plugin, network)
        return network
    if backbone.family == "dinov2":
        return DINOv2.from_file(job.weights(), precision, device, backbone.pretrained)
    return CLIP.from_file(job.weights(), backbone.architecture, backbone.pretrained, precision, device)


def _require_independent_images(plugin: Plugin, network: PluginBackbone) -> None:
    """Raise if an image's features depend on its batch, which can hold test images and differs on reuse."""
    with seeded(0):
        image, neighbour = torch.randint(256, (2, SIDE, SIDE, 3), dtype=torch.uint8)
    features = []
    for other in (neighbour, neighbour // 4):
        with seeded(0):
            features.append(network.embed(torch.stack([image, other]))[0])
    first, second = features
    if (first - second).abs().max() > _ROUNDING * first.abs().max():
        raise plugin.error(
            "gives an image features that depend on the other images in its batch. "
            "Normalise each image alone, or with stored statistics"
        )


def _layer_numbers(job: Job, depth: int) -> list[int]:
    """Return the layers to keep besides the output, counted from 1."""
    wanted = job.settings.get("layers")
    if not wanted:
        return []
    if not depth:
        raise SimonError(
            f"The layers of {job.settings['backbone']} are not known, so only its output can be had."
        )
    if wanted == "all":
        return list(range(1, depth + 1))
    return [int(layer) for layer in resolve_layers(wanted, depth)]


def _view(job: Job) -> tuple[list[xr.DataArray], Callable[..., Tensor]]:
    """Return the arrays to read, and the function from a batch of each to what the backbone is shown."""
    if job.settings["view"] == FOVEATED:
        views = job.artifact.inputs["views"]
        if views.stored:
            return [job.open("views")], lambda stored: stored
        return open_inputs(job.root, views), renderer(views.settings)
    stimuli = job.open("stimuli")
    return [stimuli, image_seeds(stimuli)], load_view(job.root, job.artifact)


def _average_fixations(outputs: list[Tensor], n_images: int, are_grids: bool) -> list[Tensor]:
    """Average each image's views. The backbone's own output, which comes last, is averaged at unit length."""
    by_image = [output.unflatten(0, (n_images, -1)) for output in outputs]
    if are_grids:
        return [grids.mean(1) for grids in by_image]
    *layers, last = by_image
    return [*(layer.mean(1) for layer in layers), semantic_embedding(last)]
