"""The page of one image: its maps, its fixations and views under any settings, its EEG and its retrievals."""

import json
from typing import Any

import numpy as np
import xarray as xr
from flask import Blueprint, Response, abort, render_template, request

from simon.artifacts.artifact import Artifact
from simon.datasets.common.layout import SPLITS
from simon.datasets.common.photographs import distance_from_centre
from simon.inspector.page_data import image_labels, page_data
from simon.inspector.pictures import PICTURED_STAGES, encoded
from simon.inspector.planned import Runs
from simon.inspector.query import chosen, chosen_batch, chosen_image
from simon.inspector.sliders import sliders_for, with_slider_values
from simon.networks.catalogue import is_feature_file
from simon.stages import STAGES
from simon.stages.embeddings import FOVEATED
from simon.stages.fixations import load_sampler
from simon.stages.plan import Plan

pages = Blueprint("image", __name__, url_prefix="/image")


@pages.get("")
def page() -> str:
    data = page_data()
    plan = data.plan
    images = data.images()
    if images is None:
        data.give_up()
    image = chosen_image(images)
    is_built = {name: data.array(plan.artifact(stage)) is not None for name, stage in PICTURED_STAGES.items()}
    with_epochs = [subject for subject in plan.subjects if plan.epochs(subject).is_finished(data.root)]
    viewers = (subject for subject in with_epochs if _response(subject, image) is not None)
    subject = chosen("subject", plan.subjects, default=next(viewers, None))
    runs = data.runs()
    return render_template(
        "image.html",
        image=image,
        concept=image_labels(images.sel(image=image), "concept"),
        split=image_labels(images.sel(image=image), "split"),
        is_built=is_built,
        sliders=sliders_for(plan.settings.fixations),
        whole_image_views=list(_whole_image_views(plan)),
        subject=subject,
        response=_response(subject, image),
        has_epochs=subject in with_epochs,
        has_runs=bool(runs),
        retrievals=_retrievals(runs, image),
    )


@pages.get("/drawing")
def drawing() -> Response:
    """Draw what the stages `fixations` and `views` would store if params.yaml had the sliders' values.

    The foreground and the views lie side by side, since a browser shows one bitmap sooner than many. The
    header `Drawing` has the numbers that go with them.
    """
    data = page_data()
    plan = data.plan
    settings = with_slider_values(plan.settings.fixations)
    arrays = [data.require(artifact) for artifact in (plan.stimuli, plan.mattes, plan.saliency)]
    batches = [chosen_batch(array) for array in arrays]
    stimuli, mattes, saliency = (batch.values for batch in batches)

    import torch

    from simon.artifacts.jobs.batches import image_seeds
    from simon.stages.views.rendering import renderer

    preview = STAGES["fixations"].artifact(
        settings=settings.model_dump(), inputs=plan.fixations.inputs, plugins=plan.fixations.plugins
    )
    sample = load_sampler(data.root, preview)
    seeds = torch.from_numpy(image_seeds(batches[0]).values)
    fixations = sample(torch.from_numpy(mattes), torch.from_numpy(saliency), seeds).numpy()
    views = renderer(plan.views.settings)(stimuli, mattes, fixations).numpy()

    is_foreground = mattes[0] > settings.threshold
    dimmed = stimuli[0].copy()
    dimmed[~is_foreground] //= 3
    measures = {
        "fixations": fixations[0].tolist(),
        "area": 100 * float(is_foreground.mean()),
        "offset": float(distance_from_centre(fixations).mean()),
    }
    bitmap = encoded(np.hstack([dimmed, *views[0]]), "bmp")
    return Response(bitmap, mimetype="image/bmp", headers={"Drawing": json.dumps(measures)})


@pages.get("/view")
def view() -> Response:
    """Draw the image under one of the views that are not foveated, which may be a plug-in."""
    import torch

    from simon.artifacts.jobs.batches import image_seeds
    from simon.stages.embeddings.whole_image_views import load_view

    data = page_data()
    embeddings = _whole_image_views(data.plan)
    make_view = load_view(data.root, embeddings[chosen("view", embeddings)])
    stimuli = chosen_batch(data.require(data.plan.stimuli))
    views = make_view(torch.from_numpy(stimuli.values), torch.from_numpy(image_seeds(stimuli).values))
    return Response(encoded(views[0].numpy()), mimetype="image/png")


@pages.get("/eeg")
def eeg() -> Response:
    from simon.inspector import figures

    subject = chosen("subject", page_data().plan.subjects)
    image = request.args.get("image", "")
    response = _response(subject, image)
    if response is None:
        abort(404, f"There are no epochs of {subject} for the image {image!r}.")
    return figures.png(figures.draw_response, response)


def _whole_image_views(plan: Plan) -> dict[str, Artifact]:
    """Return the embeddings of each view that is made from the stimulus alone, by the view's name."""
    embedding = plan.settings.embedding
    if is_feature_file(embedding.backbone):
        return {}
    by_view = zip(embedding.views, plan.embeddings, strict=True)
    return {name: artifact for name, artifact in by_view if name != FOVEATED}


def _response(subject: str, image: str) -> xr.DataArray | None:
    """Return the subject's mean response to the image, as (channel, time), from whichever split has it."""
    for split in SPLITS:
        epochs = page_data().epochs(subject, split)
        if epochs is not None and image in epochs.indexes["image"]:
            return epochs.sel(image=image)
    return None


def _retrievals(runs: Runs, image: str) -> dict[str, dict[str, Any]]:
    """Return how the image fared in each of the runs that were tested on it."""
    data = page_data()
    retrievals = {}
    for result, run in runs.items():
        ranks = data.scores(run)["ranks"]
        if image in ranks:
            retrievals[result] = {
                "rank": ranks[image],
                "gallery_size": data.gallery_size(run, image),
                "top_five": data.top_five(run, image),
            }
    return retrievals
