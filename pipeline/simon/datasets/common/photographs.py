"""Reads a photograph's file as the square of pixels that every network sees."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from simon.core.errors import SimonError

SIDE = 224
CENTRE = (SIDE - 1) / 2
MOST_PIXELS = 80_000_000
_DARKEST = 16  # the upper byte of 2 ** 12


def distance_from_centre(points: NDArray[np.floating]) -> NDArray[np.floating]:
    """Return how many pixels each of (..., 2) positions lies from a stimulus's centre."""
    return np.asarray(np.linalg.norm(points - CENTRE, axis=-1))


def read_stimulus(path: str) -> NDArray[np.uint8]:
    """Return (224, 224, 3), as a viewer shows the file: upright, and on white where it is transparent."""
    try:
        image = _read_in_8_bits(path)
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return np.asarray(image.convert("RGB").resize((SIDE, SIDE), Image.Resampling.BICUBIC))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise SimonError(f"Cannot read the image {path}: {error}") from None


def _read_in_8_bits(path: str) -> Image.Image:
    """Return the upright image. Raise a ValueError, with the reason, if it cannot be shown faithfully."""
    with Image.open(path) as file:
        if file.width * file.height > MOST_PIXELS:
            raise ValueError(f"it has more than {MOST_PIXELS:,} pixels")
        is_deep_grey = file.mode.startswith("I")
        # Pillow keeps only the upper byte of a 16-bit colour, and says so only in how it decodes it.
        has_16_bits = is_deep_grey or any(";16" in str(tile.args) for tile in file.tile)
        image = ImageOps.exif_transpose(file)
    if is_deep_grey:  # Pillow's own conversion would clip it.
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    if image.mode == "F":
        raise ValueError("its pixels are floating point, with no stated range")
    if has_16_bits and np.asarray(image.convert("RGB")).max() < _DARKEST:
        raise ValueError(
            "it has 16 bits, but its values fit in 12, so it would be nearly black. "
            "Save it with 8 bits, or scale its values to 0 to 65,535"
        )
    return image
