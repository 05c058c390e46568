"""Renders foveated views from stored stimuli, mattes and fixations, for every reader of them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from xarray.core import indexing

from simon.artifacts.artifact import Artifact
from simon.artifacts.jobs.job import open_array

if TYPE_CHECKING:
    from torch import Tensor

_DIMS = ("image", "fixation", "y", "x", "colour")


def renderer(settings: dict[str, Any]) -> Callable[[Any, Any, Any], "Tensor"]:
    """Return the function from a batch of images, mattes and fixations to their views."""
    from simon.vision.views import render_views  # It imports torch, which opening the views does without.

    return lambda images, mattes, fixations: render_views(images, mattes, fixations, **settings)


def open_inputs(root: Path, views: Artifact) -> list[xr.DataArray]:
    """Return the arrays that `renderer`'s function takes batches of."""
    return [open_array(root, views.inputs[name]) for name in ("stimuli", "mattes", "fixations")]


def views_on_demand(inputs: Sequence[xr.DataArray], settings: dict[str, Any]) -> xr.DataArray:
    """Return the views as an array like the stored one, whose rows are rendered when they are read."""
    stimuli, _, fixations = inputs
    variable = xr.Variable(_DIMS, indexing.LazilyIndexedArray(_RenderedViews(inputs, settings)))
    labels = {**stimuli.coords, "fixation": fixations.fixation}
    return xr.DataArray(variable, labels, name="views", attrs=stimuli.attrs)


class _RenderedViews(xr.backends.BackendArray):
    def __init__(self, inputs: Sequence[xr.DataArray], settings: dict[str, Any]) -> None:
        self.inputs, self.settings = inputs, settings
        stimuli, _, fixations = inputs
        self.shape = (len(stimuli), fixations.sizes["fixation"], *stimuli.shape[1:])
        self.dtype = np.dtype(np.uint8)

    def __getitem__(self, key: Any) -> Any:
        support = indexing.IndexingSupport.OUTER_1VECTOR
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._render)

    def _render(self, key: tuple[Any, ...]) -> Any:
        image_key, *other_keys = key
        rows = np.arange(self.shape[0])[image_key]
        batches = [array[np.atleast_1d(rows)].values for array in self.inputs]
        views = xr.Variable(_DIMS, renderer(self.settings)(*batches).numpy())
        is_one_image = np.ndim(rows) == 0
        return views[(0 if is_one_image else slice(None), *other_keys)].values
