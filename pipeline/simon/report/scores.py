"""An exhibit's runs, as one row of figures for each cell."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simon.errors import listing
from simon.paper.exhibits import Cell, Exhibit
from simon.paper.experiments import label, matches
from simon.report.names import axis_name, value_name
from simon.report.published import MEAN, METRICS, published
from simon.report.statistics import estimate, holm, wilson
from simon.results.scores import read_scores

QUOTED = "quoted from the paper"


def cell_scores(root: Path, cell: Cell) -> list[list[dict[str, Any]]]:
    """By subject, and then by seed."""
    return [[read_scores(root / run) for run in runs] for runs in cell.runs.values()]


def baseline_of(exhibit: Exhibit, cell: Cell) -> int | None:
    """The number of the cell that this one is tested against."""
    wanted = cell.labels | exhibit.experiment.against
    found = (number for number, other in enumerate(exhibit.cells) if matches(other.labels, wanted))
    return None if matches(cell.labels, wanted) else next(found, None)


def score_frame(root: Path, exhibit: Exhibit) -> pd.DataFrame:
    """Seeds are averaged within a subject, since the intervals and tests generalise over subjects."""
    scores = [cell_scores(root, cell) for cell in exhibit.cells]
    accuracies = [
        {metric: np.mean([[run[metric] for run in runs] for runs in own], axis=1) for metric in METRICS}
        for own in scores
    ]
    rows = []
    for cell, own, accuracy in zip(exhibit.cells, scores, accuracies, strict=True):
        gallery = own[0][0]["gallery_size"]
        row: dict[str, Any] = dict(cell.labels)
        for metric, values in accuracy.items():
            mean, low, high, _ = estimate(values)
            low, high = (
                wilson(mean, len(own[0][0]["ranks"])) if len(values) == 1 else np.clip([low, high], 0, 100)
            )
            row |= {metric: mean, f"{metric}_low": low, f"{metric}_high": high}
        for metric in ("pairwise", "mean_rank"):
            row[metric] = np.mean([run[metric] for runs in own for run in runs])
        baseline = baseline_of(exhibit, cell)
        for metric, values in accuracy.items():
            names = (
                f"{metric}_{name}"
                for name in ("difference", "difference_low", "difference_high", "p", "p_holm")
            )
            tested = () if baseline is None else estimate(values - accuracies[baseline][metric])
            row |= dict(zip(names, (*tested, *[np.nan] * 5), strict=False))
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
    if pd.notna(folds := own.folds.iloc[0]):
        notes.append(
            f"{folds:.0f} folds of whole concepts are pooled, and each image is ranked within its own."
        )
    if (own.protocol == "inter").any():
        notes.append(f"An inter-subject model is trained on the other {subjects - 1}.")
    if own.top1_difference.notna().any() and subjects > 1:
        against = exhibit.experiment.against.items()
        baseline = ", ".join(
            f"{axis_name(axis).lower()} {value_name(label(value))}" for axis, value in against
        )
        notes.append(
            f"* marks p < 0.05 against {baseline}, in a paired t-test over subjects with Holm's correction "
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
        groups["" if names.keys() == everyone else f"for {listing(names, most=20)}, "].append(departure)
    changes = "; ".join(who + ", ".join(what) for who, what in sorted(groups.items()))
    notes = [f"Not as published: {changes}."] * bool(changes)
    return notes + [f"Some cells are left out, since {listing(exhibit.left_out, most=20)}."] * bool(
        exhibit.left_out
    )
