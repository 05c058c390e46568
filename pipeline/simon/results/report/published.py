"""The figures that the SIMON paper prints (arXiv 2605.00401), in percent."""

import csv
from functools import cache
from pathlib import Path

from simon.datasets.things_eeg2.addresses import PUBLISHED_SUBJECTS
from simon.results.exhibits import Exhibit

METRICS = ("top1", "top5")
MEAN = "mean"
Figures = dict[tuple[str, str], float]  # by subject or MEAN, and metric


def published(exhibit: Exhibit, labels: dict[str, str]) -> Figures:
    """Return what the paper prints for the cell with these labels, which may be nothing."""
    if not exhibit.is_benchmark:
        return {}
    cell = frozenset(f"{axis}={value}" for axis, value in labels.items())
    for table in exhibit.experiment.published or [exhibit.name]:
        if (table, cell) in published_cells():
            return published_cells()[table, cell]
    return {}


def score_column(subject: str, metric: str) -> str:
    """Return the name of the CSV column that has a subject's score, or the MEAN."""
    return metric if subject == MEAN else f"{subject}_{metric}"


@cache
def published_cells() -> dict[tuple[str, frozenset[str]], Figures]:
    """Return every cell's figures, by the name of its table and its set of `axis=value` labels."""
    cells = {}
    for row in _read("published.csv"):
        figures = {(MEAN, metric): float(row[metric]) for metric in METRICS if row[metric]}
        for metric in METRICS:
            values = row[f"{metric}_by_subject"].split()  # Most tables print none.
            for subject, value in zip(PUBLISHED_SUBJECTS, values, strict=False):
                figures[subject, metric] = float(value)
        cells[row["experiment"], frozenset(row["cell"].split())] = figures
    return cells


def published_methods() -> dict[str, dict[str, str]]:
    """Return what each method's own authors print: top-1 under each protocol, the epoch and a note."""
    return {row["method"]: row for row in _read("published_methods.csv")}


def _read(name: str) -> list[dict[str, str]]:
    return list(csv.DictReader(Path(__file__).with_name(name).read_text().splitlines()))
