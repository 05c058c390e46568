"""Any continuous recording that MNE reads, to trials at 250 Hz."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simon.eeg import epoching
from simon.eeg.sensors import Sensors
from simon.errors import SimonError

_RATES = (20, 25_000)
_EVENTS_AT_ONCE = 128
_OFF_SCALE = 1000  # times the median channel, as one in other units is


def unusable_channels(trials: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Those that are mostly NaN, or so large that they cannot be EEG and would swamp the whitening."""
    sizes = np.array([np.abs(trial).mean(1) for trial in trials]).reshape(trials.shape[:2])
    usual = np.median(np.nan_to_num(sizes, posinf=0), axis=0) if len(sizes) else sizes.sum(0)
    typical = np.sort(live := usual[usual > 0])[(len(live) - 1) // 2] if usual.any() else 0
    return np.asarray((2 * np.isfinite(sizes).sum(0) < len(trials)) | (usual > _OFF_SCALE * typical))


class Recording:
    """An MNE Raw or Epochs, whose signals are read only when they are cut."""

    def __init__(self, data: Any, name: str, montage: str | None = None, ignored: Sequence[str] = ()) -> None:
        self.data, self.name, self.rate = data, name, float(data.info["sfreq"])
        if not _RATES[0] <= self.rate <= _RATES[1]:
            raise SimonError(
                f"{name} is sampled at {self.rate:g} Hz, not at {_RATES[0]} to {_RATES[1]:,} Hz."
            )
        self.sensors = Sensors(data.info, name, montage, ignored)

    def losses(self, seconds: NDArray[np.float64], window: epoching.Window) -> dict[str, NDArray[np.bool_]]:
        """Which onsets give no trial, by cause. They count from the recording's first sample."""
        self._check_units(seconds)
        samples, (first, end) = self._samples(seconds), epoching.cut_span(self.rate, window)
        whole = epoching.fits_recording(samples, self.data.n_times, self.rate, window)
        spoilt, spans = np.zeros_like(whole), self.data.annotations
        # Every stimulus is often an annotation, and MNE's own iteration makes a dictionary of each.
        for row, kind in enumerate(map(str.casefold, spans.description.tolist())):
            if kind.startswith(("bad", "edge", "boundary")):
                start = (spans.onset[row] - self.data.first_time) * self.rate
                # EEGLAB's boundary has the length of what was cut out there.
                length = spans.duration[row] * self.rate * (kind != "boundary")
                spoilt |= (samples + first < start + length) & (samples + end > start)
        return {"off_the_ends": ~whole, "in_bad_spans": spoilt & whole}

    def overlaps(
        self, seconds: NDArray[np.float64], others: NDArray[np.float64], window: epoching.Window
    ) -> NDArray[np.bool_]:
        """Which onsets' epochs share a sample with the epoch of one of the others."""
        first, end = epoching.cut_span(self.rate, window)
        samples, around = self._samples(seconds), np.sort(self._samples(others))
        last_before = np.searchsorted(around, samples - (end - first), "right")
        return np.asarray(np.searchsorted(around, samples + (end - first)) > last_before)

    def cut(
        self, seconds: NDArray[np.float64], channels: Sequence[str], window: epoching.Window
    ) -> NDArray[np.float32]:
        """(trial, channel, time) for onsets in time order. A channel that is absent or marked bad is zero."""
        rows = self._usable(channels)
        trials = np.zeros((len(seconds), len(channels), len(epoching.times(window))), np.float32)
        first, end = epoching.cut_span(self.rate, window)
        for start in range(0, len(seconds) * bool(rows), _EVENTS_AT_ONCE):
            samples = self._samples(seconds[block := slice(start, start + _EVENTS_AT_ONCE)])
            low, high = samples[0] + first, samples[-1] + end
            try:
                signals = self._signals([channels[row] for row in rows], start=low, stop=high)
            except (ValueError, RuntimeError, IndexError) as error:
                raise SimonError(f"Cannot read the signals of {self.name}: {error}") from None
            trials[block, rows] = epoching.cut_epochs(
                signals, samples - low, self.rate, list(range(len(rows))), window
            )
        return trials

    def recut(self, channels: Sequence[str], window: epoching.Window) -> NDArray[np.float32]:
        """What `cut` gives, from MNE's epochs. They may end one sample early, as 250 from 0 s do."""
        first, end = epoching.cut_span(self.rate, window)
        onset = round(-self.data.tmin * self.rate)
        if onset + first < 0 or onset + end > len(self.data.times) + 1 or not len(self.data.events):
            raise SimonError(
                f"{self.name} has {len(self.data.events)} epochs "
                f"of {self.data.tmin:g} to {self.data.tmax:g} s, "
                f"and the model needs {first / self.rate:g} to {(end - 1) / self.rate:g} s."
            )
        rows = self._usable(channels)
        values = self._signals([channels[row] for row in rows])
        padded = np.concatenate([values, values[..., -1:]], axis=2)
        onsets = onset + padded.shape[2] * np.arange(len(padded))
        trials = np.zeros((len(values), len(channels), len(epoching.times(window))), np.float32)
        trials[:, rows] = epoching.cut_epochs(
            np.hstack(list(padded)), onsets, self.rate, list(range(len(rows))), window
        )
        return trials

    def _signals(self, channels: Sequence[str], **span: int) -> NDArray[np.float64]:
        signals = self.data.get_data(self.sensors.rows(channels), verbose="error", **span)
        signals *= np.array(self.sensors.scales(channels))[:, None]
        return np.asarray(signals)

    def _usable(self, channels: Sequence[str]) -> list[int]:
        return [
            row
            for row, name in enumerate(channels)
            if name in self.sensors.recorded and name not in self.sensors.bad
        ]

    def _samples(self, seconds: NDArray[np.float64]) -> NDArray[np.intp]:
        return np.round(np.minimum(seconds, 1e12) * self.rate).astype(np.intp)

    def _check_units(self, seconds: NDArray[np.float64]) -> None:
        length, last = self.data.n_times / self.rate, seconds.max()
        # A recording that stopped early also ends before its events do, but those are not minutes apart.
        are_far_apart = len(seconds) > 1 and np.median(np.diff(np.sort(seconds))) >= 20
        if last > length and (are_far_apart or seconds.min() > length):
            units = [
                unit
                for unit, each in (("milliseconds", 1000), ("samples", self.rate))
                if last / each <= length
            ]
            raise SimonError(
                f"{self.name} lasts {length:g} s, but its onsets reach {last:g}. "
                + f"They look like {' or '.join(units)}. " * bool(units)
                + "Give them in seconds from the recording's first sample."
            )
        marked, offset = self._samples(self.data.annotations.onset), round(self.data.first_time * self.rate)
        as_given, as_meant = (np.isin(self._samples(seconds) + shift, marked).mean() for shift in (0, offset))
        if offset and as_given > 0.5 and as_given > as_meant:
            raise SimonError(
                f"{self.name} starts at {self.data.first_time:g} s, which its onsets seem to include, "
                "as MNE's annotations do. Subtract it from them."
            )
