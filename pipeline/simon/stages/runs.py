"""Trains on some subjects' training split, and only then reads the test subject's test split."""

import io
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xarray as xr
from safetensors.torch import load_file

from simon import store
from simon.alignment.assembly import Blueprint
from simon.alignment.pairs import Pairs
from simon.alignment.retrieval import gallery_distances
from simon.alignment.selection import HELD_OUT_SHARE, mean_reciprocal_rank, selection_rule
from simon.alignment.training import Trainer
from simon.artifact import build_order
from simon.decoding.saved import WEIGHTS, SavedModel, read_model, write_model
from simon.eeg.epoching import times
from simon.errors import SimonError
from simon.files import replacing
from simon.hardware import compute_dtype
from simon.inputs.code import find_code
from simon.progress import progress_bar
from simon.records import DONE, read_record
from simon.results.scores import read_scores
from simon.settings import Alignment, Training
from simon.stages import combined
from simon.stages import job as jobs
from simon.stages.device import claim_device
from simon.stages.job import Job
from simon.stages.pairing import load_pairs, shared_channels
from simon.stages.scoring import write_distances

_THINGS_SECONDS_A_TRIAL = 0.2  # preprocessed files do not say


def runs(job: Job) -> None:
    if "candidates" in job.settings:
        return combined.choose(job)
    if "ensemble" in job.settings:
        return combined.ensemble(job)
    device = claim_device(job.root)
    torch.backends.cudnn.deterministic = True
    job.ran_on(device, compute_dtype(job.settings["precision"], device))
    trainer, blueprint, facts = _trainer(job, device)
    _train(job, trainer)
    trainer.model.load_state_dict(trainer.selected_weights())
    curves = np.array([trainer.losses, [trainer.rule.sign * score for score in trainer.scores]]).T
    labels: store.Labels = {
        "epoch": ("epoch", np.arange(len(curves)) + 1),
        "curve": ("curve", ["loss", "monitored"]),
    }
    job.write("curves", ("epoch", "curve"), curves, labels)
    facts = {"selection": _selection(job, trainer), "channels": blueprint.channels, **facts}

    pairs, images = load_pairs(job, [job.settings["subject"]], "test", blueprint.channels, device)
    distances, columns = gallery_distances(trainer.model, pairs)
    write_distances(job, distances[columns.argsort()].cpu().numpy(), images.values, facts)
    if job.settings["keeps_weights"]:
        _save(job, trainer, blueprint, images.values.tolist())
    return None


def _pretrained(job: Job) -> Path | None:
    if "pretrained" not in job.artifact.inputs:
        return None
    read_record(folder := job.root / job.artifact.inputs["pretrained"].path)
    return folder


def _trainer(job: Job, device: torch.device) -> tuple[Trainer, Blueprint, dict[str, Any]]:
    settings, pretrained = job.settings, _pretrained(job)
    subjects, seed = settings["training_subjects"], settings["seed"]
    rule = selection_rule(settings["selection"], across_subjects=subjects != [settings["subject"]])
    channels = read_model(pretrained).blueprint.channels if pretrained else shared_channels(job)
    pairs, images = load_pairs(job, subjects, "train", channels, device)
    fixations = job.artifact.inputs.get("fixations")
    empty = (
        len(read_record(job.root / fixations.path, only=DONE)["images_without_foreground"])
        if fixations
        else None
    )
    facts: dict[str, Any] = {"images_without_foreground": empty}
    if pretrained:
        pairs = pairs.share_of_images(settings["share"], seed)
        facts["calibration"] = _calibration(job, images[pairs.images.unique().cpu().numpy()])
    if settings["shuffle_labels"]:
        pairs = pairs.shuffled_labels(seed)
    monitored: Pairs | None = None
    if rule.uses_test_images:
        monitored = load_pairs(job, subjects, "test", channels, device)[0]
    if rule.holds_out:
        names, concepts = np.unique(images.concept, return_inverse=True)
        pairs, monitored = pairs.hold_out(torch.from_numpy(concepts).to(device), HELD_OUT_SHARE, seed)
        job.notes["held_out_concepts"] = names[np.unique(concepts[monitored.images.cpu()])].tolist()
    if len(pairs.images.unique()) < 2:
        raise SimonError(f"There are too few training images for `selection: {settings['selection']}`.")

    sample = pairs.views(pairs.images[:1])
    blueprint = Blueprint(
        training=Training.model_validate({name: settings[name] for name in Training.model_fields}),
        alignment=Alignment.model_validate(settings["alignment"]),
        backbone=settings["backbone"],
        channels=channels,
        times=times(settings["window"]).tolist(),
        widths=[view.shape[-1] for view in sample],
        has_grids=sample[0].ndim > 2,
    )
    torch.manual_seed(seed)
    model = blueprint.assemble(job.root)
    if pretrained:
        model.load_state_dict(load_file(pretrained / WEIGHTS))
    dtype = getattr(torch, job.notes["dtype"])
    return (
        Trainer(model.to(device), pairs, rule, monitored, blueprint.training, seed, dtype),
        blueprint,
        facts,
    )


def _calibration(job: Job, images: xr.DataArray) -> dict[str, Any]:
    part = f"test/{job.settings['subject']}"
    trials = int(job.open(part, "train").trials.sel(image=images.values).sum())
    sessions = read_record(job.root / job.artifact.inputs[part].path, only=DONE).get("sessions", {}).values()
    paces = [notes["seconds_a_trial"] for notes in sessions if "seconds_a_trial" in notes]
    minutes = round(trials * float(np.median(paces or _THINGS_SECONDS_A_TRIAL)) / 60, 3)
    return {"share": job.settings["share"], "images": len(images), "trials": trials, "minutes": minutes}


def _train(job: Job, trainer: Trainer) -> None:
    checkpoint = job.scratch / f"checkpoint-{job.notes['dtype']}.pt"
    if checkpoint.exists():
        trainer.restore(torch.load(checkpoint, map_location=job.notes["device"], weights_only=True))
    job.notes["resumed_at_epoch"] = len(trainer.losses)
    size, last_save = len(trainer.pairs), time.monotonic()
    title = job.title(f"{job.settings['subject']} training")
    with progress_bar(title, trainer.settings.epochs * size, "pair", len(trainer.losses) * size) as bar:
        while not trainer.finished:
            trainer.train_epoch(bar.update)
            bar.set_postfix(epoch=len(trainer.losses), loss=f"{trainer.losses[-1]:.3f}", refresh=False)
            if time.monotonic() - last_save > jobs.CHECKPOINT_SECONDS:
                torch.save(trainer.state(), state := io.BytesIO())  # torch's own writer hides a full disk
                with replacing(checkpoint) as aside:
                    aside.write_bytes(state.getbuffer())
                last_save = time.monotonic()
        bar.total = bar.n  # an early stop is still the end
        job.notes["seconds_computing"] = round(bar.format_dict["elapsed"], 3)


def _selection(job: Job, trainer: Trainer) -> dict[str, Any]:
    """A tuned model is the last of its epochs, so its selection is that of the model that it started from."""
    if pretrained := job.artifact.inputs.get("pretrained"):
        return dict(read_scores(job.root / pretrained.path)["selection"])
    rule, held_out = trainer.rule, trainer.monitored if trainer.rule.holds_out else None
    return {
        "rule": job.settings["selection"],
        "monitored": rule.monitors,
        "uses_test_images": rule.uses_test_images,
        "weights": "best" if rule.holds_out else "last",
        "evaluated_epoch": trainer.selected_epoch,
        "epochs_trained": len(trainer.losses),
        "held_out_score": mean_reciprocal_rank(trainer.objective, held_out) if held_out else None,
    }


def _save(job: Job, trainer: Trainer, blueprint: Blueprint, gallery: list[str]) -> None:
    inputs, subject = job.artifact.inputs, job.settings["subject"]
    epochs = inputs[f"test/{subject}"]
    is_whitened_here = "sessions" in read_record(job.root / epochs.path, only=DONE)
    covariance = job.open(f"test/{subject}", "covariance") if is_whitened_here else None
    saved = SavedModel(
        simulated=job.artifact.simulated,
        subject=subject,
        blueprint=blueprint,
        epoch_window=epochs.settings["window"],
        whitened_channels=job.open(f"test/{subject}", "test").channel.values.tolist(),
        sessions=[] if covariance is None else covariance.session.values.tolist(),
        layers=job.settings["layers"],
        image_side=build_order([part for name, part in inputs.items() if name.startswith("embeddings/")]),
        test_images=gallery,
        encoder_code=find_code(job.root, job.settings["encoder"]).key if job.artifact.sources else None,
    )
    write_model(
        job.output, saved, trainer.model.state_dict(), None if covariance is None else covariance.values
    )
