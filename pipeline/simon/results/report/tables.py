"""Lays figures out as a table of text, and writes that as LaTeX."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import pandas as pd

from simon.results.exhibits import Exhibit
from simon.results.report.names import axis_name, p_text, value_name
from simon.results.report.published import METRICS, published
from simon.results.report.scores import QUOTED
from simon.results.report.statistics import ALPHA

_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",
        "*": "{*}",
        "†": r"\dag{}",
        "‡": r"\ddag{}",
        "±": r"$\pm$",
        "\n": " ",
    }
)


class Entry(NamedTuple):
    text: str = ""
    small: str = ""  # follows it in smaller type
    published: str = ""  # the page shows it beneath


@dataclass
class Table:
    stub: list[str]  # the headings of the label columns
    columns: list[tuple[str, ...]]  # each further column's headings, from the top
    rows: list[tuple[tuple[str, ...], list[Entry]]]

    def header(self) -> list[list[tuple[str, int]]]:
        """Each line's headings, with how many columns each spans."""
        return [
            [
                (key[-1], len(list(same)))
                for key, same in groupby(names[: level + 1] for names in self.columns)
            ]
            for level in range(len(self.columns[0]))
        ]

    def body(self) -> list[tuple[bool, list[str], list[Entry]]]:
        """Whether each row starts a group, its labels less those that it repeats, and its entries."""
        lines, above = [], tuple[str, ...]()
        for labels, entries in self.rows:
            shown = ["" if labels[: n + 1] == above[: n + 1] else text for n, text in enumerate(labels)]
            lines.append((bool(above) and len(labels) > 1 and bool(shown[0]), shown, entries))
            above = labels
        return lines


def plain_table(stub: list[str], rows: list[dict[str, str]]) -> Table:
    columns = [name for name in rows[0] if name not in stub]
    body = [(tuple(row[name] for name in stub), [Entry(row[name]) for name in columns]) for row in rows]
    return Table(stub, [(name,) for name in columns], body)


def number(value: float, sign: str = "") -> str:
    return "" if pd.isna(value) else f"{round(value, 1) + 0.0:{sign}.1f}"


def span(low: float, high: float) -> str:
    return "n/a" if pd.isna(low) else f"{number(low)} to {number(high)}"


def shown_axes(exhibit: Exhibit) -> list[str]:
    """A protocol that is the only one heads nothing."""
    axes = list(exhibit.experiment.axes)
    return axes[1:] if len(exhibit.experiment.axes["protocol"]) == 1 and axes[1:] else axes


def score_table(exhibit: Exhibit, frame: pd.DataFrame) -> Table:
    across = [axis for axis in exhibit.experiment.across if axis in shown_axes(exhibit)]
    down = [axis for axis in shown_axes(exhibit) if axis not in across]
    subjects = list(exhibit.cells[0].runs) * exhibit.experiment.by_subject
    rows: dict[tuple[str, ...], dict[tuple[str, ...], Entry]] = {}
    for row in frame.to_dict("records"):
        labels, heads = ([value_name(row[axis]) for axis in axes] for axes in (down, across))
        if row["source"] == QUOTED and labels:
            labels[-1] += " †"
        entries = rows.setdefault(tuple(labels), {})
        printed = published(exhibit, {axis: row[axis] for axis in exhibit.experiment.axes})
        for subject in subjects:
            for metric in METRICS:
                beneath = number(printed.get((subject, metric), pd.NA)) * (row["source"] != QUOTED)
                entries[*heads, subject, value_name(metric)] = Entry(
                    number(row[f"{subject}_{metric}"]), "", beneath
                )
        for metric in METRICS:
            entries[*heads, *["Mean"] * bool(subjects), value_name(metric)] = mean_entry(row, metric)
    columns = list(dict.fromkeys(column for entries in rows.values() for column in entries))
    body = [
        (labels, [entries.get(column, Entry()) for column in columns]) for labels, entries in rows.items()
    ]
    return Table([axis_name(axis) for axis in down], columns, body)


def mean_entry(row: dict[str, Any], metric: str) -> Entry:
    marks = "*" * (row[f"{metric}_p_holm"] < ALPHA) + "‡" * (row["uses_test_images"] is True)
    low, high = row[f"{metric}_low"], row[f"{metric}_high"]
    interval = "" if pd.isna(low) else f"[{number(low)}, {number(high)}]"
    return Entry(number(row[metric]) + marks, interval, number(row.get(f"published_{metric}", pd.NA)))


def test_table(exhibit: Exhibit, frame: pd.DataFrame) -> Table | None:
    axes, headings = shown_axes(exhibit), ("Difference", "95% interval", "p", "Holm's p")
    rows = []
    for row in frame[frame.top1_difference.notna()].to_dict("records"):
        texts = [
            text
            for metric in METRICS
            for text in (
                number(row[f"{metric}_difference"], "+"),
                span(row[f"{metric}_difference_low"], row[f"{metric}_difference_high"]),
                p_text(row[f"{metric}_p"]),
                p_text(row[f"{metric}_p_holm"]),
            )
        ]
        rows.append((tuple(value_name(row[axis]) for axis in axes), [Entry(text) for text in texts]))
    columns: list[tuple[str, ...]] = [(value_name(metric), name) for metric in METRICS for name in headings]
    return Table([axis_name(axis) for axis in axes], columns, rows) if rows else None


def latex(table: Table, name: str, title: str, notes: list[str]) -> str:
    def text(plain: str) -> str:
        return plain.translate(_LATEX)

    lines, header = [], table.header()
    for level, headings in enumerate(header, 1):
        stub = [text(heading) * (level == len(header)) for heading in table.stub]
        spans = [rf"\multicolumn{{{width}}}{{c}}{{{text(heading)}}}" for heading, width in headings]
        lines.append(" & ".join([*stub, *spans]) + r" \\")
        first = len(stub) + 1
        for _, width in headings * (level < len(header)):
            lines[-1] += rf" \cmidrule(lr){{{first}-{first + width - 1}}}"
            first += width
    lines.append(r"\midrule")
    for starts_group, labels, entries in table.body():
        cells = [
            text(entry.text) + rf" {{\scriptsize {text(entry.small)}}}" * bool(entry.small)
            for entry in entries
        ]
        lines += [r"\midrule"] * starts_group + [" & ".join([*map(text, labels), *cells]) + r" \\"]
    return "\n".join(
        [
            "% Needs the packages booktabs and graphicx.",
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{text(title)}.}}",
            rf"\label{{{name}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{'l' * len(table.stub)}{'c' * len(table.columns)}}}",
            r"\toprule",
            *lines,
            r"\bottomrule",
            r"\end{tabular}}",
            rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {text(' '.join(notes))}}}",
            "\\end{table}\n",
        ]
    )
