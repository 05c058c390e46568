"""Drawn stimuli. A concept is a shape in one colour, and its images differ in size, place and background."""

import colorsys
from itertools import product

import numpy as np
from numpy.typing import NDArray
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
# Each shape's number of corners, and the radius of every second one as a share of the others'.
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
    """Return a new image of a concept, such as red_star."""
    colour, shape = concept.split("_")
    side = 2 * _SIDE  # It is halved at the end, which smooths the edges.
    image = _background(side, rng)
    outline = side * _outline(shape, rng)
    fill = _rgb(_HUES[colour] + rng.normal(0, 4), rng.uniform(0.75, 1), rng.uniform(0.75, 1))
    ImageDraw.Draw(image).polygon(outline.ravel().tolist(), fill, outline=(30, 30, 30), width=4)
    return image.reduce(2)


def _background(side: int, rng: np.random.Generator) -> Image.Image:
    """Return a square that fades from one pale colour at its top to another at its bottom."""
    brightnesses = rng.uniform(0.25, 0.95) + rng.normal(0, 0.05, 2)
    top, bottom = [_rgb(rng.uniform(0, 360), 0.2, brightness) for brightness in brightnesses]
    pixels = np.linspace(top, bottom, side)[:, None].repeat(side, axis=1)
    return Image.fromarray(pixels.astype(np.uint8))


def _outline(shape: str, rng: np.random.Generator) -> NDArray[np.float64]:
    """Return a shape's (corner, 2) within the unit square, at a random size, place and angle."""
    corners, inner_share = _SHAPES[shape]
    radius = rng.uniform(0.12, 0.36)
    centre = rng.uniform(radius + 0.03, 0.97 - radius, 2)
    angles = np.linspace(0, 2 * np.pi, corners, endpoint=False) + rng.uniform(0, 2 * np.pi)
    radii = radius * np.where(np.arange(corners) % 2, inner_share, 1)
    return np.asarray(centre + radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)]))


def _rgb(hue: float, saturation: float, brightness: float) -> tuple[int, ...]:
    levels = colorsys.hsv_to_rgb(hue / 360 % 1, saturation, min(brightness, 1))
    return tuple(round(255 * level) for level in levels)
