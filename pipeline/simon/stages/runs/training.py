"""Trains on some subjects' training split, and only then reads the test subject's test split."""

import numpy as np
import torch
from safetensors.torch import load_file

from simon.alignment.assembly import Blueprint
from simon.alignment.model import Aligner
from simon.alignment.retrieval import gallery_distances
from simon.alignment.saved import WEIGHTS, SavedModel, write_model
from simon.artifacts.artifact import of_stage, recipes_to_json
from simon.artifacts.code import planned_code
from simon.artifacts.jobs.device import claim_device
from simon.artifacts.jobs.job import Job, open_array
from simon.artifacts.records import read_notes
from simon.core.hardware import compute_dtype, keep_freed_memory
from simon.core.plugins.source import Code
from simon.eeg.epoching import BASELINE_START
from simon.stages.runs.controls import check_subjects_differ, read_trial_logs, time_control
from simon.stages.runs.fitting import fit_by_gradient, fit_in_closed_form
from simon.stages.runs.inputs import RunInputs
from simon.stages.runs.pairing import load_pairs, recorded_channels
from simon.stages.runs.scoring import write_distances, write_scores
from simon.stages.runs.training_data import load_training_data, pretrained_folder
from simon.stages.stimuli import check_stored_stimuli


def train_and_evaluate(job: Job) -> None:
    device = claim_device(job.root)
    keep_freed_memory()
    torch.backends.cudnn.deterministic = True
    job.ran_on(device, compute_dtype(job.settings["precision"], device))
    logs = read_trial_logs(job)
    check_subjects_differ(job.settings["subject"], logs)
    for stimuli in of_stage("stimuli", [job.artifact]):
        check_stored_stimuli(job.root, stimuli)

    data = load_training_data(job, device)
    blueprint = data.blueprint
    model = _initial_model(job, blueprint).to(device)
    fit = fit_in_closed_form if blueprint.training.is_closed_form else fit_by_gradient
    facts = fit(job, model, data) | data.facts

    if job.settings.get("is_tested", True):
        pairs, images = load_pairs(job, [job.settings["subject"]], "test", blueprint.channels, device)
        distances, right_columns = gallery_distances(model, pairs)
        facts["time_alone"] = time_control(logs, (data.pairs, data.images), (pairs, images))
        # In this order, each response's own image is on the diagonal.
        distances = distances[right_columns.argsort()]
        write_distances(job, distances.cpu().numpy(), images.values, facts)
    else:
        images = data.images
        write_scores(job, verdict={}, facts=facts)
    if job.settings["keeps_weights"]:
        _save(job, model, blueprint, images.values.tolist())


def _initial_model(job: Job, blueprint: Blueprint) -> Aligner:
    """Return the model with random weights or, in a calibration, with those of the run that it tunes."""
    torch.manual_seed(job.settings["seed"])
    model = blueprint.assemble(_encoder_code(job))
    if pretrained := pretrained_folder(job):
        model.load_state_dict(load_file(pretrained / WEIGHTS))
    return model


def _encoder_code(job: Job) -> Code | None:
    """Return the code of the run's encoder, if that is a plug-in."""
    encoder = RunInputs(job.artifact).encoder
    return planned_code(job.root, encoder) if encoder else None


def _save(job: Job, model: Aligner, blueprint: Blueprint, gallery: list[str]) -> None:
    """Write the model, with all that is needed to prepare new EEG and new images as the run's were."""
    inputs = RunInputs(job.artifact)
    epochs = inputs.epochs("test", inputs.subject)
    notes = read_notes(job.root / epochs.path)
    session_notes = notes.get("sessions", {})  # Files that others have whitened give none.
    sessions: list[str] = []
    covariances: np.ndarray | None = None
    if session_notes:
        stored = open_array(job.root, epochs, "covariance")
        sessions = stored.session.values.tolist()
        covariances = stored.values
    code = _encoder_code(job)
    saved = SavedModel(
        simulated=job.artifact.simulated,
        subject=inputs.subject,
        blueprint=blueprint,
        epoch_window=epochs.settings["window"],
        whitened_channels=recorded_channels(job.root, epochs),
        sessions=sessions,
        epochs_revision=epochs.revision,
        baseline_start=notes.get("baseline_start", BASELINE_START),
        filter=epochs.settings.get("filter"),
        reject=epochs.settings.get("reject"),
        limits=[session["limits"] for session in session_notes.values() if "limits" in session],
        reader_options=notes.get("reader_options", {}),
        layers=job.settings["layers"],
        image_side=recipes_to_json(inputs.embeddings),
        test_images=gallery,
        encoder_code=code.key if code else None,
    )
    write_model(job.output, saved, model.state_dict(), covariances)
