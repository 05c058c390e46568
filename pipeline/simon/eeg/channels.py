"""Electrode names, and the groups that the paper compares."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from simon.core.errors import SimonError, join_names

# THINGS-EEG2's channels, front to back and left to right. Its amplifier has another order.
ORDER = """
Fp1 Fp2 AF7 AF3 AFz AF4 AF8 F7 F5 F3 F1 F2 F4 F6 F8 FT9 FT7 FC5 FC3 FC1 FCz FC2 FC4 FC6 FT8 FT10
T7 C5 C3 C1 Cz C2 C4 C6 T8 TP9 TP7 CP5 CP3 CP1 CPz CP2 CP4 CP6 TP8 TP10 P7 P5 P3 P1 Pz P2 P4 P6 P8
PO7 PO3 POz PO4 PO8 O1 Oz O2
""".split()

# The rows of the 10-10 layout that lie over each region of the scalp.
_REGION_ROWS = {
    "O": ("PO", "O", "I"),
    "P": ("P",),
    "T": ("FT", "T", "TP"),
    "C": ("C", "CP"),
    "F": ("Fp", "AF", "F", "FC"),
}
# These two are by a row's name in capitals.
_ROW_SPELLINGS = {row.upper(): row for rows in _REGION_ROWS.values() for row in rows}
_REGION_OF_ROW = {row.upper(): region for region, rows in _REGION_ROWS.items() for row in rows}
_OLD_NAMES = {"T3": "T7", "T4": "T8", "T5": "P7", "T6": "P8"}
_TEN_TEN = re.compile(rf"(?P<row>{'|'.join(_ROW_SPELLINGS)})(?P<column>Z|[1-9]|10)")
# The rows between those, which the 10-05 layout adds.
_HALF_ROWS = "NFP AFP AFF FFC FFT FCC FTT CCP TTP CPP TPP PPO POO OI N".split()
_TEN_FIVE = re.compile(rf"({'|'.join([*_ROW_SPELLINGS, *_HALF_ROWS])})(Z|[1-9]|10)H?")
# What amplifiers put before or after an electrode's name.
_DECORATION = re.compile(r"^EEG[ _-](?=[A-Z])|-(REF|LE|AVG)$|\.+$")

DEFAULT_GROUP = "OP"
# Each channel's region, which is one letter of a group's name. A channel of no known place has none.
Regions = Mapping[str, str]


@lru_cache(maxsize=4096)
def standard_name(name: str) -> str:
    """Return one spelling of an electrode's name, such as `Oz` for both `EEG OZ-Ref` and `Oz..`."""
    bare = _DECORATION.sub("", name.strip().upper())
    bare = _OLD_NAMES.get(bare, bare)
    if match := _TEN_TEN.fullmatch(bare):
        return _ROW_SPELLINGS[match["row"]] + match["column"].lower()
    return bare


def in_order(names: Iterable[str]) -> list[str]:
    """Return the names in THINGS-EEG2's order, and after those any others in the alphabet's."""
    return sorted(names, key=lambda name: (ORDER.index(name) if name in ORDER else len(ORDER), name))


def are_ten_ten(names: Sequence[str]) -> bool:
    """Return whether a cap's names say where its electrodes are.

    Most of them must be of the 10-10 or 10-05 layout. BioSemi's C1 is only the first of its bank C.
    """
    standard = [name for name in names if _TEN_FIVE.fullmatch(name.upper())]
    return len(standard) >= len(names) / 2


def regions_by_name(names: Sequence[str]) -> dict[str, str]:
    """Return the region of each 10-10 electrode, or nothing if the cap has other names."""
    if not are_ten_ten(names):
        return {}
    matches = {name: _TEN_TEN.fullmatch(name.upper()) for name in names}
    return {name: _REGION_OF_ROW[match["row"]] for name, match in matches.items() if match}


def in_group(group: str, names: Sequence[str], regions: Regions) -> list[str]:
    """Return the channels of a group, whose name is ALL or has one letter for each of its regions."""
    if group == "ALL":
        return list(names)
    return [name for name in names if name in regions and regions[name] in group]


GROUPS = {
    group: in_group(group, ORDER, regions_by_name(ORDER))
    for group in ("O", "P", "T", "C", "F", "OP", "OPT", "OPCT", "ALL")
}


class Selection(NamedTuple):
    channels: list[str]
    note: str | None = None  # why they are not the ones that were asked for


def select_channels(
    wanted: str | list[str], recorded: Sequence[str], regions: Regions, where: object
) -> Selection:
    """Select a group's channels among the recorded ones, or else a list, of which all must be there."""
    if not isinstance(wanted, str):
        return Selection([recorded[position] for position in find_channels(wanted, recorded, where)])
    if channels := in_group(wanted, recorded, regions):
        return Selection(channels)
    lack = f"{where} has no channel of the group {wanted}"
    advice = ""
    if not regions:
        advice = " Its channels have neither 10-10 names nor positions, so set `dataset.montage` for groups."
    if wanted == DEFAULT_GROUP and recorded:
        return Selection(list(recorded), f"{lack}, so all {len(recorded)} of its channels are used.{advice}")
    raise SimonError(
        f"{lack} among {join_names(recorded) or 'none'}. Set `channels` to ALL, or to a list.{advice}"
    )


def find_channels(wanted: Sequence[str], recorded: Sequence[str], where: object) -> list[int]:
    """Return the position of each wanted channel among the recorded ones, in any spelling."""
    positions = {standard_name(name): position for position, name in enumerate(recorded)}
    if len(positions) < len(recorded):
        raise SimonError(f"{where} gives two channels the same name.")
    if missing := [name for name in wanted if standard_name(name) not in positions]:
        raise SimonError(f"{where} lacks the channels {join_names(missing)}.")
    return [positions[standard_name(name)] for name in wanted]
