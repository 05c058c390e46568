"""The page of one subject: their trials, the state of their channels, evoked responses and training."""

import xarray as xr
from flask import Blueprint, Response, abort, render_template

from simon.artifacts.artifact import Artifact
from simon.artifacts.records import read_record
from simon.datasets.common.layout import SPLITS
from simon.inspector.page_data import page_data
from simon.inspector.query import chosen
from simon.results.scores import describe_scores

pages = Blueprint("subject", __name__, url_prefix="/subject")
_CHANNEL_NOTES = {
    "flat_channels": "Flat channels",
    "noisy_channels": "Noisy channels",
    "bad_channels": "Marked bad",
    "loose_channels": "Loose in the test trials",
}


@pages.get("")
def page() -> str:
    from simon.inspector.scalp import place

    data = page_data()
    subject = chosen("subject", data.plan.subjects)
    epochs: dict[str, xr.DataArray] = {}
    for name in SPLITS:
        array = data.epochs(subject, name)
        if array is not None:
            epochs[name] = array
    split = _chosen_split()
    sessions = {}
    placement = None
    if epochs:
        sessions = read_record(data.root / data.plan.epochs(subject).path).get("sessions", {})
        placement = place(epochs[split].channel.values.tolist())
    note_names = {name for notes in sessions.values() for name in notes}
    runs = data.runs([subject])
    return render_template(
        "subject.html",
        subject=subject,
        epochs=epochs,
        split=split,
        sessions=sessions,
        channel_notes={name: title for name, title in _CHANNEL_NOTES.items() if name in note_names},
        trial_notes=_lost_trial_titles(note_names),
        placement=placement,
        scores={result: describe_scores(data.scores(run)) for result, run in runs.items()},
        with_curves=[result for result, run in runs.items() if _has_curves(run)],
    )


@pages.get("/evoked")
def evoked() -> Response:
    from simon.inspector import figures, scalp

    data = page_data()
    artifact = data.plan.epochs(chosen("subject", data.plan.subjects))
    mean = scalp.mean_response(data.require(artifact, _chosen_split()))
    return figures.png(scalp.draw_evoked, mean)


@pages.get("/curves")
def curves() -> Response:
    from simon.inspector import figures

    data = page_data()
    runs = data.runs()
    run = runs[chosen("result", runs)]
    if not _has_curves(run):
        abort(404, "This run has no epochs of training, and so no curves.")
    selection = data.scores(run).get("selection", {})
    return figures.png(figures.draw_curves, data.require(run, "curves"), selection)


def _chosen_split() -> str:
    if page_data().plan.folds:  # Under cross-validation, all trials are in the training split.
        return chosen("split", ["train"])
    return chosen("split", SPLITS, default="test")


def _lost_trial_titles(note_names: set[str]) -> dict[str, str]:
    """Return a title for each count of lost trials. A session stores these as `<split>_trials_<cause>`."""
    titles = {}
    for name in sorted(note_names):
        split, _, cause = name.partition("_trials_")
        if cause:
            titles[name] = f"{split} trials lost: {cause}".replace("_", " ").capitalize()
    return titles


def _has_curves(run: Artifact) -> bool:
    """Return whether the run stored training curves. An ensemble and a ridge regression have none."""
    return (page_data().root / run.path / "curves.zarr").exists()
