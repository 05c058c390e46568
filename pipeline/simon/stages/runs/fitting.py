"""Fits a run's model, by gradient descent or in closed form. Each way returns its facts for the result."""

import io
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch

from simon.alignment.model import Aligner
from simon.alignment.ridge import fit_ridge
from simon.alignment.selection import mean_reciprocal_rank
from simon.alignment.training import Trainer
from simon.artifacts import store
from simon.artifacts.jobs import job as jobs
from simon.artifacts.jobs.job import Job
from simon.core.files import replacing
from simon.core.hardware import compute_dtype
from simon.core.progress import progress_bar
from simon.stages.runs.plugin_losses import load_plugin_losses
from simon.stages.runs.scores import read_scores
from simon.stages.runs.training_data import TrainingData, hold_out_groups, numbered, pretrained_folder


def fit_in_closed_form(job: Job, model: Aligner, data: TrainingData) -> dict[str, Any]:
    job.ran_on(data.pairs.rows.device, torch.float64)
    groups = numbered(hold_out_groups(data.images), data.pairs.rows.device)
    chosen = fit_ridge(model, data.pairs, groups, job.settings["seed"])
    selection = {
        "rule": "cross-validated penalty",
        "monitored": f"the squared error on {chosen['groups']} groups of training concepts, left out in turn",
        "uses_test_images": False,
        "penalty": chosen["penalty"],
        "held_out_score": _held_out_score(model, data),
    }
    return {"selection": selection}


def fit_by_gradient(job: Job, model: Aligner, data: TrainingData) -> dict[str, Any]:
    rule = data.rule
    dtype = compute_dtype(job.settings["precision"], data.pairs.rows.device)
    trainer = Trainer(
        model,
        data.pairs,
        rule,
        data.monitored,
        data.blueprint.training,
        job.settings["seed"],
        dtype,
        load_plugin_losses(job),
    )
    _train_with_checkpoints(job, trainer)
    model.load_state_dict(trainer.selected_weights())
    _write_curves(job, trainer)
    selection = {
        "rule": job.settings["selection"],
        "monitored": rule.monitors,
        "uses_test_images": rule.uses_test_images,
        "weights": "best" if rule.holds_out else "last",
        "evaluated_epoch": trainer.selected_epoch,
        "epochs_trained": len(trainer.losses),
        "held_out_score": _held_out_score(model, data),
    }
    # A tuned model is the last of its epochs, so its selection is that of the model that it started from.
    if pretrained := pretrained_folder(job):
        selection = read_scores(pretrained)["selection"]
    return {"selection": selection, "schedule": trainer.schedule._asdict()}


def _held_out_score(model: Aligner, data: TrainingData) -> float | None:
    if data.rule.holds_out and data.monitored:
        return mean_reciprocal_rank(model, data.monitored)
    return None


def _train_with_checkpoints(job: Job, trainer: Trainer) -> None:
    """Train to the end, from wherever a killed job stopped."""
    checkpoint = job.scratch / f"checkpoint-{job.notes['dtype']}.pt"
    if checkpoint.exists():
        trainer.restore(torch.load(checkpoint, map_location=job.notes["device"], weights_only=True))
    epochs_done = len(trainer.losses)
    job.notes["resumed_at_epoch"] = epochs_done

    n_pairs = len(trainer.pairs)
    title = job.title(f"{job.settings['subject']} training")
    last_save = time.monotonic()
    with progress_bar(title, trainer.schedule.epochs * n_pairs, "pair", done=epochs_done * n_pairs) as bar:
        while not trainer.finished:
            trainer.train_epoch(bar.update)
            bar.set_postfix(epoch=len(trainer.losses), loss=f"{trainer.losses[-1]:.3f}", refresh=False)
            if time.monotonic() - last_save > jobs.CHECKPOINT_SECONDS:
                _save_checkpoint(trainer, checkpoint)
                last_save = time.monotonic()
        bar.total = bar.n  # An early stop is still the end.
        job.notes["seconds_computing"] = round(bar.format_dict["elapsed"], 3)


def _save_checkpoint(trainer: Trainer, path: Path) -> None:
    # Torch writes to memory, because its own writer of files hides a full disk.
    state = io.BytesIO()
    torch.save(trainer.state(), state)
    with replacing(path) as temporary:
        temporary.write_bytes(state.getbuffer())


def _write_curves(job: Job, trainer: Trainer) -> None:
    monitored = [trainer.rule.sign * score for score in trainer.scores]
    curves = np.column_stack([trainer.losses, monitored])
    labels: store.Labels = {
        "epoch": ("epoch", np.arange(len(curves)) + 1),
        "curve": ("curve", ["loss", "monitored"]),
    }
    job.write("curves", ("epoch", "curve"), curves, labels)
