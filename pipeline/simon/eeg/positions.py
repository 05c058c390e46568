"""Finds the region of the scalp that a sensor is over, from its position."""

import warnings
from collections.abc import Mapping
from functools import cache

import mne
import numpy as np
from numpy.typing import NDArray

from simon.core.errors import SimonError, suggestion
from simon.eeg.channels import regions_by_name, standard_name

# Each is (3,), in metres, with x to the right, y to the nose and z up.
Positions = Mapping[str, NDArray[np.float64]]
_FEWEST_FOR_A_SPHERE = 16
_A_WHOLE_CAP = 32
_USUAL_CENTRE = np.array([0, 0, 0.04])  # of a head, above the line between its ears
_FURTHEST = 1000  # beyond this, a file's numbers are no positions in any unit


def file_positions(info: mne.Info, recorded: Mapping[str, str]) -> Positions:
    """Return the positions that a file gives. `recorded` has the file's own name for each channel."""
    positions = {}
    for name, in_file in recorded.items():
        row = info["ch_names"].index(in_file)
        position = info["chs"][row]["loc"][:3]
        if not 0 < np.abs(position).max() < _FURTHEST:
            continue
        if mne.channel_type(info, row) != "eeg" and info["dev_head_t"] is not None:
            position = mne.transforms.apply_trans(info["dev_head_t"], position)
        positions[name] = position
    return positions if _could_be_a_head(np.array(list(positions.values()))) else {}


def _could_be_a_head(points: NDArray[np.float64]) -> bool:
    """Return whether (sensor, 3) points spread as they do on a head.

    Some files give every channel one placeholder, and Neuroscan's give places on a screen.
    """
    if len(np.unique(points, axis=0)) < 2:
        return False
    width, length, _ = np.ptp(points, axis=0)
    if len(points) < _A_WHOLE_CAP:  # A few sensors can lie in any shape.
        return True
    return bool(length / 2 < width < 2 * length)


@cache
def montage_positions(name: str) -> Positions:
    """Return the positions in one of MNE's built-in montages, by each electrode's standard name."""
    known = mne.channels.get_builtin_montages()
    spellings = {choice.casefold(): choice for choice in known}
    # MNE still makes the montages that it has renamed, such as standard_1020, but no longer lists them.
    try:
        with mne.use_log_level("error"), warnings.catch_warnings(action="ignore", category=FutureWarning):
            montage = mne.channels.make_standard_montage(spellings.get(name.casefold(), name))
    except ValueError:
        raise SimonError(f"dataset.montage: MNE has no montage {name!r}. {suggestion(name, known)}") from None
    placed = mne.channels.transform_to_head(montage).get_positions()["ch_pos"]
    return {standard_name(electrode): position for electrode, position in placed.items()}


def regions_by_position(positions: Positions) -> dict[str, str]:
    """Give each sensor the region of the 10-10 electrode that lies most nearly in its direction."""
    if not positions:
        return {}
    layout = montage_positions("easycap-M1")
    regions = regions_by_name(list(layout))
    references = _directions({name: layout[name] for name in regions})
    nearest = (_directions(positions) @ references.T).argmax(axis=1)
    reference_regions = list(regions.values())
    return {name: reference_regions[row] for name, row in zip(positions, nearest, strict=True)}


def _directions(positions: Positions) -> NDArray[np.float64]:
    """Return unit vectors from the centre of the sphere that best fits the positions."""
    points = np.array(list(positions.values()))
    centre = _USUAL_CENTRE
    if len(points) >= _FEWEST_FOR_A_SPHERE:
        # |p - c|^2 = r^2 is linear in c and in r^2 - |c|^2.
        terms = np.column_stack([2 * points, np.ones(len(points))])
        solution, *_ = np.linalg.lstsq(terms, np.square(points).sum(axis=1))
        centre = solution[:3]
    offsets = points - centre
    return np.asarray(offsets / np.linalg.norm(offsets, axis=1, keepdims=True))
