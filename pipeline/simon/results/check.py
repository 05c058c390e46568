"""Compares each published figure with ours, and says whether they agree within sampling error."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from simon.datasets.things_eeg2.addresses import PUBLISHED_SUBJECTS
from simon.datasets.things_eeg2.layout import PUBLISHED_IMAGES
from simon.results.exhibits import Cell, Exhibit
from simon.results.report.names import number
from simon.results.report.notes import provenance_notes
from simon.results.report.published import MEAN, published, score_column
from simon.results.report.score_frame import QUOTED, Row, score_frame
from simon.results.report.statistics import sampling_margin

AGREES = "agrees"
DIFFERS = "differs"


class _Comparison(NamedTuple):
    cell: str
    subject: str  # or MEAN
    metric: str
    ours: float
    published: float
    margin: float
    verdict: str


def compare(root: Path, exhibit: Exhibit) -> pd.DataFrame:
    """Return a row for each published figure of the cells that are built."""
    # The job that writes the report is told only paths, and starts once every run is built.
    unbuilt = {artifact.path for artifact in exhibit.needs if not artifact.is_finished(root)}
    cells = [cell for cell in _published_cells(exhibit) if unbuilt.isdisjoint(cell.run_paths)]
    comparisons: list[_Comparison] = []
    if cells:
        frame = score_frame(root, exhibit.model_copy(update={"cells": cells}))
        for row in frame[frame.source != QUOTED].to_dict("records"):
            comparisons += _compare_cell(exhibit, row, subjects=list(cells[0].runs))
    return pd.DataFrame(comparisons, columns=_Comparison._fields)


def _published_cells(exhibit: Exhibit) -> list[Cell]:
    return [cell for cell in exhibit.cells if published(exhibit, cell.labels)]


def _cell_name(labels: dict[str, str]) -> str:
    return " ".join(labels.values())


def _compare_cell(exhibit: Exhibit, row: Row, subjects: list[str]) -> Iterator[_Comparison]:
    labels = {axis: row[axis] for axis in exhibit.experiment.axes}
    for (subject, metric), printed in published(exhibit, labels).items():
        if subject != MEAN and subject not in subjects:
            continue
        measured = row[score_column(subject, metric)]
        retrievals = row["gallery_size"] * len(subjects) if subject == MEAN else row["gallery_size"]
        margin = sampling_margin(measured, printed, retrievals)
        depends_on_all_subjects = subject == MEAN or labels["protocol"] == "inter"
        if exhibit.simulated:
            verdict = "no verdict: simulated"
        elif row["gallery_size"] != PUBLISHED_IMAGES["test"]:
            verdict = "no verdict: another gallery"
        elif depends_on_all_subjects and subjects != PUBLISHED_SUBJECTS:
            verdict = "no verdict: not the ten subjects"
        elif abs(measured - printed) > margin:
            verdict = DIFFERS
        else:
            verdict = AGREES
        yield _Comparison(_cell_name(labels), subject, metric, measured, printed, margin, verdict)


def tally(compared: pd.DataFrame) -> str:
    """Return text such as "agrees (40), differs (2)"."""
    return ", ".join(f"{verdict} ({count})" for verdict, count in compared.verdict.value_counts().items())


def check_text(root: Path, exhibits: list[Exhibit]) -> tuple[str, bool]:
    """Return what `simon check` prints, and whether any figure differs."""
    paragraphs = []
    any_differs = False
    for exhibit in exhibits:
        if _published_cells(exhibit):
            compared = compare(root, exhibit)
            paragraphs.append(_describe(exhibit, compared))
            if (compared.verdict == DIFFERS).any():
                any_differs = True
    return "\n\n".join(paragraphs) or "The paper gives no figures for these cells.", any_differs


def _describe(exhibit: Exhibit, compared: pd.DataFrame) -> str:
    lines = [f"{exhibit.name}: {exhibit.experiment.title}"]
    if not compared.empty:
        formats = {"ours": number, "published": number, "margin": number}
        lines.append(compared.to_string(index=False, formatters=formats, na_rep="n/a"))
        lines.append(f"In all: {tally(compared)}.")
        lines += provenance_notes(exhibit)
    unbuilt = {_cell_name(cell.labels) for cell in _published_cells(exhibit)} - set(compared.cell)
    if unbuilt:
        lines.append(f"{len(unbuilt)} cells are not built. Run `snakemake --cores 8 {exhibit.file('csv')}`.")
    return "\n".join(lines)
