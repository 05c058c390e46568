"""The page that compares two variants: their settings, their scores, and the images whose rank changed most.

A variant is params.yaml's own settings, a method, or a cell of one of the paper's grids.
"""

import shlex
from collections.abc import Callable
from typing import Any

import numpy as np
from flask import Blueprint, Response, abort, render_template

from simon.artifacts.artifact import Artifact, of_stage
from simon.inspector.differences import differing_settings
from simon.inspector.page_data import page_data
from simon.inspector.pictures import encoded
from simon.inspector.planned import PARAMS_FILE, Runs
from simon.inspector.query import chosen, chosen_batch

pages = Blueprint("compare", __name__, url_prefix="/compare")
_IMAGE_COUNTS = ("10", "30", "100")
# Each order says how much an image counts, given its rank under B less its rank under A.
_ORDERS: dict[str, Callable[[int], int]] = {
    "largest change": abs,
    "better under A": lambda change: change,
    "better under B": lambda change: -change,
}


@pages.get("")
def page() -> str:
    data = page_data()
    variants = _variants()
    data.runs()  # This notes the runs that are missing.
    subject = data.plan.subjects[0] if data.plan.subjects else "SUBJECT"
    example = shlex.quote(f"results/hyfi/intra/{subject}.json")
    if not variants:
        return render_template("compare.html", example=example)
    a, b = _chosen_variants(variants)
    comparison = _comparison(variants[a], variants[b])
    return render_template("compare.html", example=example, variants=variants, a=a, b=b, **comparison)


@pages.get("/views")
def views() -> Response:
    """Draw, in a row, the foveated views that a run's embeddings were made from."""
    variants = _variants()
    runs = variants[chosen("variant", variants)]
    artifact = _views_of(runs[chosen("result", runs)])
    if artifact is None:
        abort(404, "This variant has no one set of foveated views.")
    arrays = [page_data().require(artifact.inputs[stage]) for stage in ("stimuli", "mattes", "fixations")]
    stimuli, mattes, fixations = (chosen_batch(array).values for array in arrays)

    from simon.stages.views.rendering import renderer

    (views_of_image,) = renderer(artifact.settings)(stimuli, mattes, fixations).numpy()
    return Response(encoded(np.hstack(views_of_image)), mimetype="image/png")


def _variants() -> dict[str, Runs]:
    """Return the built runs of each variant that has any."""
    workspace = page_data().workspace
    variants = {}
    for name, runs in (workspace.runs_by_method | workspace.runs_by_cell).items():
        if built := workspace.with_scores(runs):
            variants[name] = built
    return variants


def _chosen_variants(variants: dict[str, Runs]) -> tuple[str, str]:
    """Return the names of A and B. By default they are the page's method, and the first that differs."""
    method = page_data().plan.method or PARAMS_FILE
    a = chosen("a", variants, default=method if method in variants else None)
    different = (name for name, runs in variants.items() if _differ(variants[a], runs))
    b = chosen("b", variants, default=next(different, a))
    return a, b


def _differ(runs_a: Runs, runs_b: Runs) -> bool:
    return any(runs_b[result].key != run.key for result, run in runs_a.items() if result in runs_b)


def _comparison(runs_a: Runs, runs_b: Runs) -> dict[str, Any]:
    """Return what the template shows of two variants, which is nothing if they share no result."""
    data = page_data()
    shared = [result for result in runs_a if result in runs_b]
    if not shared:
        return {}
    result = chosen("result", shared)
    order = chosen("order", _ORDERS)
    image_count = chosen("shown", _IMAGE_COUNTS)

    scores = {name: (data.scores(runs_a[name]), data.scores(runs_b[name])) for name in shared}
    run_a, run_b = runs_a[result], runs_b[result]
    ranks_a, ranks_b = (of_run["ranks"] for of_run in scores[result])
    changes = {image: ranks_b[image] - rank for image, rank in ranks_a.items() if image in ranks_b}
    retrievals = {
        image: (_retrieval(run_a, image, ranks_a[image]), _retrieval(run_b, image, ranks_b[image]))
        for image in _most_changed(changes, order)[: int(image_count)]
    }
    return {
        "result": result,
        "scores": scores,
        "orders": _ORDERS,
        "order": order,
        "image_counts": _IMAGE_COUNTS,
        "image_count": image_count,
        "is_same": run_a.key == run_b.key,
        "differences": differing_settings(run_a, run_b),
        "n_better": sum(change < 0 for change in changes.values()),
        "n_worse": sum(change > 0 for change in changes.values()),
        "n_same": sum(change == 0 for change in changes.values()),
        "retrievals": retrievals,
    }


def _most_changed(changes: dict[str, int], order: str) -> list[str]:
    """Return the images whose rank changed in the way that the order asks for, the largest change first."""
    sizes = {image: _ORDERS[order](change) for image, change in changes.items()}
    changed = [image for image, size in sizes.items() if size > 0]
    return sorted(changed, key=lambda image: -sizes[image])


def _views_of(run: Artifact) -> Artifact | None:
    """Return the run's foveated views, or None if it has none or, as an ensemble can, several sets."""
    artifacts = of_stage("views", [run])
    return artifacts[0] if len(artifacts) == 1 else None


def _retrieval(run: Artifact, image: str, rank: int) -> dict[str, Any]:
    """Return what the template shows of one image under one run."""
    data = page_data()
    fixations = []
    can_render = False
    if views := _views_of(run):
        can_render = all(upstream.is_finished(data.root) for upstream in views.inputs.values())
        stored = data.array(views.inputs["fixations"])
        if stored is not None:
            fixations = stored.sel(image=image).values.tolist()
    return {
        "rank": rank,
        "top_five": data.top_five(run, image),
        "fixations": fixations,
        "can_render_views": can_render,
    }
