"""`show: verdicts`: each subject's result, with its chance levels and its permutation test."""

from pathlib import Path
from typing import Any

from simon.results.exhibits import Exhibit
from simon.results.grid import CellSettings
from simon.results.kind import Kind
from simon.results.report.content import Content
from simon.results.report.names import axis_name, number, p_text, value_name
from simon.results.report.tables import Entry, Table
from simon.results.scores import describe_sizes, notes_of
from simon.stages.runs.scores import read_scores

_SCORE_HEADINGS = {"top1": "Top-1", "top5": "Top-5", "pairwise": "Pairwise", "mean_rank": "Mean rank"}


class Verdicts(Kind):
    def check_cell(self, cell: CellSettings) -> None:
        # `leave_out: [paper]` asks for no runs but those of params.yaml itself.
        if cell.method != "simon":
            cell.leave_out.check("paper")

    def draw(self, root: Path, exhibit: Exhibit) -> Content:
        import pandas as pd

        notes = [
            f"One run each, with seed {exhibit.seeds[0]}. Top-1, top-5 and pairwise are in percent, and "
            "chance is in parentheses. Pairwise is the share of the gallery's other images that rank below "
            "the right one. p is from a permutation test of it, with no correction for the number of rows."
        ]
        rows = []
        for cell in exhibit.cells:
            for subject, runs in cell.runs.items():
                scores = read_scores(root / runs[0])
                rows.append({**cell.labels, "subject": subject, **_columns(scores)})
                notes += [note for note in notes_of(scores) if note not in notes]
        return Content(pd.DataFrame(rows), notes, _table(list(exhibit.experiment.axes), rows))


def _columns(scores: dict[str, Any]) -> dict[str, Any]:
    names = ("gallery_size", "folds", *_SCORE_HEADINGS, "p_value", "above_chance")
    columns = {name: scores[name] for name in names}
    for name, level in scores["chance"].items():
        columns[f"chance_{name}"] = level
    columns["gallery_sizes"] = describe_sizes(scores["gallery_sizes"])
    return columns


def _table(axes: list[str], rows: list[dict[str, Any]]) -> Table:
    body = []
    for row in rows:
        labels = (*(value_name(row[axis]) for axis in axes), row["subject"])
        body.append((labels, _entries(row)))
    headings = ["Gallery", *_SCORE_HEADINGS.values(), "p", "Above chance"]
    return Table([*map(axis_name, axes), "Subject"], [(heading,) for heading in headings], body)


def _entries(row: dict[str, Any]) -> list[Entry]:
    entries = [Entry(row["gallery_sizes"], f"in each of {row['folds']} folds" if row["folds"] else "")]
    for name in _SCORE_HEADINGS:
        chance = number(row[f"chance_{name}"])
        entries.append(Entry(number(row[name]), f"({chance})"))
    entries.append(Entry(p_text(row["p_value"])))
    entries.append(Entry("yes" if row["above_chance"] else "no"))
    return entries


KIND = Verdicts()
