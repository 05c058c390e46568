"""The page that has every image in one table, which the browser sorts and filters."""

from typing import Any

import pandas as pd
import xarray as xr
from flask import Blueprint, render_template

from simon.artifacts.artifact import Artifact
from simon.datasets.common.photographs import SIDE, distance_from_centre
from simon.inspector.page_data import image_labels, page_data
from simon.inspector.planned import Runs
from simon.inspector.query import chosen

pages = Blueprint("gallery", __name__)


@pages.get("/")
def page() -> str:
    data = page_data()
    images = data.images()
    fixations = data.array(data.plan.fixations)
    rankings = _rankings(data.runs())
    ranking = chosen("ranking", rankings or [""])
    if images is None:
        return render_template("gallery.html", table=None)
    return render_template(
        "gallery.html",
        table=_table(images, fixations, rankings.get(ranking, [])),
        rankings=rankings,
        ranking=ranking,
        has_fixations=fixations is not None,
    )


def _table(images: xr.DataArray, fixations: xr.DataArray | None, runs: list[Artifact]) -> dict[str, Any]:
    """Return a list for each column, with a value for each image. The rank is the mean over the runs."""
    data = page_data()
    measures = pd.DataFrame(index=images.values, columns=["offset", "area", "empty", "rank"], dtype=float)
    if fixations is not None:
        ids = fixations.image.values
        area = data.require(data.plan.fixations, "foreground_area").values
        offsets = distance_from_centre(fixations.values).mean(1)
        measures["offset"] = pd.Series(offsets, index=ids, dtype=float)
        measures["area"] = pd.Series(100 * area / SIDE**2, index=ids)
        measures["empty"] = pd.Series(area == 0, index=ids, dtype=float)
    if runs:
        measures["rank"] = pd.DataFrame([data.scores(run)["ranks"] for run in runs]).mean()
    # JSON has no NaN, so a value that is not known becomes None.
    table: dict[str, Any] = measures.round(2).astype(object).where(measures.notna(), None).to_dict("list")
    for name in ("image", "concept", "split"):
        table[name] = image_labels(images, name)
    return table


def _rankings(runs: Runs) -> dict[str, list[Artifact]]:
    """Return the sets of runs whose ranks can be shown: all those of a protocol, and then each run alone."""
    by_protocol: dict[str, list[Artifact]] = {}
    for result, run in runs.items():
        protocol, _, _subject = result.partition("/")
        by_protocol.setdefault(protocol, []).append(run)
    return by_protocol | {result: [run] for result, run in runs.items()}
