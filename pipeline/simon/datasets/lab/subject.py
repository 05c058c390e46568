"""One subject of a lab's own data set, from its recordings to trials."""

from collections import ChainMap, Counter, defaultdict
from functools import cache, cached_property
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simon.datasets.lab.events import Event
from simon.datasets.layout import SPLITS, Split
from simon.datasets.readers import read_signals
from simon.datasets.subject import Subject, Trials
from simon.eeg import epoching
from simon.eeg.channels import in_order
from simon.eeg.recording import Recording, unusable_channels
from simon.errors import SimonError, listing


class LabSubject(Subject):
    # A lab's trials can be lost to bad spans, so an image with none is dropped and counted.
    needs_every_image = False

    def __init__(
        self, name: str, folder: Path, events: list[Event], is_bids: bool, settings: dict[str, Any]
    ) -> None:
        self.name, self.settings = name, settings
        self.events, self.by_recording = events, defaultdict[str, list[Event]](list)
        for event in events:
            self.by_recording[event.recording].append(event)
        self._folder, self._is_bids, self.open = folder, is_bids, cache(self._open)
        self.sessions = sorted({event.session for event in events})
        self.images = {split: sorted({e.image for e in events if e.split == split}) for split in SPLITS}
        self.concepts = {event.image: event.concept for event in events}

    @cached_property
    def channels(self) -> list[str]:  # type: ignore[override]
        return in_order({name for event in self._recordings() for name in self.open(event).sensors.names})

    @property
    def regions(self) -> dict[str, str]:
        placements = [self.open(name).sensors.placement[0] for name in self._recordings()]
        return dict(ChainMap(*placements))

    def losses(self, name: str, window: epoching.Window) -> dict[str, NDArray[np.bool_]]:
        """Which of a recording's events give no trial, by cause."""
        onsets = np.array([event.onset for event in self.by_recording[name]])
        losses = self.open(name).losses(onsets, window)
        is_usable = ~np.any(list(losses.values()), axis=0)
        return losses | {"overlapping_test_epochs": self._leaks(name, window) & is_usable}

    def check(self) -> list[str]:
        window = self.settings["window"]
        if not any(
            event.split == "train" and not leaks
            for name, events in self.by_recording.items()
            for event, leaks in zip(events, self._leaks(name, window), strict=True)
        ):
            raise SimonError(
                f"Every training epoch of {listing(self._recordings())} overlaps a test epoch, so test EEG "
                "would be trained on. Shorten epochs.window, or take the test images from other blocks."
            )
        return []

    def read(self, session: str, split: Split, channels: list[str]) -> tuple[Trials, dict[str, Any]]:
        most, window = self.settings["repetitions"][split], self.settings["window"]
        own = [event for event in self.events if (event.session, event.split) == (session, split)]
        lost, kept = Counter({"off_the_ends": 0, "in_bad_spans": 0}), list[Event]()
        for name in sorted({event.recording for event in own}):
            events, losses = self.by_recording[name], self.losses(name, window)
            in_split = np.array([event.split == split for event in events])
            lost.update({cause: int(which[in_split].sum()) for cause, which in losses.items()})
            kept += compress(events, in_split & ~np.any(list(losses.values()), axis=0))
        if split == "test":
            del lost["overlapping_test_epochs"]
        position = {image: number for number, image in enumerate(self.images[split])}
        images = np.array([position[event.image] for event in kept], np.intp)
        order = epoching.pick_repetitions(images, most) if kept else images
        trials = np.empty((len(order), len(channels), len(epoching.times(window))), np.float32)
        for name in sorted({event.recording for event in kept}):
            rows = [row for row in np.argsort(order) if kept[order[row]].recording == name]
            trials[rows] = self.open(name).cut(
                np.array([kept[order[row]].onset for row in rows]), channels, window
            )

        # A session is whitened as one, so a channel that is bad in any of its recordings is bad in all.
        recordings = [self.open(name) for name in self._recordings(session)]
        finite = np.isfinite(trials.sum(2))
        is_bad = np.array(
            [any(c in r.sensors.bad or c not in r.sensors.names for r in recordings) for c in channels]
        )
        is_bad |= unusable_channels(trials)
        trials[:, is_bad] = 0
        sound = finite[:, ~is_bad].all(1)
        lost["with_nan"] = int((~sound).sum())
        is_flat = np.array([not trial.any() for trial in trials], bool)  # as when an amplifier drops out
        lost["flat"], sound = int(is_flat.sum()), sound & ~is_flat
        notes = {f"{split}_trials_{cause}": count for cause, count in lost.items()} | {
            "bad_channels": np.array(channels)[is_bad].tolist(),
            "other_channels": sorted({name for recording in recordings for name in recording.sensors.others}),
            "ignored_channels": sorted(
                {name for recording in recordings for name in recording.sensors.ignored}
            ),
            **epoching.pace(np.array([event.onset for event in own])),
        }
        return Trials.single(trials if sound.all() else trials[sound], images[order][sound]), notes

    def place(self, session: str, split: Split) -> str:
        return listing(sorted({e.recording for e in self.events if (e.session, e.split) == (session, split)}))

    def _open(self, name: str) -> Recording:
        options, bids_root = self.settings.get("reader_options", {}), self._folder if self._is_bids else None
        signals = read_signals(self._folder / name, name, options, bids_root)
        return Recording(
            signals, name, self.settings.get("montage"), self.settings.get("ignore_channels", ())
        )

    def _leaks(self, name: str, window: epoching.Window) -> NDArray[np.bool_]:
        """The training events through which test EEG would reach the weights and the whitening."""
        onsets = np.array([event.onset for event in self.by_recording[name]])
        is_test = np.array([event.split == "test" for event in self.by_recording[name]])
        return np.asarray(~is_test & self.open(name).overlaps(onsets, onsets[is_test], window))

    def _recordings(self, session: str | None = None) -> list[str]:
        return sorted(name for name, own in self.by_recording.items() if session in (None, own[0].session))
