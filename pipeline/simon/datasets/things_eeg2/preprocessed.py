"""THINGS-EEG2 as other projects have already cut and whitened it."""

from pathlib import Path
from typing import Any

import numpy as np

from simon.core.errors import SimonError, join_names
from simon.datasets.common.layout import Split
from simon.datasets.subject import Notes, Subject, Trials
from simon.datasets.things_eeg2.layout import PREPROCESSED_FILES, concepts_of, image_id, split_files
from simon.datasets.things_eeg2.pickles import load_dictionary
from simon.eeg.channels import ORDER, find_channels
from simon.eeg.rate import RATE

_BARE_ARRAYS = ("train.npy", "test.npy")
_N_TIMES = RATE  # The files hold one second of each trial.


class PreprocessedSubject(Subject):
    is_whitened = True

    def __init__(self, folder: Path, images: dict[Split, list[str]]) -> None:
        self._files = split_files(folder, PREPROCESSED_FILES)
        self.name = folder.name
        self.sessions = ["all"]
        self.channels = ORDER
        self.images = images
        self.concepts = concepts_of(images)

    def read_all(self, session: str, split: Split, channels: list[str]) -> tuple[Trials, Notes]:
        return read_trials(self._files[split], split, self.images[split], channels), {}

    def place(self, session: str, split: Split) -> str:
        return str(self._files[split])


def read_trials(path: Path, split: Split, images: list[str], channels: list[str]) -> Trials:
    """Return the single trials in a file of any of the three formats."""
    if path.suffix == ".pt":
        return _read_torch_file(path, split, images, channels)
    if path.name in _BARE_ARRAYS:
        return _read_bare_array(path, images, channels)
    return _read_pickled_dictionary(path, images, channels)


def _read_torch_file(path: Path, split: Split, images: list[str], channels: list[str]) -> Trials:
    """Read a file that names the image of each of its trials."""
    content = load_dictionary(path, "eeg", "img", "ch_names", "times")
    eeg, recorded = _checked_eeg(path, content, "eeg")
    positions = _positions_by_name(path, np.asarray(content["img"]), eeg.shape[:2], split, images)
    return _as_trials(path, eeg, positions, recorded, channels)


def _read_pickled_dictionary(path: Path, images: list[str], channels: list[str]) -> Trials:
    """Read a file as NICE and ATM write it, in which row n is image n."""
    content = load_dictionary(path, "preprocessed_eeg_data", "ch_names", "times")
    eeg, recorded = _checked_eeg(path, content, "preprocessed_eeg_data")
    return _as_trials(path, eeg, _positions_in_order(path, eeg, images), recorded, channels)


def _read_bare_array(path: Path, images: list[str], channels: list[str]) -> Trials:
    """Read NeuroBridge's (concept, image, repetition, channel, time), whose channels are in our order."""
    try:
        eeg = np.load(path, mmap_mode="r")
    except (ValueError, EOFError) as error:
        raise SimonError(f"Cannot read {path} as a plain array: {error}") from None
    if eeg.ndim != 5 or eeg.shape[3:] != (len(ORDER), _N_TIMES) or eeg.dtype.kind != "f" or not eeg.size:
        raise SimonError(
            f"{path} is {eeg.dtype} of shape {eeg.shape}, but must be floats of shape "
            f"(concepts, images, repetitions, {len(ORDER)}, {_N_TIMES})."
        )
    eeg = eeg.reshape(-1, *eeg.shape[2:])
    return _as_trials(path, eeg, _positions_in_order(path, eeg, images), ORDER, channels)


def _checked_eeg(path: Path, content: dict[str, Any], key: str) -> tuple[np.ndarray, list[str]]:
    """Return a dictionary's (image, repetition, channel, time), and the names of its channels."""
    eeg = np.asarray(content[key])
    recorded = [str(name) for name in np.ravel(content["ch_names"])]
    # `times` starts at -0.2 s although the data start at 0, so only its spacing can be believed.
    times = np.ravel(content["times"])
    rate = round(1 / np.diff(times).mean()) if len(times) > 1 else 0
    if rate != RATE:
        raise SimonError(
            f"{path} has {len(recorded)} channels at {rate} Hz, not {RATE} Hz. OSF's preprocessed release "
            "(17 channels at 100 Hz) is whitened with the test data, and is not this benchmark's input."
        )
    if eeg.shape[2:] != (len(recorded), _N_TIMES) or eeg.dtype.kind != "f" or not eeg.size:
        raise SimonError(
            f"{path}: {key} is {eeg.dtype} of shape {eeg.shape}, "
            f"but must be floats of shape (images, repetitions, {len(recorded)}, {_N_TIMES})."
        )
    return eeg, recorded


def _positions_in_order(path: Path, eeg: np.ndarray, images: list[str]) -> np.ndarray:
    """Return the position of each trial's image, for (image, repetition, ...) in the images' order."""
    n_images, n_repetitions = eeg.shape[:2]
    if n_images != len(images):
        raise SimonError(f"{path} has responses to {n_images:,} images, but there are {len(images):,}.")
    return np.repeat(np.arange(n_images), n_repetitions)


def _positions_by_name(
    path: Path, image_paths: np.ndarray, shape: tuple[int, ...], split: Split, images: list[str]
) -> np.ndarray:
    """Return the position of each trial's image, given its path in (image, repetition)."""
    if image_paths.shape != shape:
        raise SimonError(
            f"{path}: img has shape {image_paths.shape}, but eeg has {shape} images and repetitions."
        )
    shown = [image_id(split, str(image_path)) for image_path in image_paths.ravel()]
    positions = {image: position for position, image in enumerate(images)}
    if missing := sorted(set(shown) - positions.keys()):
        raise SimonError(f"{path} names images that are missing: {join_names(missing)}.")
    return np.array([positions[image] for image in shown])


def _as_trials(
    path: Path, eeg: np.ndarray, positions: np.ndarray, recorded: list[str], channels: list[str]
) -> Trials:
    """Return (image, repetition, recorded channel, time) as single trials of the wanted channels."""
    trials = eeg.reshape(-1, *eeg.shape[2:])
    rows = find_channels(channels, recorded, path)
    if rows != list(range(len(recorded))):
        trials = _pick_channels(trials, rows)
    if not all(np.isfinite(trial).all() for trial in trials):
        raise SimonError(f"{path} has NaN or infinite samples.")
    return Trials.single(trials, positions)


def _pick_channels(trials: np.ndarray, rows: list[int]) -> np.ndarray:
    """Return these channels. They are moved in place where that is possible, since a copy takes gigabytes."""
    if not trials.flags.writeable:
        return trials[:, rows]
    for trial in trials:
        trial[: len(rows)] = trial[rows]
    return trials[:, : len(rows)]
