"""A user's own torch module as the image backbone."""

from pathlib import Path

import torch
from torch import Tensor, nn

from simon.core.hardware import without_tf32
from simon.core.plugins.plugin import Plugin
from simon.core.plugins.seeding import seeded
from simon.networks.checkpoint import load_strictly, read_tensors


class PluginBackbone:
    """The module gets (N, 3, 224, 224) floats from 0 to 1, in evaluation mode, and returns (N, features)."""

    dtype = torch.float32
    blocks: tuple[nn.Module, ...] = ()  # Its layers are not known, so only its output can be had.

    def __init__(self, plugin: Plugin, weights: Path | None, device: torch.device) -> None:
        self._plugin, self.device = plugin, device
        # Any layer that is left at random must be the same in every job, and in every later gallery.
        with seeded(0):
            module = plugin()
            if not isinstance(module, nn.Module):
                raise plugin.error(f"gives a {type(module).__name__}, and not a torch.nn.Module")
            if weights:
                load_strictly(module, read_tensors(weights), weights)
            module.to(device)
            module.eval()
            self._module = module
            # A lazy layer draws its weights at its first call.
            self.embed(torch.randint(256, (2, 224, 224, 3), dtype=torch.uint8))

    @torch.no_grad()
    def embed(self, images: Tensor) -> Tensor:
        """Return (N, features) for (N, 224, 224, 3) uint8 images."""
        planes = images.to(self.device).permute(0, 3, 1, 2).contiguous() / 255
        with self._plugin.running(f"fails on images of shape {tuple(planes.shape)}"), without_tf32():
            features = self._module(planes)
        if not isinstance(features, Tensor):
            raise self._plugin.error(f"returns a {type(features).__name__}, and not a tensor")
        if features.ndim != 2 or len(features) != len(images):
            raise self._plugin.error(
                f"returns the shape {tuple(features.shape)} for {len(images)} images, "
                f"and not ({len(images)}, features)"
            )
        if not features.isfinite().all():
            raise self._plugin.error("returns NaN or infinity")
        return features.float()
