"""Ranks a folder of images for a file of EEG and a table of its events, as `simon retrieve` does."""

import math
import warnings
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import pandas as pd

from simon.api.decoder import Decoder
from simon.core.errors import SimonError, join_names
from simon.datasets.common.companions import may_hold_epochs
from simon.datasets.common.spreadsheet import Sheet, read_numbers, read_sheet
from simon.datasets.lab.paths import PathFinder, folded

_HEADER = b"query,rank,image,score"


class RecordingEvents(NamedTuple):
    """What the table of events says about each trial of one recording."""

    onsets: list[float] | None = None  # A file of epochs has none.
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
    """Return the table of each query's best images, and print any warning about the trials."""
    eeg_events = _read_events(events, eeg, default_recording=eeg) if events else RecordingEvents()
    if eeg_events is None:
        raise SimonError(f"{events} has no row whose recording is {eeg}.")
    decoder = Decoder.load(model, trust)
    if session:
        decoder = decoder.with_session(session)
    if calibration:
        calibration_events = _read_events(events, calibration, default_recording=eeg) if events else None
        decoder = decoder.calibrate(calibration, calibration_events.onsets if calibration_events else None)
    with warnings.catch_warnings(record=True) as caught:
        table = decoder.retrieve(eeg, images, eeg_events.onsets, eeg_events.queries, top)
    for warning in caught:
        print(warning.message)
    return table.assign(simulated=True) if decoder.simulated else table


def _read_events(table: Path, recording: Path, default_recording: Path) -> RecordingEvents | None:
    """Return a recording's events, or None if the table has none of it.

    If the table has no column `recording`, all its rows are of `default_recording`.
    """
    if not recording.exists():
        raise SimonError(f"There is no file {recording}.")
    required_columns = [] if may_hold_epochs(default_recording.name) else ["onset"]
    sheet = read_sheet(table, str(table), required_columns)
    if "recording" in sheet.columns:
        sheet = sheet.only(_rows_of_recording(sheet, table.parent, recording))
    elif not recording.samefile(default_recording):
        return None
    _require_one_session(sheet, recording)
    if not sheet.rows:
        return None
    queries = _read_queries(sheet)
    if may_hold_epochs(recording.name) and not any(sheet.column("onset")):
        return RecordingEvents(None, queries)
    return RecordingEvents(_read_onsets(sheet), queries)


def _rows_of_recording(sheet: Sheet, folder: Path, recording: Path) -> list[bool]:
    """Return which rows name this very file or, if the table was moved, the one file of its name."""
    typed_paths = set(sheet.columns["recording"])
    finder = PathFinder(folder)
    matches = set()
    for typed in typed_paths:
        path = finder.find(typed)
        if path and recording.samefile(folder / path):
            matches.add(typed)
    if not matches:
        matches = {typed for typed in typed_paths if folded(_file_name(typed)) == folded(recording.name)}
        if len(matches) > 1:
            raise SimonError(f"In {sheet.name}, {recording} could be {join_names(sorted(matches))}.")
    return [typed in matches for typed in sheet.columns["recording"]]


def _file_name(typed_path: str) -> str:
    return PurePosixPath(typed_path.replace("\\", "/")).name


def _require_one_session(sheet: Sheet, recording: Path) -> None:
    for column in ("subject", "session"):
        names = {folded(name) for name in sheet.column(column)}
        if len(names) > 1:
            raise SimonError(
                f"{sheet.name} has rows of the {column}s {join_names(sorted(names))} for {recording}. "
                "Say which file each row is of, in a column recording."
            )


def _read_queries(sheet: Sheet) -> list[str] | None:
    if "query" not in sheet.columns:
        return None
    queries = sheet.columns["query"]
    empty = [row for row, query in zip(sheet.rows, queries, strict=True) if not query]
    if empty:
        raise SimonError(f"{sheet.name}, row {join_names(empty)}: the query is empty.")
    return queries


def _read_onsets(sheet: Sheet) -> list[float]:
    onsets = read_numbers(sheet, "onset")
    faulty = [row for row, onset in zip(sheet.rows, onsets, strict=True) if not 0 <= onset < math.inf]
    if faulty:
        raise SimonError(
            f"{sheet.name}, row {join_names(faulty)}: the onset is not a number of seconds, from 0."
        )
    return onsets
