"""`show: thresholds`: how much the foreground's area depends on the threshold of the mattes."""

from __future__ import annotations

from math import isnan, nan
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simon.artifacts.artifact import Artifact
from simon.results.exhibits import Exhibit
from simon.results.grid import PlannedGrid
from simon.results.kind import Kind
from simon.results.report.content import Content
from simon.results.report.names import map_models
from simon.results.report.tables import Table, plain_table

if TYPE_CHECKING:
    import pandas as pd

_LISTED_THRESHOLDS = (0.3, 0.4, 0.5, 0.6, 0.7)
_THRESHOLDS = (0.1, *_LISTED_THRESHOLDS, 0.9)
_HEADINGS = {"mean": "Mean", "sd": "SD", "published_mean": "Published mean", "published_sd": "Published SD"}


class Thresholds(Kind):
    has_runs = False

    def inputs(self, grid: PlannedGrid) -> dict[str, Artifact]:
        return {"mattes": grid.plan.mattes}

    def details(self, grid: PlannedGrid) -> dict[str, Any]:
        return {"models": map_models(grid.plan.settings)}

    def draw(self, root: Path, exhibit: Exhibit) -> Content:
        import pandas as pd

        areas = _foreground_areas(root / exhibit.inputs["mattes"])
        rows = [_row(f"Foreground at a threshold of {level}", areas[level]) for level in _LISTED_THRESHOLDS]
        rows += [
            _row(
                "Difference between 0.3 and 0.7",
                areas[0.3] - areas[0.7],
                published_mean=0.4463,
                published_sd=0.9261,
            ),
            _row("Uncertain pixels, from 0.1 to 0.9", areas[0.1] - areas[0.9], published_mean=1.1385),
        ]
        frame = pd.DataFrame(rows).assign(images=len(areas))
        notes = [f"Percent of an image's area, over {len(areas):,} images, with {exhibit.details['models']}."]
        if exhibit.is_benchmark:
            notes.append("The paper does not say which interval it calls uncertain.")
        else:
            frame = frame.drop(columns=["published_mean", "published_sd"])
        return Content(frame, notes, _table(frame))


def _foreground_areas(folder: Path) -> pd.DataFrame:
    """Return the percent of each image's pixels that are above each threshold, as (image, threshold)."""
    import numpy as np
    import pandas as pd

    from simon.artifacts.store import SHARD_ROWS, read_finished

    mattes = read_finished(folder, "mattes")
    counts = []
    for start in range(0, len(mattes), SHARD_ROWS):
        for matte in mattes[start : start + SHARD_ROWS].values:
            counts.append([np.count_nonzero(matte > level) for level in _THRESHOLDS])
    pixels = mattes[0].size
    return pd.DataFrame(100 * np.array(counts) / pixels, columns=_THRESHOLDS)


def _row(
    measure: str, areas: pd.Series, published_mean: float = nan, published_sd: float = nan
) -> dict[str, Any]:
    return {
        "measure": measure,
        "mean": areas.mean(),
        "sd": areas.std(),
        "published_mean": published_mean,
        "published_sd": published_sd,
    }


def _table(frame: pd.DataFrame) -> Table:
    columns = [column for column in _HEADINGS if column in frame]
    rows = []
    for row in frame.to_dict("records"):
        texts = {_HEADINGS[column]: "" if isnan(row[column]) else f"{row[column]:.2f}" for column in columns}
        rows.append({"Measure": row["measure"], **texts})
    return plain_table(["Measure"], rows)


KIND = Thresholds()
