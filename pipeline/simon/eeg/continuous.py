"""Gives trials from a continuous recording."""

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
_LATEST_ONSET = 1e12  # seconds; a later one would overflow as a sample's number
_LONGEST_USUAL_GAP = 20  # seconds from one onset to the next


class ContinuousRecording(Recording):
    """An MNE Raw. A trial's place is its onset, in seconds from the first sample."""

    def losses(self, places: Places, cutting: Cutting) -> dict[str, NDArray[np.bool_]]:
        self._check_units(places)
        self._check_origin(places)
        samples = self._samples(places)
        first, end = cutting.span(self.rate)
        is_whole = fits_recording(samples, self.data.n_times, self.rate, cutting)
        is_spoilt = np.zeros_like(is_whole)
        for start, stop in self._annotated(("bad", *_BREAKS)):
            is_spoilt |= (samples + first < stop) & (samples + end > start)
        return {"off_the_ends": ~is_whole, "in_bad_spans": is_spoilt & is_whole}

    def overlaps(self, places: Places, others: Places, cutting: Cutting) -> NDArray[np.bool_]:
        """Return which places' trials, with their filter's reach, share a sample with one of the others'."""
        first, end = cutting.span(self.rate)
        return are_near(self._samples(places), self._samples(others), end - first + self._reach(cutting))

    def excerpt(self) -> NDArray[np.float64]:
        middle = self.data.n_times // 2
        half = round(_EXCERPT_SECONDS * self.rate / 2)
        return self.signals(self.good_channels, start=max(0, middle - half), stop=middle + half)

    def _block_length(self, places: Places, cutting: Cutting) -> int:
        # All that lies between a block's trials is read with them, so scattered ones form small blocks.
        samples = self._samples(places)
        # A long filter reads its reach on both sides of any block, so a shorter block would save little.
        longest = max(self._samples_at_once, self._reach(cutting))
        return int(np.searchsorted(samples, samples[0] + longest, "right"))

    def _cut_block(self, places: Places, channels: list[str], cutting: Cutting) -> NDArray[np.float32]:
        samples = self._samples(places)
        first, end = cutting.span(self.rate)
        margin = self._reach(cutting)
        start = max(0, samples[0] + first - margin)
        stop = min(self.data.n_times, samples[-1] + end + margin)
        signals = self.signals(channels, start=start, stop=stop)
        if band := cutting.band:
            # No filter may run across a break, so each piece between two is filtered by itself.
            breaks = {round(sample) for span in self._annotated(_BREAKS) for sample in span}
            breaks_within = sorted(sample - start for sample in breaks if start < sample < stop)
            pieces = np.split(signals, breaks_within, axis=1)
            signals = np.hstack([band_pass(piece, self.rate, band) for piece in pieces])
        return cut_epochs(signals, samples - start, self.rate, list(range(len(channels))), cutting)

    def _reach(self, cutting: Cutting) -> int:
        """Return how many samples the filter reads on each side of a trial."""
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
        return np.round(np.minimum(seconds, _LATEST_ONSET) * self.rate).astype(np.intp)

    def _check_units(self, seconds: Places) -> None:
        """Raise if the onsets cannot be in seconds."""
        length = self.data.n_times / self.rate
        last = seconds.max()
        # A recording that stopped early also ends before its events do, but those are not minutes apart.
        are_far_apart = len(seconds) > 1 and np.median(np.diff(np.sort(seconds))) >= _LONGEST_USUAL_GAP
        if last > length and (are_far_apart or seconds.min() > length):
            in_a_second = {"milliseconds": 1000, "samples": self.rate}
            units = [unit for unit, count in in_a_second.items() if last / count <= length]
            guess = f"They look like {' or '.join(units)}. " if units else ""
            raise SimonError(
                f"{self.name} lasts {length:g} s, but its onsets reach {last:g}. "
                f"{guess}Give them in seconds from the recording's first sample."
            )

    def _check_origin(self, seconds: Places) -> None:
        """Raise if the onsets count from the start of the acquisition, and not from the first sample."""
        offset = round(self.data.first_time * self.rate)
        samples = self._samples(seconds)
        # Annotations include the offset, so correct onsets meet them only once it is added.
        annotated = self._samples(self.data.annotations.onset)
        share_met_without_offset = np.isin(samples, annotated).mean()
        share_met_with_offset = np.isin(samples + offset, annotated).mean()
        if share_met_without_offset > max(0.5, share_met_with_offset):
            raise SimonError(
                f"{self.name} starts at {self.data.first_time:g} s, which its onsets seem to include, "
                "as MNE's annotations do. Subtract it from them."
            )
