"""`show: real-use`: accuracy with few trials, and with other sizes of gallery."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from simon.artifacts.artifact import Artifact, of_stage
from simon.core.errors import SimonError
from simon.results.exhibits import Exhibit
from simon.results.grid import CellSettings, PlannedGrid
from simon.results.kind import FigureKind
from simon.results.leave_out import LeftOutError
from simon.results.report.content import Content
from simon.results.report.names import counted, number, value_name
from simon.results.report.published import METRICS
from simon.results.report.style import new_figure
from simon.results.report.tables import Table, plain_table

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class RealUse(FigureKind):
    def check_cell(self, cell: CellSettings) -> None:
        if cell.plan.folds:
            raise LeftOutError("it needs a test split that the saved model was not trained on")

    def check_grid(self, grid: PlannedGrid) -> None:
        runs = [run for cell in grid.cells for run in cell.all_runs]
        if not all(run.settings["keeps_weights"] for run in runs):
            raise SimonError("`show: real-use` needs the weights, which only a method's own results keep.")

    def inputs(self, grid: PlannedGrid) -> dict[str, Artifact]:
        """Return each subject's single trials, and the embeddings that the galleries are made from."""
        inputs = {}
        for index, cell in enumerate(grid.cells):
            for subject in cell.runs:
                inputs[f"trials/{index}/{subject}"] = cell.plan.epochs(subject, cell.protocol, average=False)
            for embeddings in of_stage("embeddings", cell.all_runs):
                inputs[f"embeddings/{embeddings.key}"] = embeddings
        return inputs

    def draw(self, root: Path, exhibit: Exhibit) -> Content:
        frame = _means_over_subjects(_accuracies(root, exhibit), subjects=len(exhibit.cells[0].runs))
        note = (
            "Top-1 in percent, as the mean over subjects. Left: among all test images, with 95% intervals. "
            "Each image's test trials are split at random into groups, and each group's average is a query. "
            "Right: the exact mean over all smaller galleries that hold the image."
        )
        return Content(frame, [note], _table(frame), figure=_figure(frame))


def _accuracies(root: Path, exhibit: Exhibit) -> pd.DataFrame:
    """Return top-1 and top-5 of each cell and subject, by the number of trials and the gallery's size."""
    import pandas as pd

    from simon.results.single_trials import accuracy_by_trials

    frames = []
    for index, cell in enumerate(exhibit.cells):
        name = ", ".join(map(value_name, cell.labels.values()))
        for subject, runs in cell.runs.items():
            trials = exhibit.inputs[f"trials/{index}/{subject}"]
            frames.append(accuracy_by_trials(root, runs[0], trials).assign(cell=name))
    return pd.concat(frames)


def _means_over_subjects(accuracies: pd.DataFrame, subjects: int) -> pd.DataFrame:
    """Return the means and their intervals, for the counts of trials and images that every subject has."""
    import pandas as pd

    from simon.results.report.statistics import estimate

    rows = []
    for (cell, trials, size), group in accuracies.groupby(["cell", "trials", "gallery_size"], sort=False):
        if len(group) == subjects:
            row = {"cell": cell, "trials": trials, "gallery_size": size}
            for metric in METRICS:
                mean, low, high, _ = estimate(group[metric])
                row |= {metric: mean, f"{metric}_low": low, f"{metric}_high": high}
            rows.append(row)
    frame = pd.DataFrame(rows)
    percentages = frame.columns.drop(["cell", "trials", "gallery_size"])
    frame[percentages] = frame[percentages].clip(0, 100)
    return frame


def _table(frame: pd.DataFrame) -> Table:
    rows = []
    for (cell, trials), group in frame.groupby(["cell", "trials"], sort=False):
        by_size = {f"Among {row.gallery_size}": number(row.top1) for row in group.itertuples()}
        rows.append({"Model": cell, "Trials": str(trials), **by_size})
    return plain_table(["Model", "Trials"], rows)


def _figure(frame: pd.DataFrame) -> Figure:
    cells = frame.groupby("cell", sort=False)
    figure = new_figure(height=2.4 * len(cells) + 0.3)
    grid = figure.subplots(len(cells), 2, squeeze=False)
    for (cell, rows), (left, right) in zip(cells, grid, strict=True):
        _draw_by_trials(left, cell, rows)
        _draw_by_gallery_size(right, cell, rows)
    return figure


def _draw_by_trials(panel: Axes, title: str, rows: pd.DataFrame) -> None:
    largest = rows[rows.gallery_size == rows.gallery_size.max()]
    errors = [(largest.top1_low - largest.top1).abs(), (largest.top1_high - largest.top1).abs()]
    panel.errorbar(largest.trials, largest.top1, errors, fmt="o-", ms=3.5, elinewidth=0.6)
    _label(panel, title, "Averaged trials", ticks=sorted(rows.trials.unique()))


def _draw_by_gallery_size(panel: Axes, title: str, rows: pd.DataFrame) -> None:
    counts = sorted(rows.trials.unique())
    fewest, middle, most = counts[0], counts[len(counts) // 2], counts[-1]
    for count in sorted({fewest, middle, most}, reverse=True):
        line = rows[rows.trials == count]
        panel.plot(line.gallery_size, line.top1, "o-", ms=3.5, label=counted(count, "trial"))
    sizes = rows.gallery_size.unique()
    panel.plot(sizes, 100 / sizes, ":", color="0.3", label="Chance")
    panel.legend(loc="upper left", bbox_to_anchor=(1, 1))
    _label(panel, title, "Images in the gallery", ticks=sizes)


def _label(panel: Axes, title: str, x_label: str, ticks: Sequence[int]) -> None:
    panel.set(xscale="log", xlabel=x_label, ylabel="Top-1 accuracy (%)", title=title, ylim=(0, None))
    panel.set_xticks(ticks, map(str, ticks))
    panel.minorticks_off()
    panel.grid(axis="y")


KIND = RealUse()
