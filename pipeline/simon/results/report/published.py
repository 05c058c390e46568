"""The figures that the SIMON paper prints (arXiv 2605.00401), in percent."""

import csv
from functools import cache
from pathlib import Path

from simon.datasets.things_eeg2.addresses import PUBLISHED_SUBJECTS
from simon.results.exhibits import Exhibit

METRICS = ("top1", "top5")
MEAN = "mean"
Figures = dict[tuple[str, str], float]  # by subject or MEAN, and metric


@cache
def _rows() -> dict[tuple[str, frozenset[str]], Figures]:
    rows = {}
    for row in csv.DictReader(Path(__file__).with_name("published.csv").read_text().splitlines()):
        figures = {(MEAN, metric): float(row[metric]) for metric in METRICS if row[metric]}
        for metric in METRICS:
            by_subject = zip(PUBLISHED_SUBJECTS, row[f"{metric}_by_subject"].split(), strict=False)
            figures |= {(subject, metric): float(value) for subject, value in by_subject}
        rows[row["experiment"], frozenset(row["cell"].split())] = figures
    return rows


def published(exhibit: Exhibit, labels: dict[str, str]) -> Figures:
    cell = frozenset(f"{axis}={value}" for axis, value in labels.items())
    names = exhibit.experiment.published or [exhibit.name]
    return next(
        (_rows()[name, cell] for name in names if exhibit.is_benchmark and (name, cell) in _rows()), {}
    )
