"""The maths of the image side. Its functions take arrays or tensors, and return tensors on their device."""

from simon.core.lazy import lazy_names

__getattr__ = lazy_names(
    __name__,
    {
        "semantic_embedding": "embeddings",
        "filter_images": "filters",
        "sample_fixations": "fixations",
        "matte_from_patches": "patches",
        "saliency_from_patches": "patches",
        "blur_background": "views",
        "object_radius": "views",
        "render_views": "views",
    },
)
