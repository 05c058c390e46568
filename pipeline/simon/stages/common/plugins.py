"""Gives a user's functions of images the same interfaces as the built-in views, maps and samplers."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from simon.core.plugins.plugin import Plugin

_ROUNDING = 1e-5  # Resizing a map can overshoot its range by this much.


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

    def apply(*tensors: Tensor) -> Tensor:
        *batches, seeds = tensors
        results = []
        with _restoring_random_state():
            for row, seed in enumerate(seeds.tolist()):
                _seed_everything(seed)
                arrays = [batch[row : row + 1].cpu().numpy().copy() for batch in batches]
                results.append(_checked(plugin, plugin(*arrays, *constants), output, arrays))
        return torch.from_numpy(np.concatenate(results)).to(seeds.device)

    return apply


def _checked(plugin: Plugin, returned: object, output: Output, given: Sequence[np.ndarray]) -> np.ndarray:
    if isinstance(returned, Tensor):
        returned = returned.detach().cpu().numpy()
    with plugin.running("returns what is not one array"):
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


def _seed_everything(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)


@contextmanager
def _restoring_random_state() -> Iterator[None]:
    """A notebook that decodes should not find its own random numbers changed."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng([]):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
