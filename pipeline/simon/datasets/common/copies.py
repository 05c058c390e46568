"""Finds stimuli that are one picture saved twice, even after resizing or JPEG compression."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from simon.datasets.common.layout import BOTH
from simon.datasets.common.photographs import SIDE
from simon.datasets.dataset import Stimulus
from simon.datasets.things_eeg2.layout import PUBLISHED_IMAGES

Pixels = NDArray[np.uint8]  # (224, 224, 3)
_THUMBNAIL_SIDE = 32
_BLUR = 6  # pixels, which hides what resizing does to an edge
_ROWS_AT_ONCE = 512
# All of these are in grey levels, of 255.
_FLAT = 2.0  # a picture's deviation, and the difference that saving makes to a flat one
_MOST_LOCAL_DIFFERENCE = 12.0
_MOST_DIFFERENCE = 0.3  # of the picture's own deviation
_LEAST_CORRELATION = 0.8


def thumbnail(pixels: Pixels) -> NDArray[np.float32]:
    """Return the mean colour of each cell of a square grid, as (32, 32, 3)."""
    cell = SIDE // _THUMBNAIL_SIDE
    rows = pixels.reshape(_THUMBNAIL_SIDE, cell, -1).sum(axis=1, dtype=np.float32)
    return np.asarray(rows.reshape(_THUMBNAIL_SIDE, _THUMBNAIL_SIDE, cell, 3).sum(axis=2) / cell**2)


def find_copies(
    stimuli: Sequence[Stimulus],
    thumbnails: Iterable[NDArray[np.float32]],
    read: Callable[[int], Pixels],
    has_folds: bool,
) -> Iterator[str]:
    """Yield a message for each picture that would be both trained on and tested, or be in a gallery twice.

    `thumbnails` has each stimulus's thumbnail, and `read` gives the pixels of the one at a position.
    """
    # THINGS-EEG2's images, known by their counts in whatever data set, are the benchmark as they stand.
    if Counter(stimulus.split for stimulus in stimuli) == PUBLISHED_IMAGES:
        return
    for first, second in _alike_pairs(np.array(list(thumbnails))):
        original, copy = stimuli[first], stimuli[second]
        if not {original.split, copy.split} & {"test", BOTH}:  # Neither is ever tested.
            continue
        if _can_be_split_apart(original, copy, has_folds):
            if _are_one_picture(read(first), read(second)):
                yield (
                    f"{copy.image} is the same picture as {original.image}, so a model would be tested on "
                    "what it was trained on. Name one file in all their rows, or leave one out."
                )
        elif np.array_equal(read(first), read(second)):
            yield (
                f"{copy.image} is identical to {original.image}, so no model could rank one above the other. "
                "Name one file in all their rows, or leave one out."
            )


def _can_be_split_apart(first: Stimulus, second: Stimulus, has_folds: bool) -> bool:
    """Return whether some run could train on one of two images, and test on the other."""
    if first.split != second.split:
        return True
    if first.split != BOTH:
        return False
    # Folds keep a concept together. Without them, each subject has a split of its own.
    return not has_folds or first.concept != second.concept


def _alike_pairs(thumbnails: NDArray[np.float32]) -> Iterator[tuple[int, int]]:
    """Yield the pairs of (image, y, x, colour) that differ little, for how much each varies within itself."""
    if not len(thumbnails):
        return
    deviations = np.sqrt(thumbnails.var(axis=(1, 2)).mean(axis=1))
    limits = np.maximum(_MOST_DIFFERENCE * deviations, _FLAT) ** 2
    vectors = thumbnails.reshape(len(thumbnails), -1) - 128  # Centring keeps float32's precision.
    energies = np.square(vectors).mean(axis=1)
    for start in range(0, len(vectors), _ROWS_AT_ONCE):
        block = slice(start, start + _ROWS_AT_ONCE)
        products = vectors[block] @ vectors[start:].T / vectors.shape[1]
        squared_differences = energies[block, None] + energies[start:] - 2 * products
        is_alike = squared_differences < limits[block, None]
        for row, column in np.argwhere(np.triu(is_alike, k=1)):
            yield int(start + row), int(start + column)


def _are_one_picture(first: Pixels, second: Pixels) -> bool:
    """Return whether two images agree both in every place and in their detail.

    Two drawings can differ in one small place alone, and two gratings in their fine detail alone.
    """
    difference = gaussian_filter(first.astype(np.float32) - second, _BLUR, axes=(0, 1))
    if np.abs(difference).max() > _MOST_LOCAL_DIFFERENCE:
        return False
    details = [(pixels - pixels.mean(axis=(0, 1))).ravel() for pixels in (first, second)]
    are_flat = [detail.std() < _FLAT for detail in details]
    if any(are_flat):  # A flat picture has no correlation with anything.
        return all(are_flat)
    return bool(np.corrcoef(details)[0, 1] > _LEAST_CORRELATION)
