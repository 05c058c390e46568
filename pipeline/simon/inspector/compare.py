"""Two variants side by side: their settings, their scores, and the images whose rank changed most."""

import shlex
from collections.abc import Callable
from operator import neg, pos
from typing import Any

import numpy as np
from flask import Blueprint, Response, abort, render_template

from simon.artifacts.artifact import Artifact
from simon.inspector.pictures import encoded
from simon.inspector.reader import chosen, chosen_image, reader
from simon.inspector.study import OWN, Runs
from simon.results.experiments import label
from simon.stages.plan import of_stage

pages = Blueprint("compare", __name__, url_prefix="/compare")
_SHOWN = ("10", "30", "100")
# How much a change of rank from A to B counts.
_ORDERS: dict[str, Callable[[int], int]] = {
    "largest change": abs,
    "better under A": pos,
    "better under B": neg,
}


@pages.get("")
def page() -> str:
    read, variants = reader(), _variants()
    read.runs()  # notes those that are missing
    example = shlex.quote(f"results/hyfi/intra/{next(iter(read.plan.subjects), 'SUBJECT')}.json")
    if not variants:
        return render_template("compare.html", example=example)
    own = read.plan.method or OWN
    a = chosen("a", variants, own if own in variants else None)
    b = chosen("b", variants, next((name for name in variants if _differ(variants[a], variants[name])), a))
    shared = [result for result in variants[a] if result in variants[b]]
    choices = {"variants": variants, "a": a, "b": b, "example": example}
    if not shared:
        return render_template("compare.html", **choices)
    result, order, shown = chosen("result", shared), chosen("order", _ORDERS), chosen("shown", _SHOWN)
    scores = {each: [read.scores(variants[name][each]) for name in (a, b)] for each in shared}
    runs = [variants[name][result] for name in (a, b)]
    before, after = (side["ranks"] for side in scores[result])
    changes = {image: after[image] - rank for image, rank in before.items() if image in after}
    size = _ORDERS[order]
    changed = sorted(
        (image for image in changes if size(changes[image]) > 0), key=lambda i: -size(changes[i])
    )
    return render_template(
        "compare.html",
        **choices,
        result=result,
        scores=scores,
        selects={"order": (_ORDERS, order), "shown": (_SHOWN, shown)},
        is_same=runs[0].key == runs[1].key,
        differences=_differences(*runs),
        signs=np.sign(list(changes.values())).tolist(),
        changed={
            image: [_side(run, image, ranks[image]) for run, ranks in zip(runs, (before, after), strict=True)]
            for image in changed[: int(shown)]
        },
    )


@pages.get("/views")
def views() -> Response:
    """The foveated views that a run's embeddings were made from, in a row."""
    variants = _variants()
    runs = variants[chosen("variant", variants)]
    if not (found := _views_of(runs[chosen("result", runs)])):
        abort(404, "This variant has no one set of foveated views.")
    arrays = [reader().require(found.inputs[stage]) for stage in ("stimuli", "mattes", "fixations")]
    stimuli, mattes, fixations = (array.sel(image=[chosen_image(array)]).values for array in arrays)

    from simon.stages.views.rendering import renderer

    rendered = renderer(found.settings)(stimuli, mattes, fixations).numpy()
    return Response(encoded(np.hstack(rendered[0])), mimetype="image/png")


def _variants() -> dict[str, Runs]:
    """Those with a run that is built."""
    study = reader().study
    return {
        name: built for name, runs in (study.methods | study.cells).items() if (built := study.built(runs))
    }


def _differ(first: Runs, second: Runs) -> bool:
    return any(second[result].key != run.key for result, run in first.items() if result in second)


def _views_of(run: Artifact) -> Artifact | None:
    """A run that is made of others may have several, of which none is its own."""
    found = of_stage("views", [run])
    return found[0] if len(found) == 1 else None


def _side(run: Artifact, image: str, rank: int) -> dict[str, Any]:
    read, fixations, can_render = reader(), [], False
    if views := _views_of(run):
        can_render = all(part.is_finished(read.root) for part in views.inputs.values())
        if (array := read.array(views.inputs["fixations"])) is not None:
            fixations = array.sel(image=image).values.tolist()
    return {"rank": rank, "top_five": read.top_five(run, image), "fixations": fixations, "views": can_render}


def _differences(first: Artifact, second: Artifact) -> dict[str, list[str]]:
    """The settings in which two runs differ, at any stage that both have."""
    ours, theirs = _settings(first), _settings(second)
    return {
        f"{stage}: {name}": values
        for stage in ours
        if stage in theirs
        for name in ours[stage] | theirs[stage]
        if len(set(values := ["; ".join(side[stage].get(name, ["not used"])) for side in (ours, theirs)])) > 1
    }


def _settings(run: Artifact) -> dict[str, dict[str, dict[str, None]]]:
    """By stage and name, the distinct values: a run has several artifacts of some stages."""
    found: dict[str, dict[str, dict[str, None]]] = {}
    for part in run.lineage():
        stage = found.setdefault(part.stage, {})
        weights = {"weights": f"{part.weights.network} {part.weights.key[:6]}"} if part.weights else {}
        code = {f"{role} code": f"{plugin.name} {plugin.key[:6]}" for role, plugin in part.plugins.items()}
        for name, value in (part.settings | weights | code).items():
            for key, inner in value.items() if isinstance(value, dict) else [("", value)]:
                stage.setdefault(f"{name}.{key}".rstrip("."), {})[label(inner)] = None
        stage.pop("keeps_weights", None)  # it changes no result
    return found
