"""Which of a file's channels measure the brain, on what scale, and over which region."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

import mne

from simon.core.errors import SimonError, join_names
from simon.eeg.channels import are_ten_ten, find_channels, regions_by_name, standard_name
from simon.eeg.positions import file_positions, montage_positions, regions_by_position

# These bring tesla, and tesla per metre, to the size of EEG in volts, so that no type is lost in rounding.
_SCALES = {"eeg": 1.0, "mag": 2e7, "grad": 5e5}
# Many formats call every channel EEG, and a trigger channel would give the answer away.
_OTHER_SIGNALS = (
    r"[HVLR]{0,2}EOG|[HV]EO|[LR]OC$|IO\d?$|EO\d",  # eyes
    r"E[CK]G|EMG|GSR|EDA\b|RESP|TEMP|PLET|PPG|PULSE|S[AP]O2|ETCO2",  # the body
    r"STI|STATUS|TRI?G|TTL|DIN\d|DC\d|EVENT|MARKER|PHOTO|DIODE|AUDIO",  # the experiment
    r"EXG\d|ERG[\dO]|BIP ?\d|POL |.*AUX|MISC",  # an amplifier's spare inputs
    r"COUNTER|TIME|BATTERY|ACC|GYRO|[XYZ]_DIR",  # a headset's own state
)
_NOT_EEG = re.compile("|".join(_OTHER_SIGNALS))


def is_matched(name: str, pattern: str) -> bool:
    """Return whether an entry of `ignore_channels` means this channel. `*` stands for any text."""
    if standard_name(name) == standard_name(pattern):
        return True
    return fnmatchcase(name.strip().upper(), pattern.strip().upper())


class Placement(NamedTuple):
    regions: dict[str, str]  # of each channel whose place is known
    basis: str  # what the regions go by, in words


class Sensors:
    """The EEG and MEG channels of one file, by their standard names."""

    def __init__(self, info: mne.Info, where: str, montage: str | None, ignored: Sequence[str]) -> None:
        self._info = info
        self._where = where
        self._montage = montage
        self.ignored: list[str] = []  # as the file names them
        self.others: list[str] = []  # those that are neither EEG nor MEG, as the file names them
        kinds = {}
        for name, kind in zip(info["ch_names"], info.get_channel_types(), strict=True):
            if any(is_matched(name, pattern) for pattern in ignored):
                self.ignored.append(name)
            elif kind not in _SCALES or _NOT_EEG.match(standard_name(name)):
                self.others.append(name)
            else:
                kinds[name] = kind
        if not kinds:
            raise SimonError(f"{where} has no EEG or MEG channels among {join_names(info['ch_names'])}.")
        find_channels([], list(kinds), where)  # It raises if two names differ only in their spelling.
        self._names_in_file = {standard_name(name): name for name in kinds}
        self.names = list(self._names_in_file)
        self.kinds = {standard_name(name): kind for name, kind in kinds.items()}
        self.bad = [standard_name(name) for name in info["bads"] if name in kinds]

    def rows(self, channels: Sequence[str]) -> list[int]:
        """Return where these channels are in the file."""
        return [self._info["ch_names"].index(self._names_in_file[name]) for name in channels]

    def scales(self, channels: Sequence[str]) -> list[float]:
        """Return the factor that brings each of these channels to the size of EEG in volts."""
        return [_SCALES[self.kinds[name]] for name in channels]

    @cached_property
    def placement(self) -> Placement:
        """The region of each channel. MEG sensors always go by the file's positions."""
        electrodes = [name for name in self.names if self.kinds[name] == "eeg"]
        magnetic = [name for name in self.names if self.kinds[name] != "eeg"]
        magnetic_regions = self._regions_by_file(magnetic)
        if not electrodes:
            return Placement(magnetic_regions, "the file's positions")
        electrode_regions, basis = self._place_electrodes(electrodes)
        return Placement(magnetic_regions | electrode_regions, basis)

    def _place_electrodes(self, names: list[str]) -> Placement:
        """Go by 10-10 names, or else by `dataset.montage`, or else by the file's positions."""
        if self._montage:
            self._check_montage(self._montage, names)
        if are_ten_ten(names):
            # An electrode between two rows of the 10-10 layout goes by its usual position.
            known = regions_by_position(montage_positions("colin27_1005")) | regions_by_name(names)
            basis = "their 10-10 names"
        elif self._montage:
            known = regions_by_position(montage_positions(self._montage))
            basis = f"the montage {self._montage}"
        else:
            known = self._regions_by_file(names)
            basis = "the file's positions" if known else "nothing, since their places are not known"
        return Placement({name: known[name] for name in names if name in known}, basis)

    def _check_montage(self, montage: str, names: list[str]) -> None:
        """Raise if the montage lacks most of these electrodes."""
        positions = montage_positions(montage)
        if len(positions.keys() & names) < len(names) / 2:
            raise SimonError(
                f"dataset.montage: {montage} has the electrodes {join_names(positions)}, "
                f"but {self._where} has {join_names(names)}."
            )

    def _regions_by_file(self, names: list[str]) -> dict[str, str]:
        names_in_file = {name: self._names_in_file[name] for name in names}
        return regions_by_position(file_positions(self._info, names_in_file))
