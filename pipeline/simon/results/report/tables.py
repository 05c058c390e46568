"""A table of text, which both LaTeX and the report's page are written from."""

from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

Headings = tuple[str, ...]


class Entry(NamedTuple):
    text: str = ""
    small: str = ""  # It follows the text, in smaller type.
    published: str = ""  # The report's page shows it beneath the text.


@dataclass
class Table:
    """Each row starts with one or more labels, and then has an entry in each column."""

    label_headings: list[str]
    columns: list[Headings]  # each column's headings, from the top
    rows: list[tuple[Headings, list[Entry]]]

    def header(self) -> list[list[tuple[str, int]]]:
        """Return the lines above the entries. Each is a list of headings, with how many columns they span."""
        lines = []
        for depth in range(1, len(self.columns[0]) + 1):
            # Neighbours share a heading only if they share all those above it too.
            groups = groupby(column[:depth] for column in self.columns)
            lines.append([(headings[-1], len(list(columns))) for headings, columns in groups])
        return lines

    def body(self) -> list[tuple[bool, list[str], list[Entry]]]:
        """Return for each row whether it starts a group, its labels with repeats blanked, and its entries."""
        lines = []
        labels_above: Headings = ()
        for labels, entries in self.rows:
            shown = []
            for depth, text in enumerate(labels, 1):
                is_repeated = labels[:depth] == labels_above[:depth]
                shown.append("" if is_repeated else text)
            starts_group = bool(labels_above) and len(labels) > 1 and bool(shown[0])
            lines.append((starts_group, shown, entries))
            labels_above = labels
        return lines


def plain_table(label_headings: list[str], rows: list[dict[str, str]]) -> Table:
    """Return a table with one line of headings. Each row maps every heading to its text."""
    headings = [heading for heading in rows[0] if heading not in label_headings]
    body = []
    for row in rows:
        labels = tuple(row[heading] for heading in label_headings)
        body.append((labels, [Entry(row[heading]) for heading in headings]))
    return Table(label_headings, [(heading,) for heading in headings], body)
