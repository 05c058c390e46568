"""One subject of a lab's own data set, from its recordings to trials."""

from collections import Counter
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import mne
import numpy as np

from simon.datasets.events import Event
from simon.datasets.layout import SPLITS, Split
from simon.datasets.trials import Trials
from simon.eeg import epoching
from simon.eeg.channels import in_order
from simon.eeg.recording import Recording, unusable_channels
from simon.errors import SimonError, listing


def open_recording(path: Path, name: str, bids_root: Path | None = None) -> Recording:
    try:
        if bids_root:
            import mne_bids

            found = mne_bids.get_bids_path_from_fname(path, check=False).update(root=bids_root)
            return Recording(mne_bids.read_raw_bids(found, verbose="error"), name)
        return Recording(mne.io.read_raw(path, verbose="error"), name)
    except SimonError:
        raise
    except Exception as error:  # each of MNE's readers fails in its own way
        raise SimonError(f"MNE cannot read {name} as a continuous recording: {error}") from None


class OwnSubject:
    # A lab's trials can be lost to bad spans, so an image with none is dropped and counted.
    needs_every_image = False

    def __init__(self, folder: Path, events: list[Event], is_bids: bool) -> None:
        self.events = events
        self.open = cache(lambda name: open_recording(folder / name, name, folder if is_bids else None))
        self.sessions = sorted({event.session for event in events})
        self.images = {split: sorted({e.image for e in events if e.split == split}) for split in SPLITS}
        self.concepts = {event.image: event.concept for event in events}

    @cached_property
    def channels(self) -> list[str]:
        return in_order({name for event in self._recordings() for name in self.open(event).channels})

    def read(
        self, session: str, split: Split, channels: list[str], most: int | None, window: epoching.Window
    ) -> tuple[Trials, dict[str, Any]]:
        """The kept trials, and notes on what was lost."""
        own = [event for event in self.events if (event.session, event.split) == (session, split)]
        lost, kept = Counter({"off_the_ends": 0, "in_bad_spans": 0}), []
        for name in sorted({event.recording for event in own}):
            events = [event for event in own if event.recording == name]
            losses = self.open(name).losses(np.array([event.onset for event in events]), window)
            lost.update({cause: int(which.sum()) for cause, which in losses.items()})
            kept += [
                event for event, *causes in zip(events, *losses.values(), strict=True) if not any(causes)
            ]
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
            [any(c in r.bad_channels or c not in r.channels for r in recordings) for c in channels]
        )
        is_bad |= unusable_channels(trials)
        trials[:, is_bad] = 0
        sound = finite[:, ~is_bad].all(1)
        lost["with_nan"] = int((~sound).sum())
        is_flat = np.array([not trial.any() for trial in trials], bool)  # as when an amplifier drops out
        lost["flat"], sound = int(is_flat.sum()), sound & ~is_flat
        notes = {f"{split}_trials_{cause}": count for cause, count in lost.items()} | {
            "bad_channels": np.array(channels)[is_bad].tolist(),
            "other_channels": sorted({name for recording in recordings for name in recording.other_channels}),
            **epoching.pace(np.array([event.onset for event in own])),
        }
        return Trials.single(trials if sound.all() else trials[sound], images[order][sound]), notes

    def place(self, session: str, split: Split) -> str:
        return listing(sorted({e.recording for e in self.events if (e.session, e.split) == (session, split)}))

    def _recordings(self, session: str | None = None) -> list[str]:
        return sorted({event.recording for event in self.events if session in (None, event.session)})
