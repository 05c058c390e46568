"""What the mattes and saliency say by themselves: Figure 1, and the threshold's stability."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
import xarray as xr
from matplotlib.figure import Figure, SubFigure

from simon.artifacts.store import SHARD_ROWS, read_finished
from simon.datasets.photographs import CENTRE, distance_from_centre
from simon.results.exhibits import Exhibit
from simon.results.report.fixation_marks import number_fixation, ring_fixation
from simon.results.report.sheet import PAGE_INCHES, Sheet, show_image
from simon.results.report.tables import plain_table
from simon.vision.fixations import salient_centroid
from simon.vision.views import render_views

_EXAMPLES = 3
_MOST_VIEWS = 4
_THRESHOLDS = (0.1, 0.3, 0.4, 0.5, 0.6, 0.7, 0.9)


def _blocks(count: int) -> list[slice]:
    return [slice(start, start + SHARD_ROWS) for start in range(0, count, SHARD_ROWS)]


def threshold_sheet(root: Path, exhibit: Exhibit) -> Sheet:
    mattes = read_finished(root / exhibit.images["mattes"], "mattes")
    blocks = (mattes[rows].values for rows in _blocks(len(mattes)))
    counts = [
        np.transpose([[np.count_nonzero(m > t) for m in block] for t in _THRESHOLDS]) for block in blocks
    ]
    area = pd.DataFrame(100 * np.concatenate(counts) / mattes[0].size, columns=_THRESHOLDS)
    measures = {f"Foreground at a threshold of {t}": (area[t], np.nan, np.nan) for t in _THRESHOLDS[1:-1]}
    measures["Difference between 0.3 and 0.7"] = (area[0.3] - area[0.7], 0.4463, 0.9261)
    measures["Uncertain pixels, from 0.1 to 0.9"] = (area[0.1] - area[0.9], 1.1385, np.nan)
    frame = pd.DataFrame(
        [(name, shares.mean(), shares.std(), *printed) for name, (shares, *printed) in measures.items()],
        columns=["measure", "mean", "sd", "published_mean", "published_sd"],
    ).iloc[:, : 5 if exhibit.is_benchmark else 3]
    headings = ("Measure", "Mean", "SD", "Published mean", "Published SD")
    texts = [[name, *("" if np.isnan(v) else f"{v:.2f}" for v in values)] for name, *values in frame.values]
    notes = [
        f"Percent of an image's area, over {len(mattes):,} images, with {exhibit.image_settings['models']}.",
        *["The paper does not say which interval it calls uncertain."] * exhibit.is_benchmark,
    ]
    table = plain_table(["Measure"], [dict(zip(headings, row, strict=False)) for row in texts])
    return Sheet(frame.assign(images=len(mattes)), notes, table)


def off_centre_sheet(root: Path, exhibit: Exhibit) -> Sheet:
    arrays = {stage: read_finished(root / path, stage) for stage, path in exhibit.images.items()}
    stimuli = arrays["stimuli"]
    training = np.flatnonzero(stimuli.split != "test")
    firsts = np.sort(training[np.unique(stimuli.concept.values[training], return_index=True)[1]])
    centroids, has_foreground = [], []
    for rows in _blocks(len(firsts)):
        mattes, saliency = (
            torch.from_numpy(arrays[name][firsts[rows]].values) for name in ("mattes", "saliency")
        )
        foreground = mattes > exhibit.image_settings["threshold"]
        centroids += salient_centroid(saliency, foreground).tolist()
        has_foreground += foreground.flatten(1).any(1).tolist()
    frame = pd.DataFrame(centroids, columns=["x", "y"]).assign(
        displacement=distance_from_centre(np.array(centroids)), has_foreground=has_foreground
    )
    frame.insert(0, "image", stimuli.image.values[firsts])
    chosen = frame.sort_values(["has_foreground", "displacement"], ascending=False, kind="stable").index[
        :_EXAMPLES
    ]
    frame["shown"] = frame.index.isin(chosen)

    figure = Figure(figsize=(PAGE_INCHES, 3.3))
    halves = figure.add_gridspec(1, 2, width_ratios=(1, 2.4))
    left, right = figure.add_subfigure(halves[0]), figure.add_subfigure(halves[1])
    panel = left.subplots()
    panel.hist(frame.displacement, bins="auto", rwidth=0.92)
    panel.axvline(mean := frame.displacement.mean(), color="black", linestyle="--", label=f"Mean {mean:.1f}")
    panel.set(xlabel="Displacement (pixels)", ylabel="Concepts", xlim=(0, None))
    panel.legend(loc="lower center", bbox_to_anchor=(0.5, 1))
    _draw_examples(right, {stage: array[firsts[chosen]] for stage, array in arrays.items()}, exhibit)
    notes = [
        "Left: the distance from an image's centre to the centroid of its saliency within the foreground, "
        f"for the first image of each of {len(frame):,} training concepts, "
        f"with {exhibit.image_settings['models']}. "
        f"The mean is {mean:.1f} pixels." + " The paper gives 19.1." * exhibit.is_benchmark,
        f"Right: the {len(chosen)} of these that are furthest off centre. A view from the centre is "
        "beside our fixations and their views.",
    ]
    return Sheet(frame, notes, figure=figure)


def _draw_examples(figure: SubFigure, arrays: dict[str, xr.DataArray], exhibit: Exhibit) -> None:
    images, fixations = arrays["stimuli"].values, arrays["fixations"].values
    points = np.concatenate([np.full_like(fixations[:, :1], CENTRE), fixations[:, :_MOST_VIEWS]], axis=1)
    views = render_views(images, arrays["mattes"].values, points, **exhibit.image_settings["views"])
    grid = figure.subplots(len(images), 1 + points.shape[1], squeeze=False)
    for row, (centre, overview, *others) in enumerate(grid):
        centre.set_ylabel(arrays["stimuli"].concept.values[row].replace("_", " "), fontsize=7)
        show_image(overview, images[row])
        for count, (x, y) in enumerate(fixations[row], 1):
            number_fixation(overview, x, y, count, size=5)
        for panel, view, (x, y) in zip([centre, *others], views[row], points[row], strict=True):
            show_image(panel, view)
            ring_fixation(panel, x, y, size=40)
    titles = ["Centre view", "Fixations", *(f"View {count}" for count in range(1, points.shape[1]))]
    for panel, title in zip(grid[0], titles, strict=True):
        panel.set_title(title, fontsize=8)
