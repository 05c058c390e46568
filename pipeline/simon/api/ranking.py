"""What `simon retrieve` does."""

import math
import warnings
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import pandas as pd

from simon.api.decoder import Decoder
from simon.core.errors import SimonError, join_names
from simon.datasets.companions import may_hold_epochs
from simon.datasets.lab.paths import PathFinder, folded
from simon.datasets.spreadsheet import Sheet, read_numbers, read_sheet

_HEADER = b"query,rank,image,score"


class Trials(NamedTuple):
    onsets: list[float] | None = None  # which a file of epochs has none of
    queries: list[str] | None = None


def check_output(path: Path) -> None:
    """Raise unless the file is new, is empty, or is a ranking that this command wrote before."""
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if file.read(len(_HEADER)) != _HEADER:
                raise SimonError(f"{path} exists, and is not an earlier ranking. Choose another --output.")


def retrieve(
    model: Path,
    eeg: Path,
    images: Path,
    events: Path | None,
    session: str | None,
    calibration: Path | None,
    top: int,
    trust: Collection[str] = (),
) -> pd.DataFrame:
    trials = _read_trials(events, eeg, eeg) if events else Trials()
    if trials is None:
        raise SimonError(f"{events} has no row whose recording is {eeg}.")
    decoder = Decoder.load(model, trust)
    if session:
        decoder = decoder.with_session(session)
    if calibration:
        of_calibration = _read_trials(events, calibration, eeg) if events else None
        decoder = decoder.calibrate(calibration, of_calibration.onsets if of_calibration else None)
    with warnings.catch_warnings(record=True) as caught:
        table = decoder.retrieve(eeg, images, trials.onsets, trials.queries, top)
    for warning in caught:
        print(warning.message)
    return table.assign(simulated=True) if decoder.simulated else table


def _read_trials(table: Path, recording: Path, default: Path) -> Trials | None:
    """Return a recording's rows, or None if it has none. Rows that name no recording are of `default`."""
    if not recording.exists():
        raise SimonError(f"There is no file {recording}.")
    sheet = read_sheet(table, str(table), [] if may_hold_epochs(default.name) else ["onset"])
    if "recording" in sheet.columns:
        sheet = sheet.only(_are_of(sheet, table.parent, recording))
    elif not recording.samefile(default):
        return None
    for column in ("subject", "session"):
        if len(names := {folded(name) for name in sheet.column(column)}) > 1:
            raise SimonError(
                f"{table} has rows of the {column}s {join_names(sorted(names))} for {recording}. "
                "Say which file each row is of, in a column recording."
            )
    if not sheet.rows:
        return None
    queries = sheet.columns.get("query")
    if empty := [row for row, query in zip(sheet.rows, queries or [], strict=False) if not query]:
        raise SimonError(f"{table}, row {join_names(empty)}: the query is empty.")
    if may_hold_epochs(recording.name) and not any(sheet.column("onset")):
        return Trials(None, queries)
    onsets = read_numbers(sheet, "onset")
    if faulty := [row for row, onset in zip(sheet.rows, onsets, strict=True) if not 0 <= onset < math.inf]:
        raise SimonError(f"{table}, row {join_names(faulty)}: the onset is not a number of seconds, from 0.")
    return Trials(onsets, queries)


def _are_of(sheet: Sheet, folder: Path, recording: Path) -> list[bool]:
    """Return which rows name this very file or, if the table was moved, the one file of its name."""
    typed, paths = set(sheet.columns["recording"]), PathFinder(folder)
    meant = {name for name in typed if (found := paths.find(name)) and recording.samefile(folder / found)}
    if not meant:
        meant = {
            name
            for name in typed
            if folded(PurePosixPath(name.replace("\\", "/")).name) == folded(recording.name)
        }
        if len(meant) > 1:
            raise SimonError(f"In {sheet.name}, {recording} could be {join_names(sorted(meant))}.")
    return [name in meant for name in sheet.columns["recording"]]
