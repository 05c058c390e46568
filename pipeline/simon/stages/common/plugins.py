"""Gives a user's functions of images the same interfaces as the built-in views, maps and samplers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from simon.core.plugins.plugin import Plugin
from simon.core.plugins.seeding import seeded

_ROUNDING = 1e-5  # Resizing a map can overshoot its range by this much.
_UNREPEATABLE = 1e-3  # This share of the range is more than a GPU's rounding changes from call to call.


class Output(NamedTuple):
    """What a plug-in must return for one image."""

    shape: tuple[int, ...]
    dtype: type[np.uint8] | type[np.float32]
    highest: float  # The lowest is 0.


def image_by_image(plugin: Plugin, output: Output, *constants: object) -> Callable[..., Tensor]:
    """Return a function of some batches and then of their images' seeds, which calls the plug-in.

    The plug-in gets NumPy arrays of one image at a time, and then the constants. So no image's result can
    depend on the others in its batch, which differ between machines and can include test images.
    """
    return _ImageByImage(plugin, output, constants)


@dataclass
class _ImageByImage:
    plugin: Plugin
    output: Output
    constants: tuple[object, ...]
    is_tried: bool = False

    def __call__(self, *tensors: Tensor) -> Tensor:
        *batches, seeds = tensors
        results = []
        for row, seed in enumerate(seeds.tolist()):
            arrays = [batch[row : row + 1].cpu().numpy() for batch in batches]
            if not self.is_tried:
                self._try_out(arrays)
            results.append(self._call_plugin(arrays, seed))
        return torch.from_numpy(np.concatenate(results)).to(seeds.device)

    def _call_plugin(self, arrays: list[np.ndarray], seed: int) -> np.ndarray:
        with seeded(seed):
            returned = self.plugin(*(array.copy() for array in arrays), *self.constants)
        return _checked(self.plugin, returned, self.output, arrays)

    def _try_out(self, arrays: list[np.ndarray]) -> None:
        # Whatever the plug-in makes at its first call, such as a network, must not follow an image's seed.
        self._call_plugin(arrays, seed=0)
        first, second = (self._call_plugin(arrays, seed=0).astype(float) for _ in range(2))
        if np.abs(first - second).mean() > _UNREPEATABLE * self.output.highest:
            raise self.plugin.error(
                "gives different results for the same image. Draw random numbers with `np.random` or torch's "
                "own functions, which are seeded for you, and put any network in evaluation mode"
            )
        self.is_tried = True


def _checked(plugin: Plugin, returned: object, output: Output, given: Sequence[np.ndarray]) -> np.ndarray:
    if isinstance(returned, Tensor):
        tensor = returned.detach().cpu()
        returned = (tensor.float() if tensor.is_floating_point() else tensor).numpy()  # NumPy lacks bfloat16.
    if isinstance(returned, np.ndarray):
        values = np.asarray(returned)
    else:
        with plugin.running("returns what is not one array"):  # Converting it can run the user's code.
            values = np.array(returned)
    if values.dtype.kind not in "buif":
        raise plugin.error(f"returns {type(returned).__name__}, and not an array of numbers")
    if values.shape != (1, *output.shape):
        raise plugin.error(
            f"returns the shape {values.shape} for an input of shape {given[0].shape}, "
            f"and not {(1, *output.shape)}"
        )
    # Floats could run from 0 to 1 or from 0 to 255, and the wrong guess would give black images.
    if output.dtype is np.uint8 and values.dtype != np.uint8:
        raise plugin.error(f"returns {values.dtype}, and not uint8 from 0 to 255")
    values = values.astype(output.dtype)
    if not np.isfinite(values).all():
        raise plugin.error("returns NaN or infinity")
    if values.min() < -_ROUNDING or values.max() > output.highest + _ROUNDING:
        raise plugin.error(
            f"returns values from {values.min():.4g} to {values.max():.4g}, "
            f"and not from 0 to {output.highest}"
        )
    return values.clip(0, output.highest).astype(output.dtype)
