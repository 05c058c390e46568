"""Every method in order of accuracy, with its cost and what its authors published."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd

from simon.artifacts.records import DONE, read_record
from simon.results.exhibits import Exhibit
from simon.results.report.names import p_text, value_name
from simon.results.report.published import METRICS
from simon.results.report.scores import score_frame, statistics_notes
from simon.results.report.sheet import Sheet
from simon.results.report.tables import Entry, Table, mean_entry, number, span


def _seconds(root: Path, paths: list[str]) -> float:
    """NaN if one is gone, as the stimuli of a clone are."""
    return sum(
        read_record(root / path, only=DONE)["seconds"] if (root / path).exists() else np.nan for path in paths
    )


def leaderboard_sheet(root: Path, exhibit: Exhibit) -> Sheet:
    frame = score_frame(root, exhibit)
    frame["training_seconds"] = [
        _seconds(root, cell.trainings) / sum(map(len, cell.runs.values())) for cell in exhibit.cells
    ]
    frame["embedding_seconds"] = [_seconds(root, cell.embeddings) for cell in exhibit.cells]
    lines = Path(__file__).with_name("published_methods.csv").read_text().splitlines()
    theirs = {row["method"]: row for row in csv.DictReader(lines) if exhibit.is_benchmark}
    printed = [theirs.get(method, {}) for method in frame.method]
    frame["published_top1"] = [
        float(row.get(p) or "nan") for row, p in zip(printed, frame.protocol, strict=True)
    ]
    for column in ("published_epoch", "published_note"):
        frame[column] = [row.get(column, "") for row in printed]
    frame.insert(
        1, "rank", frame.top1.round(6).groupby(frame.protocol).rank(ascending=False, method="min").astype(int)
    )
    frame = frame.sort_values(["protocol", "rank"], ascending=[False, True], kind="stable").drop(
        columns="published_top5"
    )

    headings = ["Top-1", "Top-5", "Difference", "Holm's p", "Training (s)", "Embedding (s)"]
    headings += ["Published", "Its epoch"] * exhibit.is_benchmark
    rows: list[tuple[tuple[str, ...], list[Entry]]] = []
    for row in frame.to_dict("records"):
        tested = pd.notna(row["top1_difference"])
        entries = [
            *(mean_entry(row, metric)._replace(published="") for metric in METRICS),
            Entry(
                number(row["top1_difference"], "+"),
                f"[{span(row['top1_difference_low'], row['top1_difference_high'])}]" * tested,
            ),
            Entry(p_text(row["top1_p_holm"]) * tested),
            Entry(number(row["training_seconds"])),
            Entry(number(row["embedding_seconds"])),
            Entry(number(row["published_top1"]), row["published_note"] * pd.notna(row["published_top1"])),
            Entry(row["published_epoch"]),
        ]
        rows.append(
            (
                (value_name(row["protocol"]), f"{row['rank']}. {value_name(row['method'])}"),
                entries[: len(headings)],
            )
        )
    notes = [
        *statistics_notes(exhibit, frame),
        "Training is the time of one result, with all its candidates and members. Embedding is paid "
        "once for all subjects, and leaves out mattes and saliency. "
        "A job that was resumed counts only its last attempt.",
        *["Simulated EEG cannot rank methods, so this order means nothing."] * exhibit.simulated,
    ]
    return Sheet(frame, notes, Table(["Protocol", "Method"], [(name,) for name in headings], rows))
