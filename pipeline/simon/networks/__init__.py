"""The networks: image-side inference, and the EEG encoders."""

from simon.core.lazy import lazy_names

__getattr__ = lazy_names(
    __name__,
    {
        "BiRefNet": "birefnet.network",
        "CLIP": "backbones.clip",
        "DINOv2": "backbones.dinov2",
        "ENCODERS": "encoders.built_in",
        "SUM": "sum.network",
    },
)
