"""Whether a run agrees with each published figure, within sampling error."""

from pathlib import Path

import pandas as pd

from simon.datasets.things_eeg2.addresses import PUBLISHED_SUBJECTS
from simon.datasets.things_eeg2.layout import PUBLISHED_IMAGES
from simon.results.exhibits import Exhibit
from simon.results.report.published import MEAN, published
from simon.results.report.scores import QUOTED, provenance_notes, score_frame
from simon.results.report.statistics import sampling_margin
from simon.results.report.tables import number

AGREES, DIFFERS = "agrees", "differs"
_COLUMNS = ["cell", "subject", "metric", "ours", "published", "margin", "verdict"]


def compare(root: Path, exhibit: Exhibit) -> pd.DataFrame:
    """A row for each published figure of a cell that is built."""
    built = {part.path for part in exhibit.needs if part.is_finished(root)} if exhibit.needs else None
    cells = [
        cell
        for cell in exhibit.cells
        if published(exhibit, cell.labels)
        and (built is None or all(run in built for runs in cell.runs.values() for run in runs))
    ]
    frame = score_frame(root, exhibit.model_copy(update={"cells": cells})) if cells else pd.DataFrame()
    rows = []
    for row in (row for row in frame.to_dict("records") if row["source"] != QUOTED):
        labels, subjects = {axis: row[axis] for axis in exhibit.experiment.axes}, list(cells[0].runs)
        for (who, metric), theirs in published(exhibit, labels).items():
            if who in (MEAN, *subjects):
                ours = row[metric if who == MEAN else f"{who}_{metric}"]
                needs_all = who == MEAN or labels["protocol"] == "inter"
                obstacle = _obstacle(exhibit, row["gallery_size"], subjects if needs_all else None)
                reach = sampling_margin(
                    ours, theirs, row["gallery_size"] * (len(subjects) if who == MEAN else 1)
                )
                verdict = (
                    f"no verdict: {obstacle}"
                    if obstacle
                    else DIFFERS
                    if abs(ours - theirs) > reach
                    else AGREES
                )
                rows.append((" ".join(labels.values()), who, metric, ours, theirs, reach, verdict))
    return pd.DataFrame(rows, columns=_COLUMNS)


def _obstacle(exhibit: Exhibit, gallery_size: int, subjects: list[str] | None) -> str:
    if exhibit.simulated:
        return "simulated"
    if gallery_size != PUBLISHED_IMAGES["test"]:
        return "another gallery"
    return "not the ten subjects" if subjects not in (None, PUBLISHED_SUBJECTS) else ""


def tally(compared: pd.DataFrame) -> str:
    return ", ".join(f"{verdict} ({count})" for verdict, count in compared.verdict.value_counts().items())


def check_text(root: Path, exhibits: list[Exhibit]) -> tuple[str, bool]:
    """What `simon check` prints, and whether any figure differs."""
    parts, differs = [], False
    for exhibit in exhibits:
        printed = [
            " ".join(cell.labels.values()) for cell in exhibit.cells if published(exhibit, cell.labels)
        ]
        if not printed:
            continue
        compared = compare(root, exhibit)
        lines = [f"{exhibit.name}: {exhibit.experiment.title}"]
        if len(compared):
            formats = {"ours": number, "published": number, "margin": number}
            lines += [
                compared.to_string(index=False, formatters=formats, na_rep="n/a"),
                f"In all: {tally(compared)}.",
            ]
            lines += provenance_notes(exhibit)
        if missing := len(set(printed) - set(compared.cell)):
            lines.append(f"{missing} cells are not built. Run `snakemake --cores 8 {exhibit.files[0]}`.")
        parts.append("\n".join(lines))
        differs |= bool((compared.verdict == DIFFERS).any())
    return "\n\n".join(parts) or "The paper gives no figures for these cells.", differs
