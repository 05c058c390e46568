"""One subject: trials, the state of the channels, evoked responses and training."""

import xarray as xr
from flask import Blueprint, Response, abort, render_template

from simon.artifacts.artifact import Artifact
from simon.artifacts.records import read_record
from simon.datasets.layout import SPLITS
from simon.inspector.reader import chosen, reader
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

    read, subject = reader(), chosen("subject", reader().plan.subjects)
    epochs: dict[str, xr.DataArray] = {
        split: array for split in SPLITS if (array := read.epochs(subject, split)) is not None
    }
    split = _chosen_split()
    sessions = read_record(read.root / read.plan.epochs(subject).path).get("sessions", {}) if epochs else {}
    names = sorted({name for notes in sessions.values() for name in notes})
    runs = read.runs([subject])
    return render_template(
        "subject.html",
        subject=subject,
        epochs=epochs,
        split=split,
        sessions=sessions,
        channel_notes={name: title for name, title in _CHANNEL_NOTES.items() if name in names},
        trial_notes=[name for name in names if "_trials_" in name],
        placement=place(epochs[split].channel.values.tolist()) if epochs else None,
        scores={result: read.scores(run) for result, run in runs.items()},
        describe_scores=describe_scores,
        with_curves=[result for result, run in runs.items() if _has_curves(run)],
    )


@pages.get("/evoked")
def evoked() -> Response:
    from simon.inspector import figures, scalp

    artifact = reader().plan.epochs(chosen("subject", reader().plan.subjects))
    mean = scalp.mean_response(reader().require(artifact, _chosen_split()))
    return figures.png(scalp.draw_evoked, mean)


@pages.get("/curves")
def curves() -> Response:
    from simon.inspector import figures

    runs = reader().runs()
    if not _has_curves(run := runs[chosen("result", runs)]):
        abort(404, "This run has no epochs of training, and so no curves.")
    selection = reader().scores(run).get("selection", {})
    return figures.png(figures.draw_curves, reader().require(run, "curves"), selection)


def _chosen_split() -> str:
    splits = ["train"] if reader().plan.folds else SPLITS
    return chosen("split", splits, splits[-1])


def _has_curves(run: Artifact) -> bool:
    """An ensemble and a ridge regression have none."""
    return any(file.startswith("curves.") for file in read_record(reader().root / run.path)["files"])
