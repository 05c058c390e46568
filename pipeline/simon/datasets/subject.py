"""The interface through which a job reads one subject's trials."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from simon.core.errors import SimonError
from simon.datasets.layout import Split
from simon.eeg.channels import regions_by_name
from simon.eeg.epoching import PLAIN, Cutting
from simon.eeg.rejection import Limits, fit_limits


class Origins(NamedTuple):
    """Where each of a lab's trials comes from."""

    recording: NDArray[np.str_]
    position: NDArray[np.float64]  # from 0 to 1 through the recording, or NaN if that is not known


@dataclass(frozen=True)
class Trials:
    """Rows of (channel, time). Each is the sum of `counts` trials of the image at position `images`."""

    sums: NDArray[np.floating]
    images: NDArray[np.intp]
    counts: NDArray[np.intp]
    origins: Origins | None = None

    @classmethod
    def single(
        cls, trials: NDArray[np.floating], images: NDArray[np.intp], origins: Origins | None = None
    ) -> Self:
        return cls(trials, images, np.ones_like(images), origins)

    def only(self, is_kept: NDArray[np.bool_]) -> Self:
        if is_kept.all():  # a copy can take gigabytes
            return self
        origins = Origins._make(column[is_kept] for column in self.origins) if self.origins else None
        return type(self)(self.sums[is_kept], self.images[is_kept], self.counts[is_kept], origins)

    def by_image(self) -> Self:
        """One row for each image that has trials, in order."""
        images, groups = np.unique(self.images, return_inverse=True)
        sums = np.zeros((len(images), *self.sums.shape[1:]), np.float32)
        for group, row in zip(groups, self.sums, strict=True):
            sums[group] += row
        return type(self)(sums, images, np.bincount(groups, self.counts).astype(np.intp))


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
    _kept: NDArray[np.bool_] | None = None  # which training images are read, if not all are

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

    def keep_training_images(self, images: Collection[str]) -> None:
        """Give no training trials of other images from now on."""
        self._kept = np.isin(self.images["train"], list(images))

    def read(self, session: str, split: Split, channels: list[str]) -> tuple[Trials, dict[str, Any]]:
        """Return the kept trials, and notes on what was lost."""
        trials, notes = self.read_all(session, split, channels)
        if split == "train" and self._kept is not None:
            trials = trials.only(self._kept[trials.images])
        return trials, notes

    def check(self) -> list[str]:
        """Return what the user must be told before training. Raise if no training trial can be left."""
        return []

    @abstractmethod
    def read_all(self, session: str, split: Split, channels: list[str]) -> tuple[Trials, dict[str, Any]]:
        """Return the trials of every image, and notes on what was lost."""

    @abstractmethod
    def place(self, session: str, split: Split) -> str:
        """Return the files that these trials come from, for a message."""
