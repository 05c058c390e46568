"""An exhibit's runs, as one row of figures for each cell."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simon.core.errors import join_names
from simon.results.exhibits import Cell, Exhibit
from simon.results.experiments import label, matches
from simon.results.galleries import at_size, common_size, image_scores
from simon.results.report.names import axis_name, value_name
from simon.results.report.published import MEAN, METRICS, published
from simon.results.report.statistics import UNTESTED, Estimate, estimate, holm, wilson
from simon.stages.runs.scores import read_scores

QUOTED = "quoted from the paper"
ByRun = list[list[dict[str, Any]]]  # scores by subject, and then by seed


def cell_scores(root: Path, cell: Cell) -> ByRun:
    return [[read_scores(root / run) for run in runs] for runs in cell.runs.values()]


def baseline_of(exhibit: Exhibit, cell: Cell) -> int | None:
    """The number of the cell that this one is tested against."""
    wanted = cell.labels | exhibit.experiment.against
    found = (number for number, other in enumerate(exhibit.cells) if matches(other.labels, wanted))
    return None if matches(cell.labels, wanted) else next(found, None)


def _paired_test(own: ByRun, baseline: ByRun, metric: str, size: int | None) -> Estimate:
    """Test a cell against its baseline over subjects or, with one subject, over the images that both have."""
    if len(own) > 1:
        return estimate(_by_subject(own, metric) - _by_subject(baseline, metric))
    ours, theirs = (
        pd.DataFrame([image_scores(run, metric, size) for run in runs]).mean() for (runs,) in (own, baseline)
    )
    return estimate((ours - theirs).dropna())


def _by_subject(scores: ByRun, metric: str) -> np.ndarray:
    return np.array([np.mean([run[metric] for run in runs]) for runs in scores])


def score_frame(root: Path, exhibit: Exhibit) -> pd.DataFrame:
    """Seeds are averaged within a subject, since the intervals and tests generalise over subjects."""
    as_run = [cell_scores(root, cell) for cell in exhibit.cells]
    size = common_size(run for own in as_run for runs in own for run in runs)
    scores = [[[at_size(run, size) for run in runs] for runs in own] for own in as_run]
    rows = []
    for cell, own in zip(exhibit.cells, scores, strict=True):
        gallery, accuracy = (
            own[0][0]["gallery_size"],
            {metric: _by_subject(own, metric) for metric in METRICS},
        )
        row: dict[str, Any] = dict(cell.labels)
        for metric, values in accuracy.items():
            mean, low, high, _ = estimate(values)
            low, high = (
                wilson(mean, len(own[0][0]["ranks"])) if len(own) == 1 else np.clip([low, high], 0, 100)
            )
            row |= {metric: mean, f"{metric}_low": low, f"{metric}_high": high}
        row |= {metric: _by_subject(own, metric).mean() for metric in ("pairwise", "mean_rank")}
        baseline = baseline_of(exhibit, cell)
        for metric in METRICS:
            tested = UNTESTED if baseline is None else _paired_test(own, scores[baseline], metric, size)
            names = ("difference", "difference_low", "difference_high", "p", "p_holm")
            row |= {f"{metric}_{name}": value for name, value in zip(names, (*tested, np.nan), strict=True)}
        printed = published(exhibit, cell.labels)
        row |= {f"published_{metric}": printed.get((MEAN, metric), np.nan) for metric in METRICS}
        for number, subject in enumerate(cell.runs):
            row |= {f"{subject}_{metric}": values[number] for metric, values in accuracy.items()}
        if "calibration.share" in cell.labels:
            row["minutes"] = np.mean(
                [run.get("calibration", {}).get("minutes", np.nan) for runs in own for run in runs]
            )
        row |= {
            "subjects": len(own),
            "seeds": len(exhibit.seeds),
            "gallery_size": gallery,
            "galleries_differ": size is not None,
            "confounded_by_time": any(run.get("confounded_by_time") for runs in own for run in runs),
            "folds": own[0][0]["folds"],
            "uses_test_images": own[0][0]["selection"]["uses_test_images"],
            "departures": "; ".join(cell.departures),
            "source": "trained here",
            "simulated": exhibit.simulated,
        }
        rows.append(row)
    frame = pd.DataFrame(rows)
    for metric in METRICS:
        frame[f"{metric}_p_holm"] = holm(frame[f"{metric}_p"])
    return _with_quoted(exhibit, frame)


def _with_quoted(exhibit: Exhibit, frame: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for protocol, own in frame.groupby("protocol", sort=False):
        for method in exhibit.experiment.quoted:
            labels = {"protocol": protocol, "method": method}
            if printed := published(exhibit, labels):
                figures = {m if who == MEAN else f"{who}_{m}": value for (who, m), value in printed.items()}
                rows.append(labels | figures | {"source": QUOTED, "simulated": False})
        rows += own.to_dict("records")
    return pd.DataFrame(rows, columns=frame.columns)


def statistics_notes(exhibit: Exhibit, frame: pd.DataFrame) -> list[str]:
    own = frame[frame.source != QUOTED]
    subjects, gallery = int(own.subjects.iloc[0]), int(own.gallery_size.iloc[0])
    seeds = f"{len(exhibit.seeds)} seeds" if len(exhibit.seeds) > 1 else f"seed {exhibit.seeds[0]}"
    notes = [
        f"Percent among {gallery} images, where chance is {100 / gallery:.1f} for top-1. "
        + (
            f"Means over {subjects} subjects and {seeds}, with 95% intervals over subjects."
            if subjects > 1
            else f"One subject and {seeds}, with 95% intervals over images."
        )
    ]
    if own.galleries_differ.any():
        notes.append(
            "The galleries differ in size, so every score is that among the smallest: the exact mean over "
            "all ways to draw that many images."
        )
    if own.confounded_by_time.any():
        notes.append("In some runs time alone predicts the image, so their scores are not above chance.")
    if pd.notna(folds := own.folds.iloc[0]):
        notes.append(
            f"{folds:.0f} folds of whole concepts are pooled, and each image is ranked within its own."
        )
    if (own.protocol == "inter").any():
        notes.append(f"An inter-subject model is trained on the other {subjects - 1}.")
    if own.top1_difference.notna().any():
        against, unit = exhibit.experiment.against.items(), "subjects" if subjects > 1 else "images"
        baseline = ", ".join(
            f"{axis_name(axis).lower()} {value_name(label(value))}" for axis, value in against
        )
        notes.append(
            f"* marks p < 0.05 against {baseline}, in a paired t-test over {unit} with Holm's correction "
            "within each metric."
        )
    if (frame.source == QUOTED).any():
        notes.append("† marks figures that are quoted from the paper, with its mean of ten subjects.")
    if own.uses_test_images.any():
        notes.append("‡ marks runs whose epoch was chosen on the test images.")
    return notes


def provenance_notes(exhibit: Exhibit) -> list[str]:
    """What was left out, and what differs from each method as it is defined."""
    methods = defaultdict[str, dict[str, None]](dict)
    for cell in exhibit.cells:
        for departure in cell.departures:
            methods[departure][value_name(cell.labels.get("method", "simon"))] = None
    everyone = {value_name(cell.labels.get("method", "simon")) for cell in exhibit.cells}
    groups = defaultdict[str, list[str]](list)
    for departure, names in methods.items():
        groups["" if names.keys() == everyone else f"for {join_names(names, most=20)}, "].append(departure)
    changes = "; ".join(who + ", ".join(what) for who, what in sorted(groups.items()))
    notes = [f"Not as published: {changes}."] * bool(changes)
    return notes + [f"Some cells are left out, since {join_names(exhibit.left_out, most=20)}."] * bool(
        exhibit.left_out
    )
