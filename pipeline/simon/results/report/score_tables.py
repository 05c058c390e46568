"""Lays the rows of a `score_frame` out as tables of text."""

from pathlib import Path

import numpy as np
import pandas as pd

from simon.results.exhibits import Exhibit
from simon.results.report.content import Content
from simon.results.report.names import axis_name, interval_text, number, p_text, value_name
from simon.results.report.notes import statistics_notes
from simon.results.report.published import METRICS, published, score_column
from simon.results.report.score_frame import QUOTED, Row, score_frame
from simon.results.report.statistics import ALPHA
from simon.results.report.tables import Entry, Headings, Table


def score_content(root: Path, exhibit: Exhibit) -> Content:
    """Return a grid's scores, notes and tables. A kind that draws them adds its figure."""
    frame = score_frame(root, exhibit)
    notes = statistics_notes(exhibit, frame)
    protocols = frame.protocol.unique()
    if len(protocols) == 1:
        notes[0] = f"{value_name(protocols[0])}. {notes[0]}"
    return Content(frame, notes, _score_table(exhibit, frame), _test_table(exhibit, frame))


def mean_entry(row: Row, metric: str) -> Entry:
    """Return a cell's mean, with its marks, its interval and the published figure."""
    text = number(row[metric])
    if row[f"{metric}_p_holm"] < ALPHA:
        text += "*"
    if row["uses_test_images"] is True:  # A quoted row has NaN here.
        text += "‡"
    low, high = row[f"{metric}_low"], row[f"{metric}_high"]
    interval = "" if pd.isna(low) else f"[{number(low)}, {number(high)}]"
    return Entry(text, interval, published=number(row.get(f"published_{metric}", np.nan)))


def _shown_axes(exhibit: Exhibit) -> list[str]:
    """Return the axes that head rows or columns. A lone protocol does only if there is no other axis."""
    axes = exhibit.experiment.axes
    others = [axis for axis in axes if axis != "protocol"]
    if others and len(axes["protocol"]) == 1:
        return others
    return list(axes)


def _score_table(exhibit: Exhibit, frame: pd.DataFrame) -> Table:
    shown = _shown_axes(exhibit)
    across = [axis for axis in exhibit.experiment.across if axis in shown]
    down = [axis for axis in shown if axis not in across]
    entries_by_labels: dict[Headings, dict[Headings, Entry]] = {}
    for row in frame.to_dict("records"):
        labels = [value_name(row[axis]) for axis in down]
        if row["source"] == QUOTED and labels:
            labels[-1] += " †"
        upper_headings = tuple(value_name(row[axis]) for axis in across)
        entries = entries_by_labels.setdefault(tuple(labels), {})
        for headings, entry in _cell_entries(exhibit, row).items():
            entries[upper_headings + headings] = entry

    columns = list(dict.fromkeys(column for entries in entries_by_labels.values() for column in entries))
    rows = [
        (labels, [entries.get(column, Entry()) for column in columns])
        for labels, entries in entries_by_labels.items()
    ]
    return Table([axis_name(axis) for axis in down], columns, rows)


def _cell_entries(exhibit: Exhibit, row: Row) -> dict[Headings, Entry]:
    """Return one cell's entries by their headings: the means and, with `by_subject`, each subject's."""
    if not exhibit.experiment.by_subject:
        return {(value_name(metric),): mean_entry(row, metric) for metric in METRICS}
    figures = {}
    if row["source"] != QUOTED:
        figures = published(exhibit, {axis: row[axis] for axis in exhibit.experiment.axes})
    entries: dict[Headings, Entry] = {}
    for subject in exhibit.cells[0].runs:
        for metric in METRICS:
            entries[subject, value_name(metric)] = Entry(
                number(row[score_column(subject, metric)]),
                published=number(figures.get((subject, metric), np.nan)),
            )
    for metric in METRICS:
        entries["Mean", value_name(metric)] = mean_entry(row, metric)
    return entries


def _test_table(exhibit: Exhibit, frame: pd.DataFrame) -> Table | None:
    tested = frame[frame.top1_difference.notna()]
    if tested.empty:
        return None
    axes = _shown_axes(exhibit)
    rows = []
    for row in tested.to_dict("records"):
        entries = []
        for metric in METRICS:
            entries += [
                Entry(number(row[f"{metric}_difference"], signed=True)),
                Entry(interval_text(row[f"{metric}_difference_low"], row[f"{metric}_difference_high"])),
                Entry(p_text(row[f"{metric}_p"])),
                Entry(p_text(row[f"{metric}_p_holm"])),
            ]
        rows.append((tuple(value_name(row[axis]) for axis in axes), entries))
    headings = ("Difference", "95% interval", "p", "Holm's p")
    columns: list[Headings] = [(value_name(metric), heading) for metric in METRICS for heading in headings]
    return Table([axis_name(axis) for axis in axes], columns, rows)
