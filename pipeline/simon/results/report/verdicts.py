"""Each subject's result, with its chance levels and its permutation test."""

from pathlib import Path
from typing import Any

import pandas as pd

from simon.results.exhibits import Exhibit
from simon.results.report.names import axis_name, p_text, value_name
from simon.results.report.scores import cell_scores
from simon.results.report.sheet import Sheet
from simon.results.report.tables import Entry, Table, number
from simon.results.scores import describe_sizes, notes_of

_HEADINGS = {"top1": "Top-1", "top5": "Top-5", "pairwise": "Pairwise", "mean_rank": "Mean rank"}


def verdict_sheet(root: Path, exhibit: Exhibit) -> Sheet:
    rows, run_notes = [], []
    for cell in exhibit.cells:
        for subject, (scores, *_) in zip(cell.runs, cell_scores(root, cell), strict=True):
            rows.append({**cell.labels, "subject": subject, **_columns(scores)})
            run_notes += notes_of(scores)
    axes = list(exhibit.experiment.axes)
    body = [((*(value_name(row[axis]) for axis in axes), row["subject"]), _entries(row)) for row in rows]
    headings: list[tuple[str, ...]] = [
        (name,) for name in ("Gallery", *_HEADINGS.values(), "p", "Above chance")
    ]
    notes = [
        f"One run each, with seed {exhibit.seeds[0]}. Top-1, top-5 and pairwise are in percent, and chance "
        "is in parentheses. Pairwise is the share of the gallery's other images that rank below the right "
        "one. p is from a permutation test of it, with no correction for the number of rows.",
        *dict.fromkeys(run_notes),
    ]
    return Sheet(pd.DataFrame(rows), notes, Table([*map(axis_name, axes), "Subject"], headings, body))


def _columns(scores: dict[str, Any]) -> dict[str, Any]:
    kept = ("gallery_size", "folds", *_HEADINGS, "p_value", "above_chance")
    chance = {f"chance_{name}": level for name, level in scores["chance"].items()}
    return (
        {name: scores[name] for name in kept}
        | chance
        | {"gallery_sizes": describe_sizes(scores["gallery_sizes"])}
    )


def _entries(row: dict[str, Any]) -> list[Entry]:
    return [
        Entry(row["gallery_sizes"], f"in each of {row['folds']} folds" if row["folds"] else ""),
        *(Entry(number(row[name]), f"({number(row[f'chance_{name}'])})") for name in _HEADINGS),
        Entry(p_text(row["p_value"])),
        Entry("yes" if row["above_chance"] else "no"),
    ]
