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
_DELIMITERS = ",;\t|"
# The header is looked for within these.
_MOST_TITLE_LINES = 50
_MOST_TITLE_CHARACTERS = 100_000
# A cell with a line break and this many delimiters holds other rows, however wide the table is.
_DELIMITERS_OF_A_ROW = 5
_UNIT_OF_SECONDS = re.compile(r"[ _]*[(\[]?\b(s|secs?|seconds)[)\]]?$|_(s|secs?|seconds)$")
_WITH_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")
_DIGIT_SPACING = re.compile(r"[\s'\N{RIGHT SINGLE QUOTATION MARK}]")


class Sheet(NamedTuple):
    """A table of text, without its header and its empty rows."""

    name: str  # for messages
    delimiter: str
    rows: list[int]  # as a spreadsheet numbers them
    columns: dict[str, list[str]]

    def typed_column(self, name: str) -> list[str]:
        """Return a column's cells as they were typed. They are empty if the table lacks the column."""
        return self.columns.get(name, [""] * len(self.rows))

    def column(self, name: str) -> list[str]:
        """Return a column's cells, which are empty if the table lacks it or they say n/a."""
        return ["" if cell.casefold() == "n/a" else cell for cell in self.typed_column(name)]

    def only(self, is_kept: Sequence[object]) -> "Sheet":
        """Return the rows that are kept."""
        columns = {name: list(compress(cells, is_kept)) for name, cells in self.columns.items()}
        return self._replace(rows=list(compress(self.rows, is_kept)), columns=columns)


class _Header(NamedTuple):
    row: int  # from 1
    delimiter: str
    names: list[str]  # of the columns, of which some may be empty


def heading(cell: str) -> str:
    """Return a column's name without its letter case, and without a unit of seconds."""
    return _UNIT_OF_SECONDS.sub("", cell.strip().casefold())


def read_sheet(path: Path, name: str, required: Sequence[str]) -> Sheet:
    """Read a table. Its header is the first line with the required columns, and gives the delimiter."""
    if path.stat().st_size > _MOST_BYTES:
        raise SimonError(f"{name} is larger than {_MOST_BYTES // 10**6} MB.")
    try:
        text = path.read_text("utf-8-sig")
        header = _find_header(text, name, required)
        rows = _rows_below(header, text)
    except UnicodeDecodeError:
        raise SimonError(f'{name} is not UTF-8 text. Save it again as "CSV UTF-8".') from None
    except csv.Error as error:
        raise SimonError(
            f"{name} is not a table: {error}. Look for a quotation mark that is not closed."
        ) from None
    _check_shape(name, header, rows)
    columns = {}
    for position, column in enumerate(header.names):
        if column:
            columns[column] = [cells[position] if position < len(cells) else "" for cells in rows.values()]
    return Sheet(name, header.delimiter, list(rows), columns)


def _records(text: str, delimiter: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=delimiter != "\t")


def _find_header(text: str, name: str, required: Sequence[str]) -> _Header:
    candidates = []
    for delimiter in _DELIMITERS:
        records = _records(text[:_MOST_TITLE_CHARACTERS], delimiter)
        for row, cells in enumerate(islice(records, _MOST_TITLE_LINES), start=1):
            candidates.append(_Header(row, delimiter, [heading(cell) for cell in cells]))
    if not candidates:
        raise SimonError(f"{name} is empty.")

    def merit(candidate: _Header) -> tuple[int, bool, int, int]:
        """Prefer the most required columns, then the earliest row that is not empty, then the widest."""
        n_required = len(set(required) & set(candidate.names))
        return n_required, any(candidate.names), -candidate.row, len(candidate.names)

    header = max(candidates, key=merit)
    if missing := [column for column in required if column not in header.names]:
        present = join_names([column[:40] for column in header.names if column], most=9) or "nothing"
        message = f"{name} has no column {join_names(missing, most=9)}. Row {header.row} has {present}."
        if "onset" in missing and any(column.startswith("onset") for column in header.names):
            message += " Onsets must be in seconds."
        raise SimonError(message)
    return header


def _rows_below(header: _Header, text: str) -> dict[int, list[str]]:
    """Return each row's cells by its number, without empty rows and repeats of the header."""
    records = [[cell.strip() for cell in cells] for cells in _records(text, header.delimiter)]
    header_cells = records[header.row - 1]
    below = enumerate(records[header.row :], start=header.row + 1)
    return {row: cells for row, cells in below if any(cells) and cells != header_cells}


def _check_shape(name: str, header: _Header, rows: dict[int, list[str]]) -> None:
    """Raise unless each cell belongs to just one column."""
    if repeated := {column for column in header.names if column and header.names.count(column) > 1}:
        raise SimonError(f"{name} has two columns called {min(repeated)}.")
    width = len(header.names)
    delimiters_of_a_row = min(width - 1, _DELIMITERS_OF_A_ROW)
    for row, cells in rows.items():
        if any("\n" in cell and cell.count(header.delimiter) >= delimiters_of_a_row for cell in cells):
            raise SimonError(
                f"{name}, row {row}: a quotation mark is not closed, and takes in the rows after it."
            )
    if overfull := [row for row, cells in rows.items() if any(cells[width:])]:
        raise SimonError(
            f"{name}, row {join_names(overfull)}: there are more cells than the header has. "
            f"A cell that holds {header.delimiter!r} needs quotation marks."
        )


def read_numbers(sheet: Sheet, column: str) -> list[float]:
    """Return a column's numbers, with NaN for a cell that is none.

    The decimal mark is the whole column's, and is never guessed.
    """
    cells = [_DIGIT_SPACING.sub("", cell).replace("\N{MINUS SIGN}", "-") for cell in sheet.columns[column]]
    marks = [_last_mark(cell) for cell in cells]
    if "," not in marks:
        return [_number(cell.replace(",", "")) for cell in cells]

    # Among plain whole numbers, 1,250 is as likely to be a whole number too.
    could_be_thousands = (
        sheet.delimiter == ","
        and "" in marks
        and all(_WITH_THOUSANDS.fullmatch(cell) for cell in cells if "," in cell)
    )
    if "." in marks or could_be_thousands:
        example = max(position for position, mark in enumerate(marks) if mark == ",")
        raise SimonError(
            f"{sheet.name}, row {sheet.rows[example]}: the comma in {cells[example]} could mark "
            f"decimals or thousands. Write {column} with one decimal mark, and no thousands separators."
        )
    return [_number(cell.replace(".", "").replace(",", ".")) for cell in cells]


def _last_mark(cell: str) -> str:
    """Return the last point or comma in a cell, or an empty text if it has neither."""
    position = max(cell.rfind("."), cell.rfind(","))
    return cell[position] if position >= 0 else ""


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
