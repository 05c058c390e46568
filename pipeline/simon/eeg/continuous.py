"""Trials from a continuous recording."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from simon.core.errors import SimonError
from simon.eeg.epoching import Cutting, cut_epochs, fits_recording
from simon.eeg.filtering import band_pass, reach
from simon.eeg.recording import Places, Recording, are_near

# The annotations at which the samples on either side are not neighbours in time.
_BREAKS = ("edge", "boundary", "bad boundary", "bad_acq_skip")
_EXCERPT_SECONDS = 60


class ContinuousRecording(Recording):
    def losses(self, places: Places, cutting: Cutting) -> dict[str, NDArray[np.bool_]]:
        self._check_units(places)
        samples, (first, end) = self._samples(places), cutting.span(self.rate)
        whole = fits_recording(samples, self.data.n_times, self.rate, cutting)
        spoilt = np.zeros_like(whole)
        for start, stop in self._annotated(("bad", *_BREAKS)):
            spoilt |= (samples + first < stop) & (samples + end > start)
        return {"off_the_ends": ~whole, "in_bad_spans": spoilt & whole}

    def overlaps(self, places: Places, others: Places, cutting: Cutting) -> NDArray[np.bool_]:
        """Return which places' trials, with their filter's reach, share a sample with one of the others'."""
        first, end = cutting.span(self.rate)
        return are_near(self._samples(places), self._samples(others), end - first + self._reach(cutting))

    def excerpt(self) -> NDArray[np.float64]:
        middle, half = self.data.n_times // 2, round(_EXCERPT_SECONDS * self.rate / 2)
        return self.signals(self.good_channels, start=max(0, middle - half), stop=middle + half)

    def _block_length(self, places: Places, cutting: Cutting) -> int:
        """All that lies between a block's trials is read with them, so scattered ones form small blocks."""
        samples = self._samples(places)
        # A long filter reads its reach on both sides of any block, so a shorter block would save little.
        longest = max(self._samples_at_once, self._reach(cutting))
        return int(np.searchsorted(samples, samples[0] + longest, "right"))

    def _cut_block(self, places: Places, channels: list[str], cutting: Cutting) -> NDArray[np.float32]:
        samples, (first, end), margin = self._samples(places), cutting.span(self.rate), self._reach(cutting)
        low, high = max(0, samples[0] + first - margin), min(self.data.n_times, samples[-1] + end + margin)
        signals = self.signals(channels, start=low, stop=high)
        if band := cutting.band:
            breaks = {round(sample) for span in self._annotated(_BREAKS) for sample in span}
            pieces = np.split(signals, sorted(at - low for at in breaks if low < at < high), axis=1)
            signals = np.hstack([band_pass(piece, self.rate, band) for piece in pieces])
        return cut_epochs(signals, samples - low, self.rate, list(range(len(channels))), cutting)

    def _reach(self, cutting: Cutting) -> int:
        return reach(self.rate, cutting.band) if cutting.band else 0

    def _annotated(self, kinds: tuple[str, ...]) -> Iterator[tuple[float, float]]:
        """Yield the start and stop, in samples, of each annotation that begins with one of these words."""
        annotations = self.data.annotations
        # Every stimulus is often an annotation, and MNE's own iteration makes a dictionary of each.
        for row, kind in enumerate(map(str.casefold, annotations.description.tolist())):
            if kind.startswith(kinds):
                start = (annotations.onset[row] - self.data.first_time) * self.rate
                # EEGLAB's boundary has the length of what was cut out there.
                length = 0 if kind == "boundary" else annotations.duration[row] * self.rate
                yield start, start + length

    def _samples(self, seconds: Places) -> NDArray[np.intp]:
        return np.round(np.minimum(seconds, 1e12) * self.rate).astype(np.intp)

    def _check_units(self, seconds: Places) -> None:
        length, last = self.data.n_times / self.rate, seconds.max()
        # A recording that stopped early also ends before its events do, but those are not minutes apart.
        are_far_apart = len(seconds) > 1 and np.median(np.diff(np.sort(seconds))) >= 20
        if last > length and (are_far_apart or seconds.min() > length):
            in_a_second = {"milliseconds": 1000, "samples": self.rate}
            units = [unit for unit, count in in_a_second.items() if last / count <= length]
            guess = f"They look like {' or '.join(units)}. " if units else ""
            raise SimonError(
                f"{self.name} lasts {length:g} s, but its onsets reach {last:g}. "
                f"{guess}Give them in seconds from the recording's first sample."
            )
        marked, offset = self._samples(self.data.annotations.onset), round(self.data.first_time * self.rate)
        as_given, as_meant = (np.isin(self._samples(seconds) + shift, marked).mean() for shift in (0, offset))
        if offset and as_given > 0.5 and as_given > as_meant:
            raise SimonError(
                f"{self.name} starts at {self.data.first_time:g} s, which its onsets seem to include, "
                "as MNE's annotations do. Subtract it from them."
            )
