"""Draws what was retrieved for some test images. A kind chooses them by a rule, so that nobody picks them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simon.artifacts.store import read_finished
from simon.results.exhibits import Cell, Exhibit
from simon.results.report.content import Content
from simon.results.report.names import value_name
from simon.results.report.style import PAGE_INCHES, new_figure, show_image
from simon.stages.runs.scores import read_scores

MOST_EXAMPLES = 6
_GAP = 0.08  # before each run's images, as a share of an image's width


class Retrievals(NamedTuple):
    """What the run of a cell's first subject and seed retrieved."""

    name: str
    protocol: str
    subject: str
    ranks: pd.Series  # of each test image, in the gallery's order
    distances: pd.DataFrame  # (seen image, image of the gallery)


def read_retrievals(root: Path, exhibit: Exhibit, cell: Cell) -> Retrievals:
    subject = next(iter(cell.runs))
    run = root / cell.runs[subject][0]
    compared_values = [value_name(cell.labels[axis]) for axis in exhibit.experiment.against]
    return Retrievals(
        name=", ".join(compared_values) or value_name(cell.method),
        protocol=cell.labels["protocol"],
        subject=subject,
        ranks=pd.Series(read_scores(run)["ranks"]),
        distances=read_finished(run, "distances").to_pandas(),
    )


def evenly_spaced(images: pd.Index) -> list[str]:
    """Return up to MOST_EXAMPLES of the images, from the first to the last."""
    places = np.linspace(0, len(images) - 1, min(MOST_EXAMPLES, len(images)))
    return list(images[np.unique(places.round().astype(int))])


def retrieval_content(
    root: Path, exhibit: Exhibit, runs: list[Retrievals], examples: list[str], rule: str
) -> Content:
    """Return a figure with a row for each example. `rule` is a sentence that says how they were chosen."""
    count = _count_shown(runs)
    rows = []
    for image in examples:
        for run in runs:
            rows.append((run.subject, image, run.name, run.ranks[image], *_nearest(run, image, count)))
    places = [f"top{place}" for place in range(1, count + 1)]
    frame = pd.DataFrame(rows, columns=["subject", "image", "method", "rank", *places])
    stimuli = read_finished(root / exhibit.inputs["stimuli"], "stimuli")
    note = (
        f"{value_name(runs[0].protocol)}, {runs[0].subject}, seed {exhibit.seeds[0]}. {rule} "
        "A red frame marks the image that was seen."
    )
    return Content(frame, [note], figure=_draw(stimuli, runs, examples, count))


def _count_shown(runs: list[Retrievals]) -> int:
    """Return how many of each run's best matches are shown. Images of another fold have no distance."""
    room = 5 if len(runs) == 1 else 3
    smallest_gallery = min(int(np.isfinite(run.distances).sum(axis=1).min()) for run in runs)
    return min(room, smallest_gallery)


def _nearest(run: Retrievals, image: str, count: int) -> list[str]:
    return list(run.distances.loc[image].nsmallest(count).index)


def _draw(stimuli: xr.DataArray, runs: list[Retrievals], examples: list[str], count: int) -> Figure:
    side = PAGE_INCHES / (1 + count * len(runs) + 0.6)
    figure = new_figure(height=len(examples) * (side + 0.12) + 0.7)
    if not examples:
        figure.text(0.5, 0.4, "No image fits the rule.", ha="center")
        return figure
    widths = [1.0]
    for _ in runs:
        widths += [_GAP] + [1.0] * count
    grid = figure.subplots(len(examples), len(widths), squeeze=False, width_ratios=widths)
    for row, (image, (seen_panel, *other_panels)) in enumerate(zip(examples, grid, strict=True)):
        has_titles = row == 0
        _show(seen_panel, stimuli.sel(image=image), "Seen" if has_titles else "", is_framed=False)
        seen_panel.set_ylabel("Rank " + " and ".join(str(run.ranks[image]) for run in runs), fontsize=7)
        remaining_panels = iter(other_panels)
        for run in runs:
            next(remaining_panels).set_axis_off()  # This one is the gap.
            for place, match in enumerate(_nearest(run, image, count), 1):
                title = f"{run.name}, {place}" if has_titles else ""
                _show(next(remaining_panels), stimuli.sel(image=match), title, is_framed=match == image)
    return figure


def _show(panel: Axes, stimulus: xr.DataArray, title: str, is_framed: bool) -> None:
    show_image(panel, stimulus)
    panel.set_xlabel(stimulus.concept.item().replace("_", " ")[:20], fontsize=6.5, labelpad=2)
    panel.set_title(title, fontsize=8)
    panel.spines[:].set(visible=is_framed, color="#D62728", linewidth=2.5)
