"""Trains on some subjects' training split, and only then reads the test subject's test split."""

import torch
from safetensors.torch import load_file

from simon.alignment.assembly import Blueprint
from simon.alignment.model import Aligner
from simon.alignment.retrieval import gallery_distances
from simon.alignment.saved import WEIGHTS, SavedModel, write_model
from simon.artifacts.artifact import recipes_to_json
from simon.artifacts.code import planned_code
from simon.artifacts.jobs.device import claim_device
from simon.artifacts.jobs.job import Job
from simon.artifacts.records import DONE, read_record
from simon.core.hardware import compute_dtype
from simon.core.plugins.source import Code
from simon.eeg.epoching import BASELINE_START
from simon.stages.runs.controls import check_subjects_differ, time_control
from simon.stages.runs.fitting import fit_by_gradient, fit_in_closed_form
from simon.stages.runs.pairing import load_pairs
from simon.stages.runs.scoring import write_distances, write_scores
from simon.stages.runs.training_data import load_training_data, pretrained_folder
from simon.stages.stimuli import check_stored_stimuli


def train_and_evaluate(job: Job) -> None:
    device = claim_device(job.root)
    torch.backends.cudnn.deterministic = True
    job.ran_on(device, compute_dtype(job.settings["precision"], device))
    check_subjects_differ(job)
    for part in job.artifact.lineage():
        if part.stage == "stimuli":
            check_stored_stimuli(job.root, part)
    data = load_training_data(job, device)
    blueprint = data.blueprint
    torch.manual_seed(job.settings["seed"])
    model = blueprint.assemble(_code(job))
    if pretrained := pretrained_folder(job):
        model.load_state_dict(load_file(pretrained / WEIGHTS))
    fit = fit_in_closed_form if blueprint.training.is_closed_form else fit_by_gradient
    facts = fit(job, model.to(device), data) | data.facts

    if job.settings.get("is_tested", True):
        pairs, images = load_pairs(job, [job.settings["subject"]], "test", blueprint.channels, device)
        distances, columns = gallery_distances(model, pairs)
        facts["time_alone"] = time_control(job, (data.pairs, data.images), (pairs, images))
        write_distances(job, distances[columns.argsort()].cpu().numpy(), images.values, facts)
    else:
        images = data.images
        write_scores(job, {}, facts)
    if job.settings["keeps_weights"]:
        _save(job, model, blueprint, images.values.tolist())


def _code(job: Job) -> Code | None:
    """Return the code of a user's own encoder, if the run has one."""
    return planned_code(job.root, encoder) if (encoder := job.artifact.plugins.get("encoder")) else None


def _save(job: Job, model: Aligner, blueprint: Blueprint, gallery: list[str]) -> None:
    inputs, subject = job.artifact.inputs, job.settings["subject"]
    epochs = inputs[f"test/{subject}"]
    record = read_record(job.root / epochs.path, only=DONE)
    is_whitened_here = "sessions" in record
    covariance = job.open(f"test/{subject}", "covariance") if is_whitened_here else None
    saved = SavedModel(
        simulated=job.artifact.simulated,
        subject=subject,
        blueprint=blueprint,
        epoch_window=epochs.settings["window"],
        whitened_channels=job.open(f"test/{subject}", "train").channel.values.tolist(),
        sessions=[] if covariance is None else covariance.session.values.tolist(),
        epochs_revision=epochs.recipe["revision"],
        baseline_start=record.get("baseline_start", BASELINE_START),
        filter=epochs.settings.get("filter"),
        reject=epochs.settings.get("reject"),
        limits=[notes["limits"] for notes in record.get("sessions", {}).values() if "limits" in notes],
        reader_options=record.get("reader_options", {}),
        layers=job.settings["layers"],
        image_side=recipes_to_json([part for name, part in inputs.items() if name.startswith("embeddings/")]),
        test_images=gallery,
        encoder_code=code.key if (code := _code(job)) else None,
    )
    write_model(job.output, saved, model.state_dict(), None if covariance is None else covariance.values)
