"""The names that all data sets share."""

from typing import Literal, get_args

Split = Literal["train", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)
# A file of this name in a data set's folder marks every output as simulated.
SIMULATED_MARK = "SIMULATED.txt"
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp")
