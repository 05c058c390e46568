"""THINGS-EEG2's electrodes, and the groups that the paper compares."""

from collections.abc import Sequence

from simon.errors import SimonError, listing

# Front to back and left to right. The amplifier's order is another.
ORDER = """
Fp1 Fp2 AF7 AF3 AFz AF4 AF8 F7 F5 F3 F1 F2 F4 F6 F8 FT9 FT7 FC5 FC3 FC1 FCz FC2 FC4 FC6 FT8 FT10
T7 C5 C3 C1 Cz C2 C4 C6 T8 TP9 TP7 CP5 CP3 CP1 CPz CP2 CP4 CP6 TP8 TP10 P7 P5 P3 P1 Pz P2 P4 P6 P8
PO7 PO3 POz PO4 PO8 O1 Oz O2
""".split()

_REGION_ROWS = {"O": "PO O", "P": "P", "T": "FT T TP", "C": "C CP", "F": "Fp AF F FC"}


def _union(regions: str) -> list[str]:
    rows = {row for region in regions for row in _REGION_ROWS[region].split()}
    return [name for name in ORDER if name.rstrip("z0123456789") in rows]


GROUPS = {name: _union(name) for name in ("O", "P", "T", "C", "F", "OP", "OPT", "OPCT")} | {"ALL": ORDER}


def find_channels(wanted: Sequence[str], recorded: Sequence[str], where: object) -> list[int]:
    """The position of each wanted channel among the recorded ones, in any letter case."""
    positions = {name.casefold(): position for position, name in enumerate(recorded)}
    if len(positions) < len(recorded):
        raise SimonError(f"{where} gives two channels the same name.")
    if missing := [name for name in wanted if name.casefold() not in positions]:
        raise SimonError(f"{where} lacks the channels {listing(missing)}.")
    return [positions[name.casefold()] for name in wanted]
