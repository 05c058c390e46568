"""Cuts trials from a subject's raw THINGS-EEG2 recordings."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simon.core.errors import SimonError, join_names
from simon.datasets.common.layout import Split
from simon.datasets.subject import Notes, Subject, Trials
from simon.datasets.things_eeg2.layout import concepts_of, raw_sessions
from simon.datasets.things_eeg2.pickles import load_dictionary
from simon.eeg import epoching
from simon.eeg.channels import ORDER, find_channels
from simon.eeg.filtering import band_pass
from simon.eeg.rate import RATE

TARGET_CODE = 99999  # of the picture that subjects watched for, which is no trial
_HIGHEST_RATE = 5000


class RawSubject(Subject):
    def __init__(self, folder: Path, images: dict[Split, list[str]], settings: dict[str, Any]) -> None:
        self._files = raw_sessions(folder)
        self._most_repetitions = settings["repetitions"]
        self.name = folder.name
        self.sessions = list(self._files)
        self.channels = ORDER
        self.images = images
        self.concepts = concepts_of(images)
        self.cutting = epoching.Cutting(settings["window"], settings.get("filter"))
        self.needs_every_image = not settings.get("reject")

    def read_all(self, session: str, split: Split, channels: list[str]) -> tuple[Trials, Notes]:
        path = self._files[session][split]
        signals, recorded, rate = _load_recording(path)
        *rows, trigger_row = find_channels([*channels, "stim"], recorded, path)
        onsets, images = _image_events(path, signals[trigger_row], len(self.images[split]))

        is_whole = epoching.fits_recording(onsets, signals.shape[1], rate, self.cutting)
        if not is_whole.any():
            raise SimonError(f"{path} has no image events with a whole epoch around them.")
        picks = epoching.pick_repetitions(images[is_whole], self._most_repetitions[split])
        kept = np.flatnonzero(is_whole)[picks]

        if self.cutting.band:
            for row in rows:
                if np.ptp(signals[row]):  # A flat channel stays exactly flat.
                    signals[row] = band_pass(signals[row], rate, self.cutting.band)
        trials = epoching.cut_epochs(signals, onsets[kept], rate, rows, self.cutting)
        is_finite = np.isfinite(trials.sum(axis=(0, 2)))
        if not is_finite.all():
            broken = np.array(channels)[~is_finite]
            raise SimonError(f"{path} has NaN or infinite samples in {join_names(broken)}.")

        notes = {f"{split}_trials_off_the_ends": int((~is_whole).sum()), **epoching.pace(onsets / rate)}
        return Trials.single(trials, images[kept]), notes

    def place(self, session: str, split: Split) -> str:
        return str(self._files[session][split])


def _load_recording(path: Path) -> tuple[NDArray[np.floating], list[str], float]:
    """Return a file's (channel, sample), the names of its channels, and its sampling rate."""
    content = load_dictionary(path, "raw_eeg_data", "ch_names", "sfreq")
    signals = np.asarray(content["raw_eeg_data"])
    recorded = [str(name) for name in np.ravel(content["ch_names"])]
    if signals.ndim != 2 or len(signals) != len(recorded) or signals.dtype.kind != "f":
        raise SimonError(
            f"{path}: raw_eeg_data is {signals.dtype} of shape {signals.shape}, "
            f"but must be floats of shape ({len(recorded)} channels, samples) to match ch_names."
        )
    rate = content["sfreq"]
    if not isinstance(rate, int | float | np.number) or not RATE <= float(rate) <= _HIGHEST_RATE:
        raise SimonError(f"{path}: sfreq is {rate!r}, but must be from {RATE} to {_HIGHEST_RATE} Hz.")
    return signals, recorded, float(rate)


def _image_events(
    path: Path, trigger: NDArray[np.floating], n_images: int
) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
    """Return the sample of each image's onset, and that image's position in its split, from 0."""
    onsets, codes = epoching.find_events(trigger)
    is_image = codes != TARGET_CODE
    unknown = np.unique(codes[is_image & (codes > n_images)])
    if unknown.size:
        raise SimonError(
            f"{path} has the event codes {join_names(unknown)}, but its split has only {n_images:,} images. "
            "Images are missing, or belong to another study."
        )
    return onsets[is_image], codes[is_image] - 1
