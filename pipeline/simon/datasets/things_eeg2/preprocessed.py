"""THINGS-EEG2 as other projects have already cut and whitened it."""

from pathlib import Path
from typing import Any

import numpy as np

from simon.core.errors import SimonError, join_names
from simon.datasets.layout import Split
from simon.datasets.subject import Subject, Trials
from simon.datasets.things_eeg2.layout import PREPROCESSED_FILES, concepts_of, image_id, split_files
from simon.datasets.things_eeg2.pickles import load_dictionary
from simon.eeg.channels import ORDER, find_channels
from simon.eeg.rate import RATE

_BARE_ARRAYS = ("train.npy", "test.npy")


class PreprocessedSubject(Subject):
    is_whitened = True

    def __init__(self, folder: Path, images: dict[Split, list[str]]) -> None:
        self._files = split_files(folder, PREPROCESSED_FILES)
        self.name, self.sessions, self.channels = folder.name, ["all"], ORDER
        self.images, self.concepts = images, concepts_of(images)

    def read_all(self, session: str, split: Split, channels: list[str]) -> tuple[Trials, dict[str, Any]]:
        return read_trials(self._files[split], split, self.images[split], channels), {}

    def place(self, session: str, split: Split) -> str:
        return str(self._files[split])


def read_trials(path: Path, split: Split, images: list[str], channels: list[str]) -> Trials:
    """A `.pt` file names its images. In a `.npy` file, as NICE and ATM write it, row n is image n."""
    if path.name in _BARE_ARRAYS:
        return _read_bare_array(path, images, channels)
    keys = ("eeg", "img") if path.suffix == ".pt" else ("preprocessed_eeg_data",)
    content = load_dictionary(path, *keys, "ch_names", "times")
    eeg, times = np.asarray(content[keys[0]]), np.ravel(content["times"])
    names = [str(name) for name in np.ravel(content["ch_names"])]

    # `times` starts at -0.2 s although the data start at 0, so only its spacing can be believed.
    rate = round(1 / np.diff(times).mean()) if len(times) > 1 else 0
    if rate != RATE:
        raise SimonError(
            f"{path} has {len(names)} channels at {rate} Hz, not {RATE} Hz. OSF's preprocessed release "
            "(17 channels at 100 Hz) is whitened with the test data, and is not this benchmark's input."
        )
    if eeg.shape[2:] != (len(names), RATE) or eeg.dtype.kind != "f" or not eeg.size:
        raise SimonError(
            f"{path}: {keys[0]} is {eeg.dtype} of shape {eeg.shape}, "
            f"but must be floats of shape (images, repetitions, {len(names)}, {RATE})."
        )
    if "img" in keys:
        positions = _positions_by_name(path, np.asarray(content["img"]), eeg.shape[:2], split, images)
    else:
        positions = _positions_in_order(path, eeg, images)
    return _as_trials(path, eeg, positions, names, channels)


def _read_bare_array(path: Path, images: list[str], channels: list[str]) -> Trials:
    """Read NeuroBridge's (concept, image, repetition, channel, time), whose channels are in our order."""
    try:
        eeg = np.load(path, mmap_mode="r")
    except (ValueError, EOFError) as error:
        raise SimonError(f"Cannot read {path} as a plain array: {error}") from None
    if eeg.ndim != 5 or eeg.shape[3:] != (len(ORDER), RATE) or eeg.dtype.kind != "f" or not eeg.size:
        raise SimonError(
            f"{path} is {eeg.dtype} of shape {eeg.shape}, but must be floats of shape "
            f"(concepts, images, repetitions, {len(ORDER)}, {RATE})."
        )
    eeg = eeg.reshape(-1, *eeg.shape[2:])
    return _as_trials(path, eeg, _positions_in_order(path, eeg, images), ORDER, channels)


def _positions_in_order(path: Path, eeg: np.ndarray, images: list[str]) -> np.ndarray:
    if len(eeg) != len(images):
        raise SimonError(f"{path} has responses to {len(eeg):,} images, but there are {len(images):,}.")
    return np.repeat(np.arange(len(eeg)), eeg.shape[1])


def _as_trials(
    path: Path, eeg: np.ndarray, positions: np.ndarray, names: list[str], channels: list[str]
) -> Trials:
    trials = eeg.reshape(-1, *eeg.shape[2:])
    if (rows := find_channels(channels, names, path)) != list(range(len(names))):
        trials = _pick_channels(trials, rows)
    if not all(np.isfinite(trial).all() for trial in trials):
        raise SimonError(f"{path} has NaN or infinite samples.")
    return Trials.single(trials, positions)


def _pick_channels(trials: np.ndarray, rows: list[int]) -> np.ndarray:
    """Move these channels to the front, in place where that is possible, since a copy takes gigabytes."""
    if not trials.flags.writeable:
        return trials[:, rows]
    for trial in trials:
        trial[: len(rows)] = trial[rows]
    return trials[:, : len(rows)]


def _positions_by_name(
    path: Path, paths: np.ndarray, shape: tuple[int, ...], split: Split, images: list[str]
) -> np.ndarray:
    if paths.shape != shape:
        raise SimonError(f"{path}: img has shape {paths.shape}, but eeg has {shape} images and repetitions.")
    named = [image_id(split, str(name)) for name in paths.ravel()]
    position = {image: number for number, image in enumerate(images)}
    if missing := sorted(set(named) - position.keys()):
        raise SimonError(f"{path} names images that are missing: {join_names(missing)}.")
    return np.array([position[name] for name in named])
