"""The interface through which a job reads one subject's trials."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from simon.core.errors import SimonError
from simon.datasets.common.layout import Split
from simon.eeg.channels import regions_by_name
from simon.eeg.epoching import PLAIN, Cutting
from simon.eeg.rejection import Limits, fit_limits

Notes = dict[str, Any]  # facts that JSON can hold, for the artifact's record


class Origins(NamedTuple):
    """Where each trial comes from."""

    recording: NDArray[np.str_]
    position: NDArray[np.float64]  # from 0 to 1 through the recording, or NaN if that is not known


@dataclass(frozen=True)
class Trials:
    """Single trials, or sums of trials, at 250 Hz. Each array has one entry for each row."""

    sums: NDArray[np.floating]  # (row, channel, time)
    images: NDArray[np.intp]  # the position of the row's image among its split's, in `Subject.images`
    counts: NDArray[np.intp]  # how many trials the row is the sum of
    origins: Origins | None = None

    @classmethod
    def single(
        cls, trials: NDArray[np.floating], images: NDArray[np.intp], origins: Origins | None = None
    ) -> Self:
        """Return one row for each trial of (trial, channel, time)."""
        return cls(trials, images, np.ones_like(images), origins)

    def only(self, is_kept: NDArray[np.bool_]) -> Self:
        """Return the rows that are kept."""
        if is_kept.all():  # A copy can take gigabytes.
            return self
        origins = None
        if self.origins:
            origins = Origins(self.origins.recording[is_kept], self.origins.position[is_kept])
        return type(self)(self.sums[is_kept], self.images[is_kept], self.counts[is_kept], origins)

    def by_image(self) -> Self:
        """Return one row for each image that has trials, in the images' order."""
        images, groups = np.unique(self.images, return_inverse=True)
        sums = np.zeros((len(images), *self.sums.shape[1:]), np.float32)
        for group, row in zip(groups, self.sums, strict=True):
            sums[group] += row
        return type(self)(sums, images, np.bincount(groups, self.counts).astype(np.intp))


class Subject(ABC):
    """One subject's trials, cut as the settings of an artifact of epochs say.

    A subclass sets the first five attributes, and gives `read_all`. The job that calls it then rejects,
    whitens and averages the trials. For EEG that MNE can hold, `LabSubject` is all that is needed.
    """

    name: str
    sessions: list[str]  # Each is whitened by itself.
    channels: list[str]
    images: dict[Split, list[str]]  # the ids of each split's images
    concepts: dict[str, str]  # by image

    cutting: Cutting = PLAIN  # how the trials were cut, which a saved model repeats on new EEG
    is_whitened = False  # whether the files were cut and whitened by others
    needs_every_image = True  # whether an image without a trial is an error, or is only dropped
    _is_training_image_kept: NDArray[np.bool_] | None = None  # None keeps them all.

    # What every subject must give.

    @abstractmethod
    def read_all(self, session: str, split: Split, channels: list[str]) -> tuple[Trials, Notes]:
        """Return a session's trials of a split in these channels, and notes on what was lost."""

    # What a subject may know beyond that.

    def place(self, session: str, split: Split) -> str:
        """Return the files that these trials come from, for a message."""
        return f"{self.name}, session {session}"

    def check(self) -> list[str]:
        """Return what the user must be told before training. Raise if no training trial can be left."""
        return []

    @property
    def regions(self) -> dict[str, str]:
        """The region of the scalp that each channel is over, where that is known."""
        return regions_by_name(self.channels)

    @property
    def magnetic_channels(self) -> set[str]:
        """The channels of MEG, to which a limit in microvolts does not apply."""
        return set()

    @property
    def reader_options(self) -> dict[str, dict[str, Any]]:
        """The options that MNE's reader was given, by the suffix of the files."""
        return {}

    # What a job calls.

    def read(self, session: str, split: Split, channels: list[str]) -> tuple[Trials, Notes]:
        """Return what `read_all` does, without the training images that `keep_training_images` left out."""
        trials, notes = self.read_all(session, split, channels)
        if split == "train" and self._is_training_image_kept is not None:
            trials = trials.only(self._is_training_image_kept[trials.images])
        return trials, notes

    def keep_training_images(self, images: Collection[str]) -> None:
        """Give no training trials of other images from now on."""
        self._is_training_image_kept = np.isin(self.images["train"], list(images))

    def limits(self, reject: float | str, trials: NDArray[np.floating], channels: list[str]) -> Limits:
        """Return the limits that `epochs.reject` stands for, given a session's training trials."""
        if isinstance(reject, str):  # It is `auto`.
            return fit_limits(trials)
        is_magnetic = np.isin(channels, list(self.magnetic_channels))
        if is_magnetic.all():
            raise SimonError(f"epochs.reject is in microvolts, but {self.name} has only MEG. Set it to auto.")
        return np.where(is_magnetic, np.inf, reject / 1e6)
