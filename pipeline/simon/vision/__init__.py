"""The image side's maths: arrays or tensors in, tensors out, on the input's device."""

from simon.vision.embeddings import semantic_embedding
from simon.vision.filters import filter_images
from simon.vision.fixations import sample_fixations
from simon.vision.patches import matte_from_patches, saliency_from_patches
from simon.vision.views import blur_background, object_radius, render_views

__all__ = [
    "blur_background",
    "filter_images",
    "matte_from_patches",
    "object_radius",
    "render_views",
    "saliency_from_patches",
    "sample_fixations",
    "semantic_embedding",
]
