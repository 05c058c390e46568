"""A subject's raw THINGS-EEG2 recordings, to trials."""

from pathlib import Path
from typing import Any

import numpy as np

from simon.core.errors import SimonError, join_names
from simon.datasets.layout import Split
from simon.datasets.subject import Subject, Trials
from simon.datasets.things_eeg2.layout import concepts_of, raw_sessions
from simon.datasets.things_eeg2.pickles import load_dictionary
from simon.eeg import epoching
from simon.eeg.channels import ORDER, find_channels
from simon.eeg.filtering import band_pass
from simon.eeg.rate import RATE

TARGET_CODE = 99999
_RATES = (RATE, 5000)


def read_trials(
    path: Path, n_images: int, channels: list[str], most: int | None, cutting: epoching.Cutting
) -> tuple[Trials, int, dict[str, float]]:
    """A file's kept trials, how many ran off an end of the recording, and their pace."""
    recording = load_dictionary(path, "raw_eeg_data", "ch_names", "sfreq")
    signals, rate = np.asarray(recording["raw_eeg_data"]), recording["sfreq"]
    names = [str(name) for name in np.ravel(recording["ch_names"])]
    if signals.ndim != 2 or len(signals) != len(names) or signals.dtype.kind != "f":
        raise SimonError(
            f"{path}: raw_eeg_data is {signals.dtype} of shape {signals.shape}, "
            f"but must be floats of shape ({len(names)} channels, samples) to match ch_names."
        )
    if not isinstance(rate, int | float | np.number) or not _RATES[0] <= float(rate) <= _RATES[1]:
        raise SimonError(f"{path}: sfreq is {rate!r}, but must be from {_RATES[0]} to {_RATES[1]} Hz.")
    *rows, stim = find_channels([*channels, "stim"], names, path)

    onsets, codes = epoching.find_events(signals[stim])
    onsets, codes = onsets[codes != TARGET_CODE], codes[codes != TARGET_CODE]
    if (unknown := np.unique(codes[codes > n_images])).size:
        raise SimonError(
            f"{path} has the event codes {join_names(unknown)}, but its split has only {n_images:,} images. "
            "Images are missing, or belong to another study."
        )
    whole = epoching.fits_recording(onsets, signals.shape[1], float(rate), cutting)
    if not whole.any():
        raise SimonError(f"{path} has no image events with a whole epoch around them.")
    kept = np.flatnonzero(whole)[epoching.pick_repetitions(codes[whole], most)]
    if cutting.band:
        for row in rows:
            if np.ptp(signals[row]):  # a flat channel stays exactly flat
                signals[row] = band_pass(signals[row], float(rate), cutting.band)
    trials = epoching.cut_epochs(signals, onsets[kept], float(rate), rows, cutting)
    if (broken := np.flatnonzero(~np.isfinite(trials.sum((0, 2))))).size:
        raise SimonError(f"{path} has NaN or infinite samples in {join_names(channels[i] for i in broken)}.")
    return Trials.single(trials, codes[kept] - 1), int((~whole).sum()), epoching.pace(onsets / float(rate))


class RawSubject(Subject):
    def __init__(self, folder: Path, images: dict[Split, list[str]], settings: dict[str, Any]) -> None:
        self._files, self._settings = raw_sessions(folder), settings
        self.name, self.sessions, self.channels = folder.name, list(self._files), ORDER
        self.images, self.concepts = images, concepts_of(images)
        self.cutting = epoching.Cutting(settings["window"], settings.get("filter"))
        self.needs_every_image = "reject" not in settings

    def read_all(self, session: str, split: Split, channels: list[str]) -> tuple[Trials, dict[str, Any]]:
        most = self._settings["repetitions"][split]
        trials, lost, pace = read_trials(
            self._files[session][split], len(self.images[split]), channels, most, self.cutting
        )
        return trials, {f"{split}_trials_off_the_ends": lost, **pace}

    def place(self, session: str, split: Split) -> str:
        return str(self._files[session][split])
