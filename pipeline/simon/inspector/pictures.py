"""Serves the stored photographs and maps as files that a browser shows."""

import io
from typing import Any

import numpy as np
from flask import Blueprint, Response, request
from numpy.typing import NDArray
from PIL import Image

from simon.inspector.page_data import page_data
from simon.inspector.query import chosen_image
from simon.stages import mattes, saliency, stimuli
from simon.stages.common.stage import ImageStage

pages = Blueprint("pictures", __name__)
PICTURED_STAGES: dict[str, ImageStage] = {
    "stimuli": stimuli.STAGE,
    "mattes": mattes.STAGE,
    "saliency": saliency.STAGE,
}
_COLOUR_MAPS = {"mattes": "gray", "saliency": "magma"}


def encoded(pixels: NDArray[Any], file_format: str = "png") -> bytes:
    """Return the content of a picture's file, from (y, x, colour) uint8."""
    file = io.BytesIO()
    # Over loopback, compressing takes longer than sending.
    Image.fromarray(pixels).save(file, file_format, compress_level=0, quality=85)
    return file.getvalue()


@pages.get("/thumbnail")
def thumbnail() -> Response:
    data = page_data()
    artifact = data.plan.stimuli
    photographs = data.require(artifact)
    row = photographs.indexes["image"].get_loc(chosen_image(photographs))
    response = Response(encoded(photographs.variable[row].values, "jpeg"), mimetype="image/jpeg")
    # An address that has the artifact's key can never lead to other pixels, so the browser may keep them.
    if request.args.get("key") == artifact.key:
        response.headers["Cache-Control"] = "private, max-age=86400, immutable"
    return response


@pages.get("/picture/<any(stimuli, mattes, saliency):stage>")
def stored(stage: str) -> Response:
    from matplotlib import colormaps

    data = page_data()
    array = data.require(data.plan.artifact(PICTURED_STAGES[stage]))
    pixels = array.sel(image=chosen_image(array)).values
    if stage in _COLOUR_MAPS:
        pixels = np.asarray(colormaps[_COLOUR_MAPS[stage]](pixels, bytes=True))
    return Response(encoded(pixels), mimetype="image/png")
