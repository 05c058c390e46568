"""What a continuous recording and a file of epochs have in common: both give trials at 250 Hz."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simon.core.errors import SimonError
from simon.eeg.epoching import Cutting, times
from simon.eeg.sensors import Sensors

# Where trials are: seconds from a continuous recording's first sample, or the numbers of epochs from 0.
Places = NDArray[np.float64]
_LOWEST_RATE = 20
_HIGHEST_RATE = 25_000
_TRIALS_AT_ONCE = 128
_VALUES_AT_ONCE = 2**23  # They take 67 MB, and filtering makes a few copies.


class Recording(ABC):
    """An MNE Raw or Epochs, whose signals are read only when they are cut."""

    def __init__(self, data: Any, name: str, montage: str | None = None, ignored: Sequence[str] = ()) -> None:
        self.data = data
        self.name = name
        self.rate = float(data.info["sfreq"])
        if not _LOWEST_RATE <= self.rate <= _HIGHEST_RATE:
            raise SimonError(
                f"{name} is sampled at {self.rate:g} Hz, not at {_LOWEST_RATE} to {_HIGHEST_RATE:,} Hz."
            )
        self.sensors = Sensors(data.info, name, montage, ignored)

    @property
    def good_channels(self) -> list[str]:
        return [name for name in self.sensors.names if name not in self.sensors.bad]

    @property
    def _samples_at_once(self) -> int:
        """How many samples to read in one go. MNE may read every channel, whichever are asked for."""
        return _VALUES_AT_ONCE // len(self.data.ch_names)

    @abstractmethod
    def losses(self, places: Places, cutting: Cutting) -> dict[str, NDArray[np.bool_]]:
        """Return which places give no trial, by cause. Raise if the places or the window cannot be meant."""

    @abstractmethod
    def excerpt(self) -> NDArray[np.float64]:
        """Return up to a minute of the good channels as they were recorded, as (..., channel, sample)."""

    @abstractmethod
    def _block_length(self, places: Places, cutting: Cutting) -> int:
        """Return how many of these places, which are in order, can be read at once. It is at least one."""

    @abstractmethod
    def _cut_block(self, places: Places, channels: list[str], cutting: Cutting) -> NDArray[np.float32]:
        """Return the trials at a few places, which are in order."""

    def cut(self, places: Places, channels: Sequence[str], cutting: Cutting) -> NDArray[np.float32]:
        """Return (trial, channel, time). A channel that is absent or marked bad is zero."""
        good = set(self.good_channels)
        rows = [row for row, name in enumerate(channels) if name in good]
        names = [channels[row] for row in rows]
        trials = np.zeros((len(places), len(channels), len(times(cutting.window))), np.float32)
        if not rows:
            return trials
        order = np.argsort(places)
        start = 0
        while start < len(places):
            block = order[start : start + _TRIALS_AT_ONCE]
            block = block[: self._block_length(places[block], cutting)]
            start += len(block)
            cut = self._cut_block(places[block], names, cutting)
            if cutting.band:
                # A filter would fill a flat stretch from its neighbours, and so hide it.
                is_flat = ~self._cut_block(places[block], names, cutting._replace(filter=None)).any(axis=2)
                cut[is_flat] = 0
            trials[block[:, None], rows] = cut
        return trials

    def signals(self, channels: Sequence[str], **selection: Any) -> NDArray[np.float64]:
        """Return a copy of some channels, each type on its scale. `selection` goes to MNE's `get_data`."""
        try:
            signals = self.data.get_data(self.sensors.rows(channels), verbose="error", **selection)
        except (ValueError, RuntimeError, IndexError, AssertionError) as error:
            raise SimonError(f"Cannot read the signals of {self.name}: {error}") from None
        return np.asarray(signals * np.array(self.sensors.scales(channels))[:, None])


def are_near(samples: NDArray[Any], others: NDArray[Any], distance: float) -> NDArray[np.bool_]:
    """Return which samples are less than `distance` from one of the others."""
    others = np.sort(others)
    first_near = np.searchsorted(others, samples - distance, "right")
    first_beyond = np.searchsorted(others, samples + distance)
    return np.asarray(first_beyond > first_near)
