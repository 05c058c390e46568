"""Reads and checks the values in the query of a request's address."""

from collections.abc import Iterable

import xarray as xr
from flask import abort, request

from simon.core.errors import suggestion


def chosen(name: str, choices: Iterable[str], default: str | None = None) -> str:
    """Return a query value, which must be one of the choices. By default it is the first of them."""
    choices = list(choices)
    if default is None:
        default = choices[0] if choices else ""
    value = request.args.get(name, default)
    if value not in choices:
        advice = suggestion(value, choices) if choices else ""
        abort(404, f"There is no {name} {value!r}. {advice}")
    return value


def chosen_image(array: xr.DataArray) -> str:
    """Return the id of the query's image, which the array must have."""
    image = request.args.get("image")
    if image is None:
        abort(400, "Name an image by its id, as `?image=`.")
    if image not in array.indexes["image"]:
        abort(404, f"There is no image {image!r}.")
    return image


def chosen_batch(array: xr.DataArray) -> xr.DataArray:
    """Return the query's image as a batch of one, which is what the stages' functions take."""
    return array.sel(image=[chosen_image(array)])
