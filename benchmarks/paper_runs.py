"""Sorts the paper's runs into kinds whose training steps are alike, so that each kind is timed once."""

import json
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from simon.artifacts.artifact import Artifact, of_stage
from simon.datasets.things_eeg2.layout import PUBLISHED_IMAGES
from simon.stages.common.costs import TRIALS_AN_IMAGE, TWO_CORES
from simon.stages.plan import Plan
from simon.stages.runs import STAGE, RunKind
from simon.stages.runs.cost import trains_on_grids
from simon.stages.runs.inputs import RunInputs
from simon.workflow.scaffold import create_workspace
from simon.workflow.targets import Targets

N_IMAGES = 2048
_SHAPE_A_STEP = ("encoder", "channels", "batch_size", "smoothing")


@dataclass
class Kind:
    method: dict  # It trains within a subject, in steps like those of the runs.
    encoder: str  # or the patch adapter, which outweighs any
    n_pairs_trained: float = 0  # by all the runs, over all their epochs
    estimated_seconds: float = 0


@cache
def kinds_of_run() -> list[Kind]:
    """Return the kinds, from the costliest down. The linear baseline has no steps, and is left out."""
    kinds: dict[str, Kind] = {}
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder) / "paper"
        create_workspace(root, demo=False)
        for run in of_stage("runs", Targets(Plan(root)).needs("paper")):
            if run.kind == RunKind.TRAINED and run.settings["encoder"] != "ridge":
                method = _method_like(run)
                encoder = "patch-adapter" if trains_on_grids(run) else run.settings["encoder"]
                kind = kinds.setdefault(json.dumps(method), Kind(method, encoder))
                kind.n_pairs_trained += _count_pairs(run) * run.settings["epochs"]
                kind.estimated_seconds += TWO_CORES.seconds_for(STAGE.cost(root, run))
    return sorted(kinds.values(), key=lambda kind: -kind.estimated_seconds)


def _method_like(run: Artifact) -> dict:
    settings = run.settings
    layers = settings["layers"]
    embedding = {
        "backbone": settings["backbone"],
        "views": [f"blur {3 + 2 * number}" for number in range(len(RunInputs(run).embeddings))],
        "layer": layers if len(layers) > 1 else layers[0],
        "pooling": "grid" if trains_on_grids(run) else "mean",
    }
    training = {name: settings[name] for name in _SHAPE_A_STEP}
    start, stop = settings["window"]  # Only its length matters.
    training |= {"window": [0, round(stop - start, 3)], "selection": "last", "epochs": 1}
    return {"embedding": embedding, "alignment": settings["alignment"], "intra": training}


def _count_pairs(run: Artifact) -> float:
    repetitions = 1 if run.settings["average_trials"] else TRIALS_AN_IMAGE["train"]
    n_subjects = len(run.settings["training_subjects"])
    return PUBLISHED_IMAGES["train"] * repetitions * n_subjects * run.settings.get("share", 1)
