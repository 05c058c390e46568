"""Cuts one subject's trials from recordings that MNE holds, given their events."""

from collections import ChainMap, Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simon.core.errors import SimonError, join_names
from simon.datasets.common.layout import SPLITS, Split
from simon.datasets.common.readers import read_signals
from simon.datasets.lab.events import Event, images_of
from simon.datasets.subject import Notes, Origins, Subject, Trials
from simon.eeg.channels import in_order
from simon.eeg.continuous import ContinuousRecording
from simon.eeg.epoched import EpochedRecording, as_recording
from simon.eeg.epoching import BASELINE_START, Cutting, pace, pick_repetitions, times
from simon.eeg.overlap import overlapping_epochs
from simon.eeg.recording import Places, Recording
from simon.eeg.rejection import unusable_channels

_OVERLAPPING = "overlapping_test_epochs"  # the cause for which such a training trial is lost
_KEPT_OVERLAPPING = (
    "Training epochs may overlap test epochs, since `epochs.overlapping: keep` keeps them. "
    "That can inflate a score."
)


def open_recording(
    folder: Path, name: str, n_epochs: int | None, is_bids: bool, settings: Mapping[str, Any]
) -> Recording:
    """Open a recording, and check it against its table, which has `n_epochs` rows of it or else onsets."""
    bids_root = folder if is_bids else None
    data = read_signals(folder / name, name, settings.get("reader_options", {}), bids_root)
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
    """Return where the events are in their recording, as a `Recording` takes it."""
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
    """A subject with events, in order, in continuous recordings or files of epochs."""

    # A lab's trials can be lost to bad spans, so an image with none is dropped and counted.
    needs_every_image = False

    def __init__(
        self, name: str, events: list[Event], recordings: Mapping[str, Recording], settings: Mapping[str, Any]
    ) -> None:
        self.name = name
        self.events = events
        self.recordings = recordings
        self.settings = settings
        self.sessions = sorted({event.session for event in events})
        self.images = {split: sorted(images_of(events, split)) for split in SPLITS}
        self.concepts = {event.image: event.concept for event in events}
        self.events_by_recording: dict[str, list[Event]] = defaultdict(list)
        for event in events:
            self.events_by_recording[event.recording].append(event)

        # Nothing of a recording that has only test trials may shape the model.
        training_recordings = self._recordings_of(_in_split(events, "train"))
        self._training_sensors = [recording.sensors for recording in training_recordings]
        self.channels = in_order({name for sensors in self._training_sensors for name in sensors.names})

        self._epoched = [file for file in recordings.values() if isinstance(file, EpochedRecording)]
        self._keeps_overlapping = settings.get("overlapping") == "keep"
        self.cutting = Cutting(settings["window"], settings.get("filter"), _common_baseline(self._epoched))

    def read_all(self, session: str, split: Split, channels: list[str]) -> tuple[Trials, Notes]:
        events = self._events_of(session, split)
        recordings = self._recordings_of(events)
        kept, lost = self._with_whole_epochs(events, split)
        kept, images = self._pick_repetitions(kept, split)
        trials = self.cut(kept, channels)

        # A session is whitened as one, so a channel that is bad in any of its recordings is bad in all.
        is_bad = unusable_channels(trials)
        for recording in recordings:
            is_bad |= ~np.isin(channels, recording.good_channels)
        trials[:, is_bad] = 0

        has_nan = ~np.isfinite(trials.sum(axis=(1, 2)))
        is_flat = np.array([not trial.any() for trial in trials], bool)  # An amplifier can drop out.
        lost["with_nan"] = int(has_nan.sum())
        lost["flat"] = int(is_flat.sum())

        notes: Notes = {f"{split}_trials_{cause}": count for cause, count in lost.items()}
        notes["bad_channels"] = list(compress(channels, is_bad))
        notes["other_channels"] = sorted({name for file in recordings for name in file.sensors.others})
        notes["ignored_channels"] = sorted({name for file in recordings for name in file.sensors.ignored})
        if not self._epoched:
            notes |= pace(places_of(events))
        origins = Origins(
            recording=np.array([event.recording for event in kept], str),
            position=np.array([self._positions[event] for event in kept], float),
        )
        return Trials.single(trials, images, origins).only(~has_nan & ~is_flat), notes

    def place(self, session: str, split: Split) -> str:
        recordings = self._recordings_of(self._events_of(session, split))
        return join_names(recording.name for recording in recordings)

    def check(self) -> list[str]:
        for name in self.events_by_recording:
            self.losses(name)  # It raises if the onsets or the window cannot be meant.
        if self._keeps_overlapping:
            return [_KEPT_OVERLAPPING]
        advice = (
            "Shorten epochs.window, or give a split whose test images are in blocks of their own. "
            "`epochs.overlapping: keep` trains on them, and every result then says so."
        )
        if self.cutting.band:
            advice = f"The reach of epochs.filter counts, and `auto` has none. {advice}"
        n_training = len(_in_split(self.events, "train"))
        if len(self._overlapping) == n_training:
            raise SimonError(
                f"All {n_training:,} of {self.name}'s training epochs overlap a test epoch, so test EEG "
                f"would be trained on. {advice}"
            )
        if len(self._overlapping) > n_training / 2:
            return [
                f"Over half of {self.name}'s training epochs overlap a test epoch, and are dropped. {advice}"
            ]
        return []

    @property
    def regions(self) -> dict[str, str]:
        # Where recordings disagree on a channel, the first of them counts.
        return dict(ChainMap(*(sensors.placement.regions for sensors in self._training_sensors)))

    @property
    def magnetic_channels(self) -> set[str]:
        kinds = ChainMap(*(sensors.kinds for sensors in self._training_sensors))
        return {name for name, kind in kinds.items() if kind != "eeg"}

    @property
    def reader_options(self) -> dict[str, dict[str, Any]]:
        options = self.settings.get("reader_options")
        if not options:
            return {}
        return {Path(name).suffix.lower(): options for name in self.recordings}

    def losses(self, recording: str) -> dict[str, NDArray[np.bool_]]:
        """Return which of a recording's events give no trial, by cause. No event has two causes."""
        events = self.events_by_recording[recording]
        losses = self.recordings[recording].losses(places_of(events), self.cutting)
        if self._keeps_overlapping:
            return losses
        is_overlapping = np.array([event in self._overlapping for event in events])
        for is_lost in losses.values():
            is_overlapping &= ~is_lost
        return losses | {_OVERLAPPING: is_overlapping}

    def cut(self, events: list[Event], channels: list[str]) -> NDArray[np.float32]:
        """Return (trial, channel, time) for events that have whole epochs."""
        trials = np.empty((len(events), len(channels), len(times(self.cutting.window))), np.float32)
        for recording in self._recordings_of(events):
            rows = [row for row, event in enumerate(events) if event.recording == recording.name]
            trials[rows] = recording.cut(places_of(events[row] for row in rows), channels, self.cutting)
        return trials

    @cached_property
    def _overlapping(self) -> set[Event]:
        """The training events through which test EEG would reach the weights and the whitening."""
        overlapping: set[Event] = set()
        for name, events in self.events_by_recording.items():
            recording = self.recordings[name]
            if isinstance(recording, ContinuousRecording):
                train, test = _in_split(events, "train"), _in_split(events, "test")
                overlaps = recording.overlaps(places_of(train), places_of(test), self.cutting)
                overlapping.update(compress(train, overlaps))
        if self._epoched and self.images["test"]:
            tested = {(event.recording, int(event.onset)) for event in _in_split(self.events, "test")}
            epochs = overlapping_epochs(self._epoched, tested, self.cutting)
            for event in _in_split(self.events, "train"):
                if (event.recording, int(event.onset)) in epochs:
                    overlapping.add(event)
        return overlapping

    @cached_property
    def _positions(self) -> dict[Event, float]:
        """How far through its recording's events each one is, from 0 to 1."""
        positions: dict[Event, float] = {}
        for name, events in self.events_by_recording.items():
            recording = self.recordings[name]
            moments = places_of(events)
            if isinstance(recording, EpochedRecording):
                moments = recording.moments(moments, [event.image for event in events])
            duration = np.ptp(moments) or 1  # A single event spans no time.
            shares = (moments - moments.min()) / duration
            positions.update(zip(events, shares.tolist(), strict=True))
        return positions

    def _with_whole_epochs(self, events: Collection[Event], split: Split) -> tuple[list[Event], Counter[str]]:
        """Return those of a split's events that give a trial, and how many others were lost to each cause."""
        counts = Counter({"off_the_ends": 0, "in_bad_spans": 0})
        lost: set[Event] = set()
        for recording in self._recordings_of(events):
            for cause, is_lost in self.losses(recording.name).items():
                if cause == _OVERLAPPING and split != "train":  # The test split has no such count.
                    continue
                lost_to_cause = _in_split(compress(self.events_by_recording[recording.name], is_lost), split)
                counts[cause] += len(lost_to_cause)
                lost.update(lost_to_cause)
        return [event for event in events if event not in lost], counts

    def _pick_repetitions(self, events: list[Event], split: Split) -> tuple[list[Event], NDArray[np.intp]]:
        """Return the events that the limit on repetitions keeps, and the positions of their images."""
        positions = {image: position for position, image in enumerate(self.images[split])}
        images = np.array([positions[event.image] for event in events], np.intp)
        if not events:
            return events, images
        picks = pick_repetitions(images, self.settings["repetitions"][split])
        return [events[pick] for pick in picks], images[picks]

    def _events_of(self, session: str, split: Split) -> list[Event]:
        return [event for event in self.events if event.session == session and event.split == split]

    def _recordings_of(self, events: Iterable[Event]) -> list[Recording]:
        return [self.recordings[name] for name in sorted({event.recording for event in events})]


def _in_split(events: Iterable[Event], split: Split) -> list[Event]:
    return [event for event in events if event.split == split]
