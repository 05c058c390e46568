"""A backbone's embeddings of one view of each image, or of its concept's name."""

from collections.abc import Callable

import numpy as np
import xarray as xr
from torch import Tensor

from simon import store, vision
from simon.inputs.catalogue import BACKBONES
from simon.networks import CLIP
from simon.networks.clip_text import embed_texts
from simon.stages.batches import fill_on_device, image_seeds
from simon.stages.device import claim_device
from simon.stages.images import VIEW_INPUTS
from simon.stages.job import Job, open_array

_CAPTION = "This picture is {}"


def embeddings(job: Job) -> None:
    backbone, view = BACKBONES[job.settings["backbone"]], job.settings["view"]
    network = CLIP.from_file(
        job.weights(),
        backbone.architecture,
        backbone.pretrained,
        job.settings["precision"],
        claim_device(job.root),
    )
    job.ran_on(network.device, network.dtype)
    inputs, shown = _shown(job)

    def embed(*arrays: Tensor) -> Tensor:
        images = shown(*arrays)
        if view != "foveated":
            return network.embed(images)
        return vision.semantic_embedding(network.embed(images.flatten(0, 1)).unflatten(0, images.shape[:2]))

    fill_on_device(job, inputs, embed, {"embeddings": ("feature",)}, cpu_batch=4)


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
    backbone, stimuli = BACKBONES[job.settings["backbone"]], job.open("stimuli")
    concepts, of_image = np.unique(stimuli.concept, return_inverse=True)
    job.ran_on(device := claim_device(job.root), "float32")
    texts = [_CAPTION.format(concept) for concept in concepts]
    vectors = embed_texts(texts, job.weights(), backbone.architecture, backbone.pretrained, device).numpy()
    job.write("captions", ("image", "feature"), vectors[of_image], store.labels_along(stimuli, "image"))
