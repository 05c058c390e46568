"""The names of splits, folders and files that all data sets share."""

import os
from pathlib import Path
from typing import Literal, get_args

Split = Literal["train", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)
# The label of an image that is trained on in some runs and tested in others.
BOTH = "both"
# The label, among the sources of a subject's epochs, of the one that holds the EEG.
RECORDINGS = "recordings"
INPUTS = "data/inputs"
# A file of this name in a data set's folder marks every output as simulated.
SIMULATED_MARK = "SIMULATED.txt"
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp")
# A regular expression for the name of a file or folder that is not hidden.
VISIBLE = r"[^./\\][^/\\]*"


def list_files(folder: Path) -> list[str]:
    """Return the files' paths within a folder, at any depth and in order. Hidden files do not count."""
    paths = []
    visited = set()
    for parent, subfolders, files in os.walk(folder, followlinks=True):
        real_parent = os.path.realpath(parent)
        if real_parent in visited:  # A link can loop.
            subfolders.clear()
            continue
        visited.add(real_parent)
        subfolders.sort()
        paths += [os.path.relpath(f"{parent}/{file}", folder) for file in files]
    return sorted(path for path in paths if not is_hidden(path))


def list_images(folder: Path) -> list[str]:
    """Return the images' paths within a folder, at any depth and in order. Hidden files do not count."""
    return [path for path in list_files(folder) if has_image_suffix(path)]


def has_image_suffix(path: str) -> bool:
    return path.lower().endswith(IMAGE_SUFFIXES)


def is_hidden(path: str) -> bool:
    """Return whether a relative path's name, or that of one of its folders, starts with a dot."""
    return path.startswith(".") or "/." in path
