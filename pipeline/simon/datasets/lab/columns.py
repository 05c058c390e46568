"""Applies `dataset.columns` and `dataset.select` to a lab's tables of events."""

from collections import defaultdict
from collections.abc import Iterator

from simon.config.settings import DatasetSettings
from simon.core.errors import suggestion
from simon.datasets.common.spreadsheet import Sheet, heading

# These are as `_comparable` gives them.
_YES = ("1.0", "true", "yes")
_NO = ("0.0", "false", "no")


class ColumnRules:
    """Renames columns and selects rows. It remembers the tables, to name a setting that fits none of them."""

    def __init__(self, settings: DatasetSettings) -> None:
        # These are the tables' names for our columns, and the values that `select` keeps of each column.
        self.names = {column: heading(typed) for column, typed in settings.columns.items()}
        self.wanted = {heading(column): values for column, values in settings.select.items()}
        self._seen_columns: dict[str, None] = {}  # a set that keeps its order
        self._seen_values: dict[str, set[str]] = defaultdict(set)

    def name_of(self, column: str) -> str:
        """Return the tables' own name for one of our columns."""
        return self.names.get(column, column)

    def renamed(self, sheet: Sheet) -> Sheet:
        """Return the table with our columns beside its own."""
        columns = dict(sheet.columns)
        for column, name_in_table in self.names.items():
            if name_in_table in sheet.columns:
                cells = sheet.columns[name_in_table]
                columns[column] = _as_splits(name_in_table, cells) if column == "split" else cells
        self._seen_columns |= dict.fromkeys(columns)
        return sheet._replace(columns=columns)

    def selection(self, sheet: Sheet) -> list[bool]:
        """Return which rows have a wanted value in every column of `select`."""
        is_selected = [True] * len(sheet.rows)
        for column, values in self.wanted.items():
            cells = sheet.typed_column(column)
            self._seen_values[column].update(cells)
            wanted = {_comparable(value) for value in values}
            matching = {cell for cell in set(cells) if _comparable(cell) in wanted}
            for row, cell in enumerate(cells):
                if cell not in matching:
                    is_selected[row] = False
        return is_selected

    def problems(self) -> Iterator[str]:
        """Yield a message for each column or value in the settings that no table had."""
        if not self._seen_columns:  # No table could be read.
            return
        for setting, columns in (("columns", self.names.values()), ("select", self.wanted)):
            for column in columns:
                if column not in self._seen_columns:
                    advice = suggestion(column, self._seen_columns)
                    yield f"dataset.{setting}: no table has a column {column}. {advice}"
        for column, values in self.wanted.items():
            if column not in self._seen_columns:
                continue
            present = {_comparable(cell) for cell in self._seen_values[column]}
            for value in values:
                if _comparable(value) not in present:
                    advice = suggestion(value, sorted(self._seen_values[column] - {""}))
                    yield f"dataset.select: no row has {value!r} as its {column}. {advice}"


def _comparable(cell: str) -> str:
    """Return a cell in a form that ignores its letter case, and how a number is written."""
    try:
        return str(float(cell.replace(",", ".")))
    except ValueError:
        return cell.strip().casefold()


def _as_splits(column: str, cells: list[str]) -> list[str]:
    """Read a column of yes and no, such as `is_test`, as the splits that its name stands for."""
    if "test" in column:
        meanings = dict.fromkeys(_YES, "test") | dict.fromkeys(_NO, "train")
    elif "train" in column:
        meanings = dict.fromkeys(_YES, "train") | dict.fromkeys(_NO, "test")
    else:
        return cells
    return [meanings.get(_comparable(cell), cell) for cell in cells]
