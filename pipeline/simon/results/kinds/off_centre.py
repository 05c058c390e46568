"""`show: off-centre`: how far objects lie from the centre of their images, and the views of the furthest."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from simon.artifacts.artifact import Artifact
from simon.results.exhibits import Exhibit
from simon.results.grid import PlannedGrid
from simon.results.kind import FigureKind
from simon.results.report.content import Content
from simon.results.report.fixation_marks import number_fixation, ring_fixation
from simon.results.report.names import map_models
from simon.results.report.style import new_figure, show_image

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    import xarray as xr
    from matplotlib.axes import Axes
    from matplotlib.figure import SubFigure

_EXAMPLES = 3
_MOST_VIEWS = 4


class OffCentre(FigureKind):
    has_runs = False
    shows_photographs = True

    def inputs(self, grid: PlannedGrid) -> dict[str, Artifact]:
        plan = grid.plan
        return {
            "stimuli": plan.stimuli,
            "mattes": plan.mattes,
            "saliency": plan.saliency,
            "fixations": plan.fixations,
        }

    def details(self, grid: PlannedGrid) -> dict[str, Any]:
        return {
            "views": grid.plan.views.settings,
            "threshold": grid.plan.settings.fixations.threshold,
            "models": map_models(grid.plan.settings),
        }

    def draw(self, root: Path, exhibit: Exhibit) -> Content:
        from simon.artifacts.store import read_finished

        arrays = {stage: read_finished(root / path, stage) for stage, path in exhibit.inputs.items()}
        first_images = _first_training_images(arrays["stimuli"])
        arrays = {stage: array[first_images] for stage, array in arrays.items()}
        frame = _displacements(arrays, exhibit.details["threshold"])
        furthest_first = frame.sort_values(["has_foreground", "displacement"], ascending=False, kind="stable")
        shown = furthest_first.index[:_EXAMPLES].to_numpy()
        frame["shown"] = frame.index.isin(shown)

        figure = new_figure(height=3.3)
        halves = figure.add_gridspec(1, 2, width_ratios=(1, 2.4))
        left = figure.add_subfigure(halves[0])
        right = figure.add_subfigure(halves[1])
        _draw_histogram(left.subplots(), frame.displacement)
        examples = {stage: array[shown] for stage, array in arrays.items()}
        _draw_examples(right, examples, exhibit.details["views"])
        return Content(frame, _notes(exhibit, frame), figure=figure)


def _first_training_images(stimuli: xr.DataArray) -> np.ndarray:
    """Return the position of each training concept's first image, in ascending order."""
    import numpy as np

    training = np.flatnonzero(stimuli.split != "test")
    _, firsts = np.unique(stimuli.concept.values[training], return_index=True)
    return np.sort(training[firsts])


def _displacements(arrays: dict[str, xr.DataArray], threshold: float) -> pd.DataFrame:
    """Return each image's centroid of saliency within the foreground, and its distance from the centre."""
    import numpy as np
    import pandas as pd
    import torch

    from simon.artifacts.store import SHARD_ROWS
    from simon.datasets.common.photographs import distance_from_centre
    from simon.vision.candidates import salient_centroid

    images = arrays["stimuli"].image.values
    centroids = []
    has_foreground = []
    for start in range(0, len(images), SHARD_ROWS):
        block = slice(start, start + SHARD_ROWS)
        foreground = torch.from_numpy(arrays["mattes"][block].values) > threshold
        saliency = torch.from_numpy(arrays["saliency"][block].values)
        centroids += salient_centroid(saliency, foreground).tolist()
        has_foreground += foreground.flatten(1).any(dim=1).tolist()
    frame = pd.DataFrame(centroids, columns=["x", "y"])
    frame.insert(0, "image", images)
    return frame.assign(displacement=distance_from_centre(np.array(centroids)), has_foreground=has_foreground)


def _draw_histogram(panel: Axes, displacements: pd.Series) -> None:
    mean = displacements.mean()
    panel.hist(displacements, bins="auto", rwidth=0.92)
    panel.axvline(mean, color="black", linestyle="--", label=f"Mean {mean:.1f}")
    panel.set(xlabel="Displacement (pixels)", ylabel="Concepts", xlim=(0, None))
    panel.legend(loc="lower center", bbox_to_anchor=(0.5, 1))


def _draw_examples(figure: SubFigure, arrays: dict[str, xr.DataArray], view_settings: dict[str, Any]) -> None:
    """Draw a row for each image: a view from the centre, the image with its fixations, and their views."""
    import numpy as np

    from simon.datasets.common.photographs import CENTRE
    from simon.stages.views.rendering import renderer

    images = arrays["stimuli"].values
    concepts = arrays["stimuli"].concept.values
    fixations = arrays["fixations"].values
    centres = np.full_like(fixations[:, :1], CENTRE)
    points = np.concatenate([centres, fixations[:, :_MOST_VIEWS]], axis=1)
    views = renderer(view_settings)(images, arrays["mattes"].values, points)

    titles = ["Centre view", "Fixations", *(f"View {count}" for count in range(1, points.shape[1]))]
    grid = figure.subplots(len(images), len(titles), squeeze=False)
    for panel, title in zip(grid[0], titles, strict=True):
        panel.set_title(title, fontsize=8)
    for row, (centre_panel, image_panel, *view_panels) in enumerate(grid):
        centre_panel.set_ylabel(concepts[row].replace("_", " "), fontsize=7)
        show_image(image_panel, images[row])
        for count, (x, y) in enumerate(fixations[row], 1):
            number_fixation(image_panel, x, y, count, size=5)
        for panel, view, (x, y) in zip([centre_panel, *view_panels], views[row], points[row], strict=True):
            show_image(panel, view)
            ring_fixation(panel, x, y, size=40)


def _notes(exhibit: Exhibit, frame: pd.DataFrame) -> list[str]:
    notes = [
        "Left: the distance from an image's centre to the centroid of its saliency within the foreground, "
        f"for the first image of each of {len(frame):,} training concepts, with {exhibit.details['models']}. "
        f"The mean is {frame.displacement.mean():.1f} pixels."
    ]
    if exhibit.is_benchmark:
        notes.append("The paper gives 19.1.")
    notes.append(
        f"Right: the {frame.shown.sum()} of these that are furthest off centre. A view from the centre is "
        "beside our fixations and their views."
    )
    return notes


KIND = OffCentre()
