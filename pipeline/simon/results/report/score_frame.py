"""Sums an exhibit's runs up as one row of scores and tests for each cell."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simon.results.baselines import baseline_of
from simon.results.exhibits import Cell, Exhibit
from simon.results.galleries import Scores, at_size, common_size, image_scores
from simon.results.report.published import MEAN, METRICS, published, score_column
from simon.results.report.statistics import UNTESTED, Estimate, estimate, holm, wilson
from simon.stages.runs.scores import read_scores

QUOTED = "quoted from the paper"
CellScores = list[list[Scores]]  # by subject, and then by seed
Row = dict[str, Any]


def cell_scores(root: Path, cell: Cell) -> CellScores:
    return [[read_scores(root / path) for path in paths] for paths in cell.runs.values()]


def score_frame(root: Path, exhibit: Exhibit) -> pd.DataFrame:
    """Return the rows of the exhibit's CSV file. docs/paper.md lists the columns.

    Seeds are averaged within a subject first, since the intervals and tests generalise over subjects.
    """
    as_run = [cell_scores(root, cell) for cell in exhibit.cells]
    size = common_size(run for scores in as_run for run in _all_runs(scores))
    scores_by_cell = [_all_at_size(scores, size) for scores in as_run]
    rows = []
    for cell, scores in zip(exhibit.cells, scores_by_cell, strict=True):
        baseline_index = baseline_of(exhibit, cell)
        baseline = None if baseline_index is None else scores_by_cell[baseline_index]
        rows.append(
            {
                **cell.labels,
                **_mean_columns(scores),
                **_test_columns(scores, baseline, size),
                **_published_columns(exhibit, cell),
                **_subject_columns(cell, scores),
                **_calibration_columns(cell, scores),
                **_provenance_columns(exhibit, cell, scores, size),
            }
        )
    frame = pd.DataFrame(rows)
    for metric in METRICS:
        frame[f"{metric}_p_holm"] = holm(frame[f"{metric}_p"])
    return _with_quoted_rows(exhibit, frame)


def _all_runs(scores: CellScores) -> list[Scores]:
    return [run for runs in scores for run in runs]


def _all_at_size(scores: CellScores, size: int | None) -> CellScores:
    return [[at_size(run, size) for run in runs] for runs in scores]


def _by_subject(scores: CellScores, metric: str) -> np.ndarray:
    """Return each subject's mean over seeds."""
    return np.array([np.mean([run[metric] for run in runs]) for runs in scores])


def _mean_columns(scores: CellScores) -> Row:
    columns: Row = {}
    for metric in METRICS:
        mean, low, high, _ = estimate(_by_subject(scores, metric))
        if len(scores) == 1:
            first_run = _all_runs(scores)[0]
            low, high = wilson(mean, n_images=len(first_run["ranks"]))
        else:
            low, high = np.clip([low, high], 0, 100)
        columns |= {metric: mean, f"{metric}_low": low, f"{metric}_high": high}
    for metric in ("pairwise", "mean_rank"):
        columns[metric] = _by_subject(scores, metric).mean()
    return columns


def _test_columns(scores: CellScores, baseline: CellScores | None, size: int | None) -> Row:
    columns: Row = {}
    for metric in METRICS:
        test = UNTESTED if baseline is None else _paired_test(scores, baseline, metric, size)
        columns |= {
            f"{metric}_difference": test.mean,
            f"{metric}_difference_low": test.low,
            f"{metric}_difference_high": test.high,
            f"{metric}_p": test.p,
            f"{metric}_p_holm": np.nan,  # It is filled in once every cell has been tested.
        }
    return columns


def _paired_test(scores: CellScores, baseline: CellScores, metric: str, size: int | None) -> Estimate:
    """Test a cell against its baseline over subjects or, with one subject, over the images that both have."""
    if len(scores) > 1:
        return estimate(_by_subject(scores, metric) - _by_subject(baseline, metric))
    differences = _by_image(scores, metric, size) - _by_image(baseline, metric, size)
    return estimate(differences.dropna())


def _by_image(scores: CellScores, metric: str, size: int | None) -> pd.Series:
    """Return each image's mean over the seeds of the only subject."""
    return pd.DataFrame([image_scores(run, metric, size) for run in _all_runs(scores)]).mean()


def _published_columns(exhibit: Exhibit, cell: Cell) -> Row:
    figures = published(exhibit, cell.labels)
    return {f"published_{metric}": figures.get((MEAN, metric), np.nan) for metric in METRICS}


def _subject_columns(cell: Cell, scores: CellScores) -> Row:
    columns = {}
    for subject, runs in zip(cell.runs, scores, strict=True):
        for metric in METRICS:
            columns[score_column(subject, metric)] = np.mean([run[metric] for run in runs])
    return columns


def _calibration_columns(cell: Cell, scores: CellScores) -> Row:
    """Return the minutes of calibration, in a grid that varies it. A model that is not tuned has NaN."""
    if "calibration.share" not in cell.labels:
        return {}
    minutes = [run.get("calibration", {}).get("minutes", np.nan) for run in _all_runs(scores)]
    return {"minutes": np.mean(minutes)}


def _provenance_columns(exhibit: Exhibit, cell: Cell, scores: CellScores, size: int | None) -> Row:
    runs = _all_runs(scores)
    first_run = runs[0]
    return {
        "subjects": len(scores),
        "seeds": len(exhibit.seeds),
        "gallery_size": first_run["gallery_size"],
        "galleries_differ": size is not None,
        "confounded_by_time": any(run.get("confounded_by_time") for run in runs),
        "folds": first_run["folds"],
        "uses_test_images": first_run["selection"]["uses_test_images"],
        "departures": "; ".join(cell.departures),
        "source": "trained here",
        "simulated": exhibit.simulated,
    }


def _with_quoted_rows(exhibit: Exhibit, frame: pd.DataFrame) -> pd.DataFrame:
    """Return the frame with the methods that are `quoted` from the paper above each protocol's rows."""
    rows = []
    for protocol, trained in frame.groupby("protocol", sort=False):
        for method in exhibit.experiment.quoted:
            labels = {"protocol": protocol, "method": method}
            figures = published(exhibit, labels)
            if figures:
                columns = {
                    score_column(subject, metric): value for (subject, metric), value in figures.items()
                }
                rows.append({**labels, **columns, "source": QUOTED, "simulated": False})
        rows += trained.to_dict("records")
    return pd.DataFrame(rows, columns=frame.columns)
