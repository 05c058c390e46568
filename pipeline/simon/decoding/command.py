"""What `simon retrieve` does."""

import math
from pathlib import Path

import pandas as pd

from simon.datasets.spreadsheet import read_numbers, read_sheet
from simon.decoding.decoder import Decoder
from simon.errors import SimonError, listing


def read_queries(path: Path) -> tuple[list[float], list[str] | None]:
    """A table's onsets and, if it has the column `query`, their labels."""
    sheet = read_sheet(path, str(path), ["onset"])
    onsets, queries = read_numbers(sheet, "onset"), sheet.columns.get("query")
    if faulty := [row for row, onset in zip(sheet.rows, onsets, strict=True) if not 0 <= onset < math.inf]:
        raise SimonError(f"{path}, row {listing(faulty)}: the onset is not a number of seconds, from 0.")
    if empty := [row for row, query in zip(sheet.rows, queries or [], strict=False) if not query]:
        raise SimonError(f"{path}, row {listing(empty)}: the query is empty.")
    return onsets, queries


def retrieve(
    model: Path,
    eeg: Path,
    images: Path,
    events: Path | None,
    session: str | None,
    calibration: Path | None,
    top: int,
) -> pd.DataFrame:
    onsets, queries = read_queries(events) if events else (None, None)
    decoder = Decoder.load(model)
    decoder = decoder.with_session(session) if session else decoder
    decoder = decoder.calibrate(calibration) if calibration else decoder
    table = decoder.retrieve(eeg, images, onsets, queries, top)
    return table.assign(simulated=True) if decoder.simulated else table
