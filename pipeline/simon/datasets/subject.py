"""The interface through which a job reads one subject's trials."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from simon.datasets.layout import Split
from simon.eeg.channels import regions_by_name
from simon.eeg.epoching import PLAIN, Cutting
from simon.eeg.rejection import Limits, fit_limits
from simon.errors import SimonError


@dataclass(frozen=True)
class Trials:
    """Rows of (channel, time). Each is the sum of `counts` trials of the image at position `images`."""

    sums: NDArray[np.floating]
    images: NDArray[np.intp]
    counts: NDArray[np.intp]

    @classmethod
    def single(cls, trials: NDArray[np.floating], images: NDArray[np.intp]) -> Self:
        return cls(trials, images, np.ones_like(images))

    def only(self, is_kept: NDArray[np.bool_]) -> Self:
        if is_kept.all():  # a copy can take gigabytes
            return self
        return replace(
            self, sums=self.sums[is_kept], images=self.images[is_kept], counts=self.counts[is_kept]
        )

    def by_image(self) -> Self:
        """One row for each image that has trials, in order."""
        images, groups = np.unique(self.images, return_inverse=True)
        sums = np.zeros((len(images), *self.sums.shape[1:]), np.float32)
        for group, row in zip(groups, self.sums, strict=True):
            sums[group] += row
        return replace(
            self, sums=sums, images=images, counts=np.bincount(groups, self.counts).astype(np.intp)
        )


class Subject(ABC):
    """One subject's trials, cut as the settings of an artifact of epochs say."""

    name: str
    sessions: list[str]
    channels: list[str]
    images: dict[Split, list[str]]
    concepts: dict[str, str]  # by image
    cutting: Cutting = PLAIN
    is_whitened = False  # whether the files were cut and whitened by others
    needs_every_image = True  # whether an image without a trial is an error, or is only dropped

    @property
    def regions(self) -> dict[str, str]:
        """The region of the scalp that each channel is over, where that is known."""
        return regions_by_name(self.channels)

    @property
    def magnetic_channels(self) -> set[str]:
        """Those of MEG, to which a limit in microvolts does not apply."""
        return set()

    @property
    def reader_options(self) -> dict[str, dict[str, Any]]:
        """What MNE's reader was told, by the suffix of the files."""
        return {}

    def limits(self, reject: float | str, trials: NDArray[np.floating], channels: list[str]) -> Limits:
        """Return the limits that `epochs.reject` stands for, given a session's training trials."""
        if isinstance(reject, str):
            return fit_limits(trials)
        is_magnetic = np.isin(channels, list(self.magnetic_channels))
        if is_magnetic.all():
            raise SimonError(f"epochs.reject is in microvolts, but {self.name} has only MEG. Set it to auto.")
        return np.where(is_magnetic, np.inf, reject / 1e6)

    def check(self) -> list[str]:
        """Return what the user must be told before training. Raise if no training trial can be left."""
        return []

    @abstractmethod
    def read(self, session: str, split: Split, channels: list[str]) -> tuple[Trials, dict[str, Any]]:
        """Return the kept trials, and notes on what was lost."""

    @abstractmethod
    def place(self, session: str, split: Split) -> str:
        """Return the files that these trials come from, for a message."""
