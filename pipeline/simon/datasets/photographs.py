"""A photograph's file, to the square of pixels that every network sees."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from simon.errors import SimonError

SIDE = 224
CENTRE = (SIDE - 1) / 2
MOST_PIXELS = 80_000_000


def distance_from_centre(points: NDArray[np.floating]) -> NDArray[np.floating]:
    """Of (..., 2) positions in a stimulus, in pixels."""
    return np.asarray(np.linalg.norm(points - CENTRE, axis=-1))


def read_stimulus(path: str, roughly: bool = False) -> NDArray[np.uint8]:
    """(224, 224, 3), as a viewer shows the file: upright, and transparent parts on white.

    `roughly` decodes a JPEG at an eighth of its size, which is enough to find damage.
    """
    try:
        with Image.open(path) as file:
            if file.width * file.height > MOST_PIXELS:
                raise ValueError(f"it has more than {MOST_PIXELS:,} pixels")
            if roughly:
                file.draft(None, (1, 1))
            image = ImageOps.exif_transpose(file)
        if image.mode.startswith("I"):  # 16 bits, which converting would clip
            image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
        if image.mode == "F":
            raise ValueError("its pixels are floating point, with no stated range")
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        size = (1, 1) if roughly else (SIDE, SIDE)
        return np.asarray(image.convert("RGB").resize(size, Image.Resampling.BICUBIC))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise SimonError(f"Cannot read the image {path}: {error}") from None
