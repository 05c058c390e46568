"""One image: its maps, its fixations and views under any settings, its EEG and its retrievals."""

import json

import numpy as np
import xarray as xr
from flask import Blueprint, Response, abort, render_template, request

from simon.artifacts.artifact import Artifact
from simon.config.params import validate
from simon.config.settings import Fixations
from simon.core.errors import SimonError
from simon.datasets.layout import SPLITS
from simon.datasets.photographs import distance_from_centre
from simon.inspector.pictures import encoded
from simon.inspector.reader import chosen, chosen_image, label_of, reader
from simon.networks.catalogue import is_feature_file
from simon.stages import STAGES
from simon.stages.embeddings import FOVEATED
from simon.stages.fixations import load_sampler
from simon.stages.plan import Plan

pages = Blueprint("image", __name__, url_prefix="/image")
_SLIDERS = {"count": int, "threshold": float, "saliency_exponent": float}


@pages.get("")
def page() -> str:
    read, plan = reader(), reader().plan
    if (images := read.images()) is None:
        read.give_up()
    image = chosen_image(images)
    built = {
        stage: read.array(getattr(plan, stage)) is not None for stage in ("stimuli", "mattes", "saliency")
    }
    with_epochs = [subject for subject in plan.subjects if plan.epochs(subject).is_finished(read.root)]
    first = next((subject for subject in with_epochs if _response(subject, image) is not None), None)
    subject = chosen("subject", plan.subjects, first)
    scored = {result: (run, read.scores(run)["ranks"]) for result, run in read.runs().items()}
    return render_template(
        "image.html",
        image=image,
        concept=label_of(images.sel(image=image), "concept"),
        split=label_of(images.sel(image=image), "split"),
        built=built,
        whole_image_views=list(_whole_image_views(plan)),
        subject=subject,
        response=_response(subject, image),
        has_epochs=subject in with_epochs,
        has_runs=bool(scored),
        retrievals={
            result: {
                "rank": ranks[image],
                "among": read.gallery_size(run, image),
                "top_five": read.top_five(run, image),
            }
            for result, (run, ranks) in scored.items()
            if image in ranks
        },
    )


@pages.get("/drawing")
def drawing() -> Response:
    """What the stages `fixations` and `views` would store, had params.yaml the sliders' values.

    The foreground and the views lie side by side, since a browser shows one bitmap sooner than many.
    """
    read, plan, settings = reader(), reader().plan, _settings_under_the_sliders()
    arrays = [read.require(artifact) for artifact in (plan.stimuli, plan.mattes, plan.saliency)]
    rows = [array.sel(image=[chosen_image(array)]) for array in arrays]
    stimuli, mattes, saliency = (row.values for row in rows)

    import torch

    from simon.artifacts.jobs.batches import image_seeds
    from simon.stages.views.rendering import renderer

    planned = plan.fixations
    preview = STAGES["fixations"].artifact(
        settings=settings.model_dump(), inputs=planned.inputs, plugins=planned.plugins
    )
    batch = [torch.from_numpy(array) for array in (mattes, saliency, image_seeds(rows[0]).values)]
    fixations = load_sampler(read.root, preview)(*batch).numpy()
    views = renderer(plan.views.settings)(stimuli, mattes, fixations).numpy()
    foreground = mattes[0] > settings.threshold
    dimmed = stimuli[0].copy()
    dimmed[~foreground] //= 3
    facts = {
        "fixations": fixations[0].tolist(),
        "area": 100 * float(foreground.mean()),
        "offset": float(distance_from_centre(fixations).mean()),
    }
    bitmap = encoded(np.hstack([dimmed, *views[0]]), "bmp")
    return Response(bitmap, mimetype="image/bmp", headers={"Drawing": json.dumps(facts)})


@pages.get("/view")
def view() -> Response:
    """Draw the image under one of the views that are not foveated, which may be a user's own."""
    import torch

    from simon.artifacts.jobs.batches import image_seeds
    from simon.stages.embeddings.whole_image_views import load_view

    read = reader()
    embeddings = _whole_image_views(read.plan)
    make_view = load_view(read.root, embeddings[chosen("view", embeddings)])
    stimuli = read.require(read.plan.stimuli)
    row = stimuli.sel(image=[chosen_image(stimuli)])
    shown = make_view(torch.from_numpy(row.values), torch.from_numpy(image_seeds(row).values))
    return Response(encoded(shown[0].numpy()), mimetype="image/png")


@pages.get("/eeg")
def eeg() -> Response:
    from simon.inspector import figures

    subject, image = chosen("subject", reader().plan.subjects), request.args.get("image", "")
    if (response := _response(subject, image)) is None:
        abort(404, f"There are no epochs of {subject} for the image {image!r}.")
    return figures.png(figures.draw_response, response)


def _whole_image_views(plan: Plan) -> dict[str, Artifact]:
    """Return the embeddings of each view that is made from the stimulus alone, by the view's name."""
    embedding = plan.settings.embedding
    if is_feature_file(embedding.backbone):
        return {}
    by_view = zip(embedding.views, plan.embeddings, strict=True)
    return {name: artifact for name, artifact in by_view if name != FOVEATED}


def _settings_under_the_sliders() -> Fixations:
    settings = reader().plan.settings.fixations.model_dump()
    for name, kind in _SLIDERS.items():
        try:
            settings[name] = kind(request.args.get(name, settings[name]))
        except ValueError:
            abort(400, f"{name} must be a {'whole ' * (kind is int)}number, not {request.args[name]!r}.")
    try:
        return validate(Fixations, "fixations", settings)
    except SimonError as error:
        abort(400, str(error))


def _response(subject: str, image: str) -> xr.DataArray | None:
    for split in SPLITS:
        if (epochs := reader().epochs(subject, split)) is not None and image in epochs.indexes["image"]:
            return epochs.sel(image=image)
    return None
