"""Figures of what was retrieved. The examples follow from a rule, so that nobody picks them."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from simon.artifacts.store import read_finished
from simon.results.exhibits import Cell, Exhibit
from simon.results.report.names import value_name
from simon.results.report.offsets import pair_of
from simon.results.report.sheet import PAGE_INCHES, Sheet, show_image
from simon.stages.runs.scores import read_scores

_ROWS = 6


def _evenly(images: pd.Index) -> list[str]:
    return list(
        images[np.unique(np.linspace(0, len(images) - 1, min(_ROWS, len(images))).round().astype(int))]
    )


def _choose(show: str, ranks: list[pd.Series], names: list[str]) -> tuple[list[str], str]:
    """The examples, and the rule in words."""
    if show == "successes":
        hits = ranks[0].index[ranks[0] == 1]
        return _evenly(hits), f"Evenly spaced, in the gallery's order, among the {len(hits)} ranked first."
    if show == "failures":
        misses = ranks[0][ranks[0] > 1].sort_values(kind="stable").index
        return _evenly(
            misses
        ), f"Evenly spaced, from best rank to worst, among the {len(misses)} not ranked first."
    lead = (1 / ranks[0] - 1 / ranks[1]).sort_values(ascending=False, kind="stable")
    chosen = [*lead[lead > 0].index[: _ROWS // 2], *lead[lead < 0].index[-_ROWS // 2 :]]
    return chosen, (
        f"Up to {_ROWS // 2} images on which {names[0]} leads most in reciprocal rank, and then as many on "
        f"which {names[1]} does. They lead on {(lead > 0).sum()} and {(lead < 0).sum()} images in all."
    )


def _name(exhibit: Exhibit, cell: Cell) -> str:
    return ", ".join(value_name(cell.labels[axis]) for axis in exhibit.experiment.against) or value_name(
        cell.labels.get("method", "simon")
    )


def retrieval_sheet(root: Path, exhibit: Exhibit) -> Sheet:
    cells = list(pair_of(exhibit)) if exhibit.experiment.compares_two else exhibit.cells[:1]
    subject, names = next(iter(cells[0].runs)), [_name(exhibit, cell) for cell in cells]
    runs = [root / cell.runs[subject][0] for cell in cells]
    ranks = [pd.Series(read_scores(run)["ranks"]) for run in runs]
    distances = [read_finished(run, "distances").to_pandas() for run in runs]
    chosen, rule = _choose(exhibit.experiment.show, ranks, names)
    count = min(5 if len(cells) == 1 else 3, *(int(np.isfinite(near).sum(1).min()) for near in distances))
    places = [f"top{place + 1}" for place in range(count)]
    frame = pd.DataFrame(
        [
            (subject, image, name, rank[image], *near.loc[image].nsmallest(count).index)
            for image in chosen
            for name, rank, near in zip(names, ranks, distances, strict=True)
        ],
        columns=["subject", "image", "method", "rank", *places],
    )

    stimuli = read_finished(root / exhibit.images["stimuli"], "stimuli")
    side = PAGE_INCHES / (1 + count * len(cells) + 0.6) if chosen else 0
    figure = Figure(figsize=(PAGE_INCHES, len(chosen) * (side + 0.12) + 0.7))
    if not chosen:
        figure.text(0.5, 0.4, "No image fits the rule.", ha="center")
    widths = [1, *[0.08, *[1] * count] * len(cells)]  # the narrow ones are gaps
    grid: Any = (
        figure.subplots(len(chosen), len(widths), squeeze=False, width_ratios=widths) if chosen else []
    )
    for row, (image, panels) in enumerate(zip(chosen, grid, strict=True)):
        own = frame[frame.image == image]
        shown = [image, *(name for found in own[places].values for name in (None, *found))]
        titles = ["Seen", *(f"{name}, {place}" for name in names for place in range(count + 1))]
        for column, (panel, candidate) in enumerate(zip(panels, shown, strict=True)):
            if candidate is None:
                panel.set_axis_off()
                continue
            show_image(panel, stimulus := stimuli.sel(image=candidate))
            panel.set_xlabel(stimulus.concept.item().replace("_", " ")[:20], fontsize=6.5, labelpad=2)
            panel.set_title(titles[column] * (row == 0), fontsize=8)
            panel.spines[:].set(visible=column > 0 and candidate == image, color="#D62728", linewidth=2.5)
        panels[0].set_ylabel(f"Rank {' and '.join(map(str, own['rank']))}", fontsize=7)
    protocol = value_name(cells[0].labels["protocol"])
    notes = [
        f"{protocol}, {subject}, seed {exhibit.seeds[0]}. {rule} A red frame marks the image that was seen."
    ]
    return Sheet(frame, notes, figure=figure)
