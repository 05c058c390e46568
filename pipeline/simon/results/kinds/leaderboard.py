"""`show: leaderboard`: every method in order of accuracy, with its cost and what its authors published."""

from __future__ import annotations

from math import isnan, nan
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simon.artifacts.artifact import of_stage
from simon.artifacts.records import read_notes
from simon.results.exhibits import Exhibit
from simon.results.experiments import Experiment
from simon.results.fairness import unfairness
from simon.results.grid import CellSettings, PlannedCell, PlannedGrid
from simon.results.kind import Kind
from simon.results.leave_out import LeftOutError
from simon.results.report.content import Content
from simon.results.report.names import interval_text, number, p_text, value_name
from simon.results.report.published import METRICS, published_methods
from simon.results.report.tables import Entry, Headings, Table

if TYPE_CHECKING:
    import pandas as pd


class Leaderboard(Kind):
    def check_experiment(self, experiment: Experiment) -> None:
        if experiment.axes.keys() != {"protocol", "method"}:
            raise ValueError("a leaderboard's grid varies the method, and nothing else.")

    def check_cell(self, cell: CellSettings) -> None:
        for model in cell.models:
            reason = unfairness(model.settings, cell.protocol)
            if reason:
                raise LeftOutError(f"some {cell.protocol}-subject runs {reason}")

    def details(self, grid: PlannedGrid) -> dict[str, Any]:
        """Return, for each cell, the artifacts whose time is its cost. None is built again for that."""
        return {
            "trainings": [_paths_of_stage("runs", cell) for cell in grid.cells],
            "embeddings": [_paths_of_stage("embeddings", cell) for cell in grid.cells],
        }

    def draw(self, root: Path, exhibit: Exhibit) -> Content:
        from simon.results.report.notes import statistics_notes
        from simon.results.report.score_frame import score_frame

        frame = score_frame(root, exhibit)
        frame = _with_costs(root, exhibit, frame)
        frame = _with_authors_figures(exhibit, frame)
        frame = _ranked(frame)
        notes = statistics_notes(exhibit, frame)
        notes.append(
            "Training is the time of one result, with all its candidates and members. Embedding is paid "
            "once for all subjects, and leaves out mattes and saliency. "
            "A job that was resumed counts only its last attempt."
        )
        if exhibit.simulated:
            notes.append("Simulated EEG cannot rank methods, so this order means nothing.")
        return Content(frame, notes, _table(exhibit, frame))


def _paths_of_stage(stage: str, cell: PlannedCell) -> list[str]:
    return [artifact.path for artifact in of_stage(stage, cell.all_runs)]


def _with_costs(root: Path, exhibit: Exhibit, frame: pd.DataFrame) -> pd.DataFrame:
    training = []
    for cell, paths in zip(exhibit.cells, exhibit.details["trainings"], strict=True):
        training.append(_seconds(root, paths) / len(cell.run_paths))
    embedding = [_seconds(root, paths) for paths in exhibit.details["embeddings"]]
    return frame.assign(training_seconds=training, embedding_seconds=embedding)


def _seconds(root: Path, paths: list[str]) -> float:
    """Return how long these artifacts took to build, or NaN if one is not in the workspace."""
    if not all((root / path).exists() for path in paths):
        return nan
    return float(sum(read_notes(root / path)["seconds"] for path in paths))


def _with_authors_figures(exhibit: Exhibit, frame: pd.DataFrame) -> pd.DataFrame:
    """Return the frame with the figures of each method's own paper in place of the SIMON paper's."""
    by_method = published_methods() if exhibit.is_benchmark else {}
    papers = [by_method.get(method, {}) for method in frame.method]
    top1 = [paper.get(protocol) for paper, protocol in zip(papers, frame.protocol, strict=True)]
    return frame.drop(columns="published_top5").assign(
        published_top1=[float(text) if text else nan for text in top1],
        published_epoch=[paper.get("published_epoch", "") for paper in papers],
        published_note=[paper.get("published_note", "") for paper in papers],
    )


def _ranked(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the frame in order of top-1 within each protocol, with intra first and a column of ranks."""
    top1 = frame.top1.round(6)  # Equal scores can differ in their last bits, and must still tie.
    ranked = frame.copy()
    ranked.insert(1, "rank", top1.groupby(frame.protocol).rank(ascending=False, method="min").astype(int))
    return ranked.sort_values(["protocol", "rank"], ascending=[False, True], kind="stable")


def _table(exhibit: Exhibit, frame: pd.DataFrame) -> Table:
    from simon.results.report.score_tables import mean_entry

    headings = ["Top-1", "Top-5", "Difference", "Holm's p", "Training (s)", "Embedding (s)"]
    if exhibit.is_benchmark:
        headings += ["Published", "Its epoch"]
    rows: list[tuple[Headings, list[Entry]]] = []
    for row in frame.to_dict("records"):
        entries = [mean_entry(row, metric)._replace(published="") for metric in METRICS]
        entries += _test_entries(row)
        entries += [Entry(number(row["training_seconds"])), Entry(number(row["embedding_seconds"]))]
        if exhibit.is_benchmark:
            entries += [_published_entry(row), Entry(row["published_epoch"])]
        labels = (value_name(row["protocol"]), f"{row['rank']}. {value_name(row['method'])}")
        rows.append((labels, entries))
    return Table(["Protocol", "Method"], [(heading,) for heading in headings], rows)


def _test_entries(row: dict[str, Any]) -> list[Entry]:
    """Return the difference from the baseline and its p, which are blank for the baseline itself."""
    if isnan(row["top1_difference"]):
        return [Entry(), Entry()]
    interval = interval_text(row["top1_difference_low"], row["top1_difference_high"])
    difference = Entry(number(row["top1_difference"], signed=True), f"[{interval}]")
    return [difference, Entry(p_text(row["top1_p_holm"]))]


def _published_entry(row: dict[str, Any]) -> Entry:
    if isnan(row["published_top1"]):
        return Entry()
    return Entry(number(row["published_top1"]), row["published_note"])


KIND = Leaderboard()
