"""Reads a table as people and spreadsheets save it."""

import csv
import io
import math
import re
from collections.abc import Iterator, Sequence
from itertools import compress, islice
from pathlib import Path
from typing import NamedTuple

from simon.core.errors import SimonError, join_names

_MOST_BYTES = 500 * 10**6
_MOST_TITLE_LINES = 50
_GROUPED = re.compile(r"[1-9]\d{0,2}(,\d{3})+")


class Sheet(NamedTuple):
    name: str  # for messages
    delimiter: str
    rows: list[int]  # as a spreadsheet numbers them
    columns: dict[str, list[str]]

    def column(self, name: str) -> list[str]:
        """Return a column's cells, which are empty if the table lacks it or they say n/a."""
        cells = self.columns.get(name, [""] * len(self.rows))
        return ["" if cell.casefold() == "n/a" else cell for cell in cells]

    def only(self, is_kept: Sequence[object]) -> "Sheet":
        columns = {name: list(compress(cells, is_kept)) for name, cells in self.columns.items()}
        return self._replace(rows=list(compress(self.rows, is_kept)), columns=columns)


def heading(cell: str) -> str:
    """Return a column's name without its letter case, and without a unit of seconds."""
    return re.sub(r"[ _]*[(\[]?\b(s|secs?|seconds)[)\]]?$|_(s|secs?|seconds)$", "", cell.strip().casefold())


def _records(text: str, delimiter: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=delimiter != "\t")


def read_sheet(path: Path, name: str, required: Sequence[str]) -> Sheet:
    """The header is the first line with the required columns, and its separator is the table's."""
    if path.stat().st_size > _MOST_BYTES:
        raise SimonError(f"{name} is larger than {_MOST_BYTES // 10**6} MB.")
    try:
        text = path.read_text("utf-8-sig")
        start, delimiter, header = _find_header(text, name, required)
        records = [[cell.strip() for cell in cells] for cells in _records(text, delimiter)]
    except UnicodeDecodeError:
        raise SimonError(f'{name} is not UTF-8 text. Save it again as "CSV UTF-8".') from None
    except csv.Error as error:
        raise SimonError(
            f"{name} is not a table: {error}. Look for a quotation mark that is not closed."
        ) from None
    if repeated := {column for column in header if column and header.count(column) > 1}:
        raise SimonError(f"{name} has two columns called {min(repeated)}.")
    kept = {row: cells for row, cells in enumerate(records, 1) if row > start + 1 and any(cells)}
    kept = {row: cells for row, cells in kept.items() if cells != records[start]}
    for row, cells in kept.items():
        if any("\n" in cell and cell.count(delimiter) >= min(len(header) - 1, 5) for cell in cells):
            raise SimonError(
                f"{name}, row {row}: a quotation mark is not closed, and takes in the rows after it."
            )
    width = max(number for number, column in enumerate(header, 1) if column)
    if overfull := [row for row, cells in kept.items() if any(cells[len(header) :])]:
        raise SimonError(
            f"{name}, row {join_names(overfull)}: there are more cells than the header has. "
            f"A cell that holds {delimiter!r} needs quotation marks."
        )
    padded = [cells + [""] * (width - len(cells)) for cells in kept.values()]
    columns = {column: [cells[n] for cells in padded] for n, column in enumerate(header) if column}
    return Sheet(name, delimiter, list(kept), columns)


def _find_header(text: str, name: str, required: Sequence[str]) -> tuple[int, str, list[str]]:
    lines = [
        (number, delimiter, [heading(cell) for cell in cells])
        for delimiter in ",;\t|"
        for number, cells in enumerate(islice(_records(text[:100_000], delimiter), _MOST_TITLE_LINES))
    ]
    if not lines:
        raise SimonError(f"{name} is empty.")
    best = max(lines, key=lambda line: (len(set(required) & set(line[2])), -line[0], len(line[2])))
    if missing := [column for column in required if column not in best[2]]:
        units = " Onsets must be in seconds." * any(
            cell.startswith("onset") for cell in best[2] if "onset" in missing
        )
        raise SimonError(
            f"{name} has no column {join_names(missing, most=9)}. Row {best[0] + 1} has "
            f"{join_names([cell[:40] for cell in best[2] if cell], most=9) or 'nothing'}.{units}"
        )
    return best


def read_numbers(sheet: Sheet, column: str) -> list[float]:
    """NaN where a cell is not a number. The decimal mark is the whole column's, and is never guessed."""
    cells = [re.sub(r"[\s'\u2019]", "", cell).replace("\u2212", "-") for cell in sheet.columns[column]]
    last_marks = [max(cell.rfind("."), cell.rfind(",")) for cell in cells]
    marks = {cell[at]: n for n, (cell, at) in enumerate(zip(cells, last_marks, strict=True)) if at >= 0}
    could_be_thousands = sheet.delimiter == "," and all(_GROUPED.fullmatch(c) for c in cells if "," in c)
    if "," in marks and ("." in marks or (could_be_thousands and min(last_marks) < 0)):
        raise SimonError(
            f"{sheet.name}, row {sheet.rows[marks[',']]}: the comma in {cells[marks[',']]} could mark "
            f"decimals or thousands. Write {column} with one decimal mark, and no thousands separators."
        )
    thousands = "." if "," in marks else ","
    return [_number(cell.replace(thousands, "").replace(",", ".")) for cell in cells]


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
