"""Every image in one table, which the browser sorts and filters."""

from typing import Any

import pandas as pd
from flask import Blueprint, render_template

from simon.datasets.photographs import SIDE, distance_from_centre
from simon.inspector.reader import chosen, label_of, reader
from simon.inspector.study import Runs

pages = Blueprint("gallery", __name__)


@pages.get("/")
def page() -> str:
    read = reader()
    images, fixations = read.images(), read.array(read.plan.fixations)
    rankings = _rankings(read.runs())
    ranking = chosen("ranking", rankings or [""])
    if images is None:
        return render_template("gallery.html", table=None)
    measures = pd.DataFrame(index=images.values, columns=["offset", "area", "empty", "rank"], dtype=float)
    if fixations is not None:
        ids, area = fixations.image.values, read.require(read.plan.fixations, "foreground_area").values
        measures["offset"] = pd.Series(distance_from_centre(fixations.values).mean(1), ids, float)
        measures["area"] = pd.Series(100 * area / SIDE**2, ids)
        measures["empty"] = pd.Series(area == 0, ids, float)
    if rankings:
        measures["rank"] = pd.DataFrame([read.scores(run)["ranks"] for run in rankings[ranking]]).mean()
    table: dict[str, Any] = measures.round(2).astype(object).where(measures.notna(), None).to_dict("list")
    table |= {name: label_of(images, name) for name in ("image", "concept", "split")}
    return render_template(
        "gallery.html", table=table, rankings=rankings, ranking=ranking, has_fixations=fixations is not None
    )


def _rankings(runs: Runs) -> dict[str, list[Any]]:
    """Each protocol's runs together, whose ranks are averaged, and then each run alone."""
    together: dict[str, list[Any]] = {}
    for result, run in runs.items():
        together.setdefault(result.partition("/")[0], []).append(run)
    return together | {result: [run] for result, run in runs.items()}
