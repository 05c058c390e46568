"""Which of a file's channels measure the brain, on what scale, and over which region."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cached_property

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


class Sensors:
    """The EEG and MEG channels of one file, by their standard names."""

    def __init__(self, info: mne.Info, where: str, montage: str | None, ignored: Sequence[str]) -> None:
        self._info, self._where, self._montage = info, where, montage
        self.ignored: list[str] = []
        self.others: list[str] = []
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
        find_channels([], list(kinds), where)  # raises if two names differ only in their spelling
        self.recorded = {standard_name(name): name for name in kinds}
        self.names = list(self.recorded)
        self.kinds = {standard_name(name): kind for name, kind in kinds.items()}
        self.bad = [standard_name(name) for name in info["bads"] if name in kinds]

    def rows(self, channels: Sequence[str]) -> list[int]:
        """Return where these channels are in the file."""
        return [self._info["ch_names"].index(self.recorded[name]) for name in channels]

    def scales(self, channels: Sequence[str]) -> list[float]:
        return [_SCALES[self.kinds[name]] for name in channels]

    @cached_property
    def placement(self) -> tuple[dict[str, str], str]:
        """Each channel's region, and in words what the regions go by."""
        electrodes = [name for name in self.names if self.kinds[name] == "eeg"]
        magnetic = {name: self.recorded[name] for name in self.names if self.kinds[name] != "eeg"}
        regions = regions_by_position(file_positions(self._info, magnetic))
        if not electrodes:
            return regions, "the file's positions"
        of_electrodes, rule = self._place_electrodes(electrodes)
        return regions | of_electrodes, rule

    def _place_electrodes(self, names: list[str]) -> tuple[dict[str, str], str]:
        if self._montage:
            positions = montage_positions(self._montage)
            if 2 * len(positions.keys() & names) < len(names):
                raise SimonError(
                    f"dataset.montage: {self._montage} has the electrodes {join_names(positions)}, "
                    f"but {self._where} has {join_names(names)}."
                )
        if are_ten_ten(names):
            between_rows = regions_by_position(montage_positions("colin27_1005"))
            regions = between_rows | regions_by_name(names)
            return {name: regions[name] for name in names if name in regions}, "their 10-10 names"
        if self._montage:
            regions = regions_by_position(montage_positions(self._montage))
            return {name: regions[name] for name in names if name in regions}, f"the montage {self._montage}"
        regions = regions_by_position(
            file_positions(self._info, {name: self.recorded[name] for name in names})
        )
        return regions, "the file's positions" if regions else "nothing, since their places are not known"
