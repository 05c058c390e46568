"""The networks: image-side inference, and the EEG encoders."""

from simon.networks.birefnet import BiRefNet
from simon.networks.clip import CLIP
from simon.networks.dinov2 import DINOv2
from simon.networks.encoders import ENCODERS
from simon.networks.sum import SUM

__all__ = ["CLIP", "ENCODERS", "SUM", "BiRefNet", "DINOv2"]
