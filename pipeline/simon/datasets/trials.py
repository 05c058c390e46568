"""What every form of the data set is read into."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Trials:
    """Rows of (channel, time). Each is the sum of `counts` trials of the image at position `images`."""

    sums: NDArray[np.floating]
    images: NDArray[np.intp]
    counts: NDArray[np.intp]

    @classmethod
    def single(cls, trials: NDArray[np.floating], images: NDArray[np.intp]) -> Self:
        return cls(trials, images, np.ones_like(images))

    def by_image(self) -> Self:
        """One row for each image that has trials, in order."""
        images, groups = np.unique(self.images, return_inverse=True)
        sums = np.zeros((len(images), *self.sums.shape[1:]), np.float32)
        for group, row in zip(groups, self.sums, strict=True):
            sums[group] += row
        return replace(
            self, sums=sums, images=images, counts=np.bincount(groups, self.counts).astype(np.intp)
        )
