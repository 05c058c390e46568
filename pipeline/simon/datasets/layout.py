"""The splits and the image files that all data sets have."""

import os
from pathlib import Path
from typing import Literal, get_args

Split = Literal["train", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)
# A file of this name in a data set's folder marks every output as simulated.
SIMULATED_MARK = "SIMULATED.txt"
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp")


def list_images(folder: Path) -> list[str]:
    """Return the images' paths within a folder, at any depth. Hidden files do not count."""
    found, visited = [], set()
    for within, subfolders, files in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(within)) in visited:  # a link can loop
            subfolders.clear()
            continue
        visited.add(real)
        subfolders.sort()
        found += [os.path.relpath(f"{within}/{file}", folder) for file in files]
    return sorted(name for name in found if name.lower().endswith(IMAGE_SUFFIXES) and "/." not in f"/{name}")
