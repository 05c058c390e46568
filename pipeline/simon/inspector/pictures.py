"""Stored photographs and maps, as files that a browser shows."""

import io
from typing import Any

import numpy as np
from flask import Blueprint, Response, request
from numpy.typing import NDArray
from PIL import Image

from simon.inspector.reader import chosen_image, reader

pages = Blueprint("pictures", __name__)
_COLOURS = {"mattes": "gray", "saliency": "magma"}


def encoded(pixels: NDArray[Any], kind: str = "png") -> bytes:
    # Over loopback, compressing takes longer than sending.
    Image.fromarray(pixels).save(file := io.BytesIO(), kind, compress_level=0, quality=85)
    return file.getvalue()


@pages.get("/thumbnail")
def thumbnail() -> Response:
    artifact = reader().plan.stimuli
    stimuli = reader().require(artifact)
    row = stimuli.indexes["image"].get_loc(chosen_image(stimuli))
    response = Response(encoded(stimuli.variable[row].values, "jpeg"), mimetype="image/jpeg")
    if request.args.get("key") == artifact.key:
        response.headers["Cache-Control"] = "private, max-age=86400, immutable"
    return response


@pages.get("/picture/<any(stimuli, mattes, saliency):stage>")
def stored(stage: str) -> Response:
    from matplotlib import colormaps

    array = reader().require(getattr(reader().plan, stage))
    pixels = array.sel(image=chosen_image(array)).values
    if stage in _COLOURS:
        pixels = np.asarray(colormaps[_COLOURS[stage]](pixels, bytes=True))
    return Response(encoded(pixels), mimetype="image/png")
