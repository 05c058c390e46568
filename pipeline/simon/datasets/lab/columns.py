"""Applies `dataset.columns` and `dataset.select` to a lab's tables of events."""

from collections import defaultdict
from collections.abc import Iterator

from simon.config.settings import DatasetSettings
from simon.core.errors import suggestion
from simon.datasets.spreadsheet import Sheet, heading

_YES, _NO = ("1.0", "true", "yes"), ("0.0", "false", "no")


def _comparable(cell: str) -> str:
    """Return a cell in a form that ignores its letter case, and how a number is written."""
    try:
        return str(float(cell.replace(",", ".")))
    except ValueError:
        return cell.strip().casefold()


class ColumnRules:
    """Remembers what the tables held, so that it can name a setting that fits none of them."""

    def __init__(self, settings: DatasetSettings) -> None:
        self.names = {ours: heading(theirs) for ours, theirs in settings.columns.items()}
        self.wanted = {heading(column): values for column, values in settings.select.items()}
        self._headings: dict[str, None] = {}
        self._values: dict[str, set[str]] = defaultdict(set)

    def name_of(self, column: str) -> str:
        """Return the tables' own name for one of our columns."""
        return self.names.get(column, column)

    def renamed(self, sheet: Sheet) -> Sheet:
        """Return the table with our columns beside its own."""
        ours = {name: sheet.columns[theirs] for name, theirs in self.names.items() if theirs in sheet.columns}
        if "split" in ours:
            ours["split"] = _as_splits(self.names["split"], ours["split"])
        self._headings |= dict.fromkeys(sheet.columns | ours)
        return sheet._replace(columns=sheet.columns | ours)

    def selection(self, sheet: Sheet) -> list[bool]:
        """Return which rows have a wanted value in every column of `select`."""
        is_selected = [True] * len(sheet.rows)
        for column, values in self.wanted.items():
            cells = sheet.columns.get(column, [""] * len(sheet.rows))
            self._values[column].update(cells)
            wanted = set(map(_comparable, values))
            matching = {cell for cell in set(cells) if _comparable(cell) in wanted}
            is_selected = [
                so_far and cell in matching for so_far, cell in zip(is_selected, cells, strict=True)
            ]
        return is_selected

    def problems(self) -> Iterator[str]:
        for setting, columns in (("columns", self.names.values()), ("select", self.wanted)):
            for column in columns:
                if self._headings and column not in self._headings:
                    advice = suggestion(column, self._headings)
                    yield f"dataset.{setting}: no table has a column {column}. {advice}"
        for column in self.wanted.keys() & self._headings:
            present = set(map(_comparable, self._values[column]))
            for value in self.wanted[column]:
                if _comparable(value) not in present:
                    advice = suggestion(value, sorted(self._values[column] - {""}))
                    yield f"dataset.select: no row has {value!r} as its {column}. {advice}"


def _as_splits(column: str, cells: list[str]) -> list[str]:
    """Read a column of yes and no, such as `is_test`, as the splits that its name stands for."""
    if "test" in column:
        meanings = dict.fromkeys(_YES, "test") | dict.fromkeys(_NO, "train")
    elif "train" in column:
        meanings = dict.fromkeys(_YES, "train") | dict.fromkeys(_NO, "test")
    else:
        return cells
    return [meanings.get(_comparable(cell), cell) for cell in cells]
