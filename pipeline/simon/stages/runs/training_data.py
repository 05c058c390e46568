"""Loads what a run is fitted to: its training pairs, and those that its selection rule watches."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xarray as xr

from simon.alignment.assembly import Blueprint
from simon.alignment.pairs import Pairs
from simon.alignment.saved import read_model
from simon.alignment.schedule import AUTO, RELEASED_HELD_OUT_SHARE, held_out_share
from simon.alignment.selection import LAST, Rule, selection_rule
from simon.alignment.settings import Alignment, Training
from simon.artifacts.jobs.job import Job, open_array
from simon.artifacts.records import read_notes, read_record
from simon.core.errors import SimonError
from simon.eeg.epoching import times
from simon.stages.runs.inputs import RunInputs
from simon.stages.runs.pairing import load_pairs, shared_channels

_THINGS_SECONDS_A_TRIAL = 0.2  # Preprocessed files do not say how fast their trials came.
_FEWEST_CONCEPTS_TO_HOLD_OUT = 5
_WHITENED_BY_ALL = "The preprocessed files were whitened by more than the minutes of this calibration."


@dataclass(frozen=True)
class TrainingData:
    pairs: Pairs
    monitored: Pairs | None  # the pairs that the rule scores after each epoch
    rule: Rule
    images: xr.DataArray  # the labels of the images that the pairs point to
    blueprint: Blueprint
    facts: dict[str, Any]  # for the result


def pretrained_folder(job: Job) -> Path | None:
    """Return the checked folder of the model that this run tunes, if it tunes one."""
    pretrained = RunInputs(job.artifact).pretrained
    if pretrained is None:
        return None
    folder = job.root / pretrained.path
    read_record(folder)
    return folder


def hold_out_groups(images: xr.DataArray) -> np.ndarray:
    """Return each image's concept or, where a study has only a few concepts, the image itself."""
    if len(np.unique(images.concept)) < _FEWEST_CONCEPTS_TO_HOLD_OUT:
        return np.asarray(images.image.values)
    return np.asarray(images.concept.values)


def numbered(names: np.ndarray, device: torch.device) -> torch.Tensor:
    """Return each name's position among the distinct names, in sorted order."""
    _, positions = np.unique(names, return_inverse=True)
    return torch.from_numpy(positions).to(device)


def load_training_data(job: Job, device: torch.device) -> TrainingData:
    inputs = RunInputs(job.artifact)
    training = Training.model_validate({name: job.settings[name] for name in Training.model_fields})
    rule = _rule(training, inputs)
    channels, channel_note = shared_channels(job)
    pretrained = pretrained_folder(job)
    if pretrained:
        channels = read_model(pretrained).blueprint.channels
    pairs, images = load_pairs(job, inputs.training_subjects, "train", channels, device)

    notes = _cutting_warnings(job.root, inputs)
    if channel_note:
        notes.insert(0, channel_note)
    facts: dict[str, Any] = {
        "channels": channels,
        "images_without_foreground": _count_empty_mattes(job.root, inputs),
        "notes": notes,
    }
    if pretrained:
        # Epochs that were cut for this calibration hold only its share already.
        if not inputs.epochs("train", inputs.subject).settings.get("calibration"):
            pairs = pairs.share_of_images(job.settings["share"], job.settings["seed"])
            if job.settings["share"] < 1:
                notes.append(_WHITENED_BY_ALL)
        facts["calibration"] = _calibration_facts(job, images[pairs.images.unique().cpu().numpy()])
    if training.shuffle_labels:
        pairs = pairs.shuffled_labels(job.settings["seed"])

    monitored: Pairs | None = None
    if rule.uses_test_images:
        monitored, _ = load_pairs(job, inputs.training_subjects, "test", channels, device)
    if rule.holds_out:
        pairs, monitored = _hold_out(job, training, pairs, images)
    if len(pairs.images.unique()) < 2:
        raise SimonError(f"There are too few training images for `selection: {training.selection}`.")
    blueprint = _blueprint(job.settings, training, channels, pairs)
    return TrainingData(pairs, monitored, rule, images, blueprint, facts)


def _rule(training: Training, inputs: RunInputs) -> Rule:
    rule = selection_rule(training.selection, across_subjects=inputs.training_subjects != [inputs.subject])
    if training.is_closed_form and not rule.holds_out:
        return LAST  # There are no epochs to watch.
    return rule


def _hold_out(job: Job, training: Training, pairs: Pairs, images: xr.DataArray) -> tuple[Pairs, Pairs]:
    """Return the pairs to train on and those that are held out, and note the held-out concepts."""
    if training.patience == AUTO:
        groups = hold_out_groups(images)
        share = held_out_share(len(np.unique(groups)))
    else:
        groups = images.concept.values
        share = RELEASED_HELD_OUT_SHARE
    kept, held_out = pairs.hold_out(numbered(groups, pairs.images.device), share, job.settings["seed"])
    job.notes["held_out_concepts"] = np.unique(groups[held_out.images.cpu().numpy()]).tolist()
    return kept, held_out


def _blueprint(settings: dict[str, Any], training: Training, channels: list[str], pairs: Pairs) -> Blueprint:
    views_of_one_image = pairs.views(pairs.images[:1])
    return Blueprint(
        training=training,
        alignment=Alignment.model_validate(settings["alignment"]),
        backbone=settings["backbone"],
        channels=channels,
        times=times(settings["window"]).tolist(),
        widths=[view.shape[-1] for view in views_of_one_image],
        has_grids=views_of_one_image[0].ndim > 2,
        is_hub_resnet=settings.get("is_hub_resnet", False),
    )


def _cutting_warnings(root: Path, inputs: RunInputs) -> list[str]:
    """Return, once each, the warnings that were given when the run's test and training trials were cut."""
    warnings = []
    for epochs in inputs.test_epochs:
        warnings += read_notes(root / epochs.path).get("test_warnings", [])
    for epochs in inputs.training_epochs:
        warnings += read_notes(root / epochs.path).get("warnings", [])
    return list(dict.fromkeys(warnings))


def _count_empty_mattes(root: Path, inputs: RunInputs) -> int | None:
    if inputs.fixations is None:
        return None
    return len(read_notes(root / inputs.fixations.path)["images_without_foreground"])


def _calibration_facts(job: Job, images: xr.DataArray) -> dict[str, Any]:
    """Return how many images, trials and minutes of recording a calibration on these images takes."""
    # The test split's artifact is always one of averages, whose labels count each image's trials.
    epochs = RunInputs(job.artifact).epochs("test", job.settings["subject"])
    n_trials = int(open_array(job.root, epochs, "train").trials.sel(image=images.values).sum())
    sessions = read_notes(job.root / epochs.path).get("sessions", {}).values()
    paces = [session["seconds_a_trial"] for session in sessions if "seconds_a_trial" in session]
    seconds_a_trial = float(np.median(paces)) if paces else _THINGS_SECONDS_A_TRIAL
    minutes = round(n_trials * seconds_a_trial / 60, 3)
    return {"share": job.settings["share"], "images": len(images), "trials": n_trials, "minutes": minutes}
