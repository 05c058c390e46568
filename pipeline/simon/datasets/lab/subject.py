"""One subject of a lab's own data set, from its recordings to trials."""

from collections import ChainMap, Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simon.core.errors import SimonError, join_names
from simon.datasets.lab.events import Event
from simon.datasets.layout import SPLITS, Split
from simon.datasets.readers import read_signals
from simon.datasets.subject import Origins, Subject, Trials
from simon.eeg.channels import in_order
from simon.eeg.continuous import ContinuousRecording
from simon.eeg.epoched import EpochedRecording, as_recording, overlapping_epochs
from simon.eeg.epoching import BASELINE_START, Cutting, pace, pick_repetitions, times
from simon.eeg.recording import Places, Recording
from simon.eeg.rejection import unusable_channels

_OVERLAPPING = "overlapping_test_epochs"
_KEPT_OVERLAPPING = (
    "Training epochs may overlap test epochs, since `epochs.overlapping: keep` keeps them. "
    "That can inflate a score."
)


def open_recording(
    folder: Path, name: str, n_epochs: int | None, is_bids: bool, settings: Mapping[str, Any]
) -> Recording:
    """Open a recording, and check it against its table, which has `n_epochs` rows of it or else onsets."""
    data = read_signals(folder / name, name, settings.get("reader_options", {}), folder if is_bids else None)
    recording = as_recording(data, name, settings.get("montage"), settings.get("ignore_channels", ()))
    if not isinstance(recording, EpochedRecording):
        if n_epochs is not None:
            raise SimonError(f"{name} is continuous, so each of its rows needs an onset, in seconds.")
    elif n_epochs is None:
        raise SimonError(f"{name} holds epochs, so it needs one row for each, in its order, and no onsets.")
    elif n_epochs != len(recording):
        raise SimonError(
            f"{name} has {len(recording):,} epochs, but the table has {n_epochs:,} rows of it. It needs "
            "one for each epoch that is still in the file, in their order. An empty image skips an epoch."
        )
    return recording


def places_of(events: Iterable[Event]) -> Places:
    return np.array([event.onset for event in events], np.float64)


def _common_baseline(files: list[EpochedRecording]) -> float | None:
    """Return the start of the longest baseline that every file holds, or None if one holds none."""
    start = BASELINE_START
    for file in files:
        if file.baseline_start is None:
            return None
        start = max(start, file.baseline_start)
    return start


class LabSubject(Subject):
    # A lab's trials can be lost to bad spans, so an image with none is dropped and counted.
    needs_every_image = False

    def __init__(
        self, name: str, events: list[Event], recordings: Mapping[str, Recording], settings: Mapping[str, Any]
    ) -> None:
        self.name, self.events, self.recordings, self.settings = name, events, recordings, settings
        self.sessions = sorted({event.session for event in events})
        self.images = {split: sorted({e.image for e in events if e.split == split}) for split in SPLITS}
        self.concepts = {event.image: event.concept for event in events}
        self.by_recording = defaultdict[str, list[Event]](list)
        for event in events:
            self.by_recording[event.recording].append(event)
        # Nothing of a recording that has only test trials may shape the model.
        self._trained_on = self._recordings_of(event for event in events if event.split == "train")
        self.channels = in_order({name for recording in self._trained_on for name in recording.sensors.names})
        self._epoched = [file for file in recordings.values() if isinstance(file, EpochedRecording)]
        baseline_start = _common_baseline(self._epoched)
        self._keeps_overlapping = settings.get("overlapping") == "keep"
        self.cutting = Cutting(settings["window"], settings.get("filter"), baseline_start)

    @property
    def regions(self) -> dict[str, str]:
        return dict(ChainMap(*(recording.sensors.placement[0] for recording in self._trained_on)))

    @property
    def magnetic_channels(self) -> set[str]:
        kinds = ChainMap(*(recording.sensors.kinds for recording in self._trained_on))
        return {name for name, kind in kinds.items() if kind != "eeg"}

    @property
    def reader_options(self) -> dict[str, dict[str, Any]]:
        options = self.settings.get("reader_options")
        return {Path(name).suffix.lower(): options for name in self.recordings if options}

    @cached_property
    def overlapping(self) -> set[Event]:
        """The training events through which test EEG would reach the weights and the whitening."""
        found: set[Event] = set()
        for name, events in self.by_recording.items():
            if isinstance(recording := self.recordings[name], ContinuousRecording):
                train, test = ([event for event in events if event.split == split] for split in SPLITS)
                found.update(
                    compress(train, recording.overlaps(places_of(train), places_of(test), self.cutting))
                )
        if self._epoched and self.images["test"]:
            tested = {(event.recording, int(event.onset)) for event in self.events if event.split == "test"}
            epochs = overlapping_epochs(self._epoched, tested, self.cutting)
            found.update(
                e for e in self.events if e.split == "train" and (e.recording, int(e.onset)) in epochs
            )
        return found

    def losses(self, name: str) -> dict[str, NDArray[np.bool_]]:
        """Return which of a recording's events give no trial, by cause. No event has two causes."""
        events = self.by_recording[name]
        losses = self.recordings[name].losses(places_of(events), self.cutting)
        if self._keeps_overlapping:
            return losses
        is_overlapping = np.array([event in self.overlapping for event in events])
        for is_lost in losses.values():
            is_overlapping &= ~is_lost
        return losses | {_OVERLAPPING: is_overlapping}

    def check(self) -> list[str]:
        for name in self.by_recording:
            self.losses(name)  # raises if its onsets or the window cannot be meant
        overlapping, total = len(self.overlapping), sum(event.split == "train" for event in self.events)
        if self._keeps_overlapping:
            return [_KEPT_OVERLAPPING]
        advice = (
            "Shorten epochs.window, or give a split whose test images are in blocks of their own. "
            "`epochs.overlapping: keep` trains on them, and every result then says so."
        )
        if self.cutting.band:
            advice = f"The reach of epochs.filter counts, and `auto` has none. {advice}"
        if overlapping == total:
            raise SimonError(
                f"All {total:,} of {self.name}'s training epochs overlap a test epoch, so test EEG would be "
                f"trained on. {advice}"
            )
        if 2 * overlapping > total:
            return [
                f"Over half of {self.name}'s training epochs overlap a test epoch, and are dropped. {advice}"
            ]
        return []

    def read_all(self, session: str, split: Split, channels: list[str]) -> tuple[Trials, dict[str, Any]]:
        events = self._events_of(session, split)
        kept, lost = self._with_whole_epochs(events, split)
        position = {image: number for number, image in enumerate(self.images[split])}
        images = np.array([position[event.image] for event in kept], np.intp)
        if kept:
            picks = pick_repetitions(images, self.settings["repetitions"][split])
            kept, images = [kept[pick] for pick in picks], images[picks]
        trials = self.cut(kept, channels)

        # A session is whitened as one, so a channel that is bad in any of its recordings is bad in all.
        recordings = self._recordings_of(events)
        is_bad = unusable_channels(trials)
        for recording in recordings:
            is_bad |= ~np.isin(channels, recording.good_channels)
        trials[:, is_bad] = 0
        has_nan = ~np.isfinite(trials.sum((1, 2)))
        is_flat = np.array([not trial.any() for trial in trials], bool)  # as when an amplifier drops out
        lost.update(with_nan=int(has_nan.sum()), flat=int(is_flat.sum()))
        origins = Origins(
            np.array([event.recording for event in kept], str),
            np.array([self._positions[event] for event in kept], float),
        )

        notes: dict[str, Any] = {f"{split}_trials_{cause}": count for cause, count in lost.items()}
        notes["bad_channels"] = list(compress(channels, is_bad))
        notes["other_channels"] = sorted({name for each in recordings for name in each.sensors.others})
        notes["ignored_channels"] = sorted({name for each in recordings for name in each.sensors.ignored})
        if not self._epoched:
            notes |= pace(places_of(events))
        return Trials.single(trials, images, origins).only(~has_nan & ~is_flat), notes

    def cut(self, events: list[Event], channels: list[str]) -> NDArray[np.float32]:
        """Return (trial, channel, time) for events that have whole epochs."""
        trials = np.empty((len(events), len(channels), len(times(self.cutting.window))), np.float32)
        for recording in self._recordings_of(events):
            rows = [row for row, event in enumerate(events) if event.recording == recording.name]
            trials[rows] = recording.cut(places_of(events[row] for row in rows), channels, self.cutting)
        return trials

    def place(self, session: str, split: Split) -> str:
        return join_names(
            recording.name for recording in self._recordings_of(self._events_of(session, split))
        )

    @cached_property
    def _positions(self) -> dict[Event, float]:
        """How far through its recording's events each one is, from 0 to 1."""
        positions: dict[Event, float] = {}
        for name, events in self.by_recording.items():
            moments, recording = places_of(events), self.recordings[name]
            if isinstance(recording, EpochedRecording):
                moments = recording.moments(moments, [event.image for event in events])
            shares = (moments - moments.min()) / (np.ptp(moments) or 1)
            positions |= zip(events, shares.tolist(), strict=True)
        return positions

    def _with_whole_epochs(self, events: Collection[Event], split: Split) -> tuple[list[Event], Counter[str]]:
        """Return the events that give a trial, and how many others were lost to each cause."""
        lost, gone = Counter({"off_the_ends": 0, "in_bad_spans": 0}), set[Event]()
        for recording in self._recordings_of(events):
            for cause, is_lost in self.losses(recording.name).items():
                if cause != _OVERLAPPING or split == "train":
                    victims = [
                        e for e in compress(self.by_recording[recording.name], is_lost) if e.split == split
                    ]
                    lost[cause] += len(victims)
                    gone.update(victims)
        return [event for event in events if event not in gone], lost

    def _events_of(self, session: str, split: Split) -> list[Event]:
        return [event for event in self.events if (event.session, event.split) == (session, split)]

    def _recordings_of(self, events: Iterable[Event]) -> list[Recording]:
        return [self.recordings[name] for name in sorted({event.recording for event in events})]
