"""Drawn stimuli. A concept is a shape in one colour, and its images differ in size, place and background."""

import colorsys
from itertools import product

import numpy as np
from PIL import Image, ImageDraw

_SIDE = 256
_HUES = {
    "red": 0,
    "orange": 28,
    "yellow": 55,
    "lime": 90,
    "green": 135,
    "cyan": 180,
    "azure": 208,
    "blue": 240,
    "violet": 275,
    "pink": 320,
}
# Corners, and how far in every second one lies.
_SHAPES = {
    "disc": (48, 1),
    "triangle": (3, 1),
    "square": (4, 1),
    "pentagon": (5, 1),
    "star": (10, 0.5),
    "sparkle": (8, 0.4),
    "gear": (24, 0.78),
    "burst": (18, 0.55),
    "trefoil": (6, 0.35),
}
CONCEPTS = [f"{colour}_{shape}" for colour, shape in product(_HUES, _SHAPES)]


def draw(concept: str, rng: np.random.Generator) -> Image.Image:
    colour, shape = concept.split("_")
    top, bottom = (
        _rgb(rng.uniform(0, 360), 0.2, brightness)
        for brightness in rng.uniform(0.25, 0.95) + rng.normal(0, 0.05, 2)
    )
    # Twice the size, for smooth edges.
    background = np.linspace(top, bottom, 2 * _SIDE)[:, None].repeat(2 * _SIDE, 1)
    image = Image.fromarray(background.astype(np.uint8))

    corners, inner = _SHAPES[shape]
    radius = rng.uniform(0.12, 0.36)
    centre = rng.uniform(radius + 0.03, 0.97 - radius, 2)
    angles = np.linspace(0, 2 * np.pi, corners, endpoint=False) + rng.uniform(0, 2 * np.pi)
    reach = radius * np.where(np.arange(corners) % 2, inner, 1)
    outline = 2 * _SIDE * (centre + reach[:, None] * np.c_[np.cos(angles), np.sin(angles)])
    fill = _rgb(_HUES[colour] + rng.normal(0, 4), rng.uniform(0.75, 1), rng.uniform(0.75, 1))
    ImageDraw.Draw(image).polygon(outline.ravel().tolist(), fill, outline=(30, 30, 30), width=4)
    return image.reduce(2)


def _rgb(hue: float, saturation: float, brightness: float) -> tuple[int, ...]:
    return tuple(
        round(255 * part) for part in colorsys.hsv_to_rgb(hue / 360 % 1, saturation, min(brightness, 1))
    )
