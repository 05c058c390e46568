"""The views that are made from a stimulus alone: the built-in filters, and a user's own."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from torch import Tensor

from simon.artifacts.artifact import Artifact
from simon.artifacts.code import load_plugin
from simon.core.plugins.names import is_plugin
from simon.datasets.common.photographs import SIDE
from simon.stages.common.plugins import Output, image_by_image
from simon.vision.filters import filter_images

# It takes a batch of (N, 224, 224, 3) uint8 images and of their seeds, and returns images like those.
View = Callable[[Tensor, Tensor], Tensor]


def load_view(root: Path, embeddings: Artifact) -> View:
    """Return the view that the backbone of these embeddings is shown."""
    name = embeddings.settings["view"]
    if is_plugin(name):
        plugin = load_plugin(root, "view", embeddings.plugins["view"])
        return image_by_image(plugin, Output((SIDE, SIDE, 3), np.uint8, highest=255))
    return lambda images, seeds: filter_images(images, name, seeds)
