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
from simon.artifacts.jobs.job import Job
from simon.artifacts.records import DONE, read_record
from simon.core.errors import SimonError
from simon.eeg.epoching import times
from simon.stages.runs.pairing import load_pairs, shared_channels

_THINGS_SECONDS_A_TRIAL = 0.2  # preprocessed files do not say
_FEWEST_CONCEPTS_TO_HOLD_OUT = 5
_WHITENED_BY_ALL = "The preprocessed files were whitened by more than the minutes of this calibration."


@dataclass(frozen=True)
class TrainingData:
    pairs: Pairs
    monitored: Pairs | None
    rule: Rule
    images: xr.DataArray  # the labels of the images that the pairs point to
    blueprint: Blueprint
    facts: dict[str, Any]  # for the result


def pretrained_folder(job: Job) -> Path | None:
    """Return the checked folder of the model that this run tunes, if it tunes one."""
    if "pretrained" not in job.artifact.inputs:
        return None
    read_record(folder := job.root / job.artifact.inputs["pretrained"].path)
    return folder


def hold_out_groups(images: xr.DataArray) -> np.ndarray:
    """Return each image's concept or, where a study has only a few concepts, the image itself."""
    if len(np.unique(images.concept)) < _FEWEST_CONCEPTS_TO_HOLD_OUT:
        return np.asarray(images.image.values)
    return np.asarray(images.concept.values)


def numbered(names: np.ndarray, device: torch.device) -> torch.Tensor:
    """Return each name's position among the distinct names, in sorted order."""
    return torch.from_numpy(np.unique(names, return_inverse=True)[1]).to(device)


def load_training_data(job: Job, device: torch.device) -> TrainingData:
    settings, pretrained = job.settings, pretrained_folder(job)
    training = Training.model_validate({name: settings[name] for name in Training.model_fields})
    subjects, seed = settings["training_subjects"], settings["seed"]
    rule = selection_rule(training.selection, across_subjects=subjects != [settings["subject"]])
    if training.is_closed_form and not rule.holds_out:
        rule = LAST
    channels, note = shared_channels(job)
    if pretrained:
        channels = read_model(pretrained).blueprint.channels
    pairs, images = load_pairs(job, subjects, "train", channels, device)
    facts: dict[str, Any] = {"channels": channels, "images_without_foreground": _empty_mattes(job)}
    facts["notes"] = [note, *_warnings(job)] if note else _warnings(job)
    if pretrained:
        # Epochs that are cut here hold only the share already.
        if "calibration" not in job.artifact.inputs[f"train/{settings['subject']}"].settings:
            pairs = pairs.share_of_images(settings["share"], seed)
            if settings["share"] < 1:
                facts["notes"].append(_WHITENED_BY_ALL)
        facts["calibration"] = _calibration(job, images[pairs.images.unique().cpu().numpy()])
    if training.shuffle_labels:
        pairs = pairs.shuffled_labels(seed)
    monitored: Pairs | None = None
    if rule.uses_test_images:
        monitored = load_pairs(job, subjects, "test", channels, device)[0]
    if rule.holds_out:
        groups, share = images.concept.values, RELEASED_HELD_OUT_SHARE
        if training.patience == AUTO:
            groups = hold_out_groups(images)
            share = held_out_share(len(np.unique(groups)))
        pairs, monitored = pairs.hold_out(numbered(groups, device), share, seed)
        job.notes["held_out_concepts"] = np.unique(groups[monitored.images.cpu().numpy()]).tolist()
    if len(pairs.images.unique()) < 2:
        raise SimonError(f"There are too few training images for `selection: {training.selection}`.")

    sample = pairs.views(pairs.images[:1])
    blueprint = Blueprint(
        training=training,
        alignment=Alignment.model_validate(settings["alignment"]),
        backbone=settings["backbone"],
        channels=channels,
        times=times(settings["window"]).tolist(),
        widths=[view.shape[-1] for view in sample],
        has_grids=sample[0].ndim > 2,
        is_hub_resnet=settings.get("is_hub_resnet", False),
    )
    return TrainingData(pairs, monitored, rule, images, blueprint, facts)


def _warnings(job: Job) -> list[str]:
    """Return what was said when the training trials, and the test trials, were cut."""
    warnings = []
    for name, part in job.artifact.inputs.items():
        if name.startswith(("train/", "test/")):
            record = read_record(job.root / part.path, only=DONE)
            warnings += record.get("warnings" if name.startswith("train/") else "test_warnings", [])
    return list(dict.fromkeys(warnings))


def _empty_mattes(job: Job) -> int | None:
    if "fixations" not in job.artifact.inputs:
        return None
    record = read_record(job.root / job.artifact.inputs["fixations"].path, only=DONE)
    return len(record["images_without_foreground"])


def _calibration(job: Job, images: xr.DataArray) -> dict[str, Any]:
    part = f"test/{job.settings['subject']}"
    trials = int(job.open(part, "train").trials.sel(image=images.values).sum())
    sessions = read_record(job.root / job.artifact.inputs[part].path, only=DONE).get("sessions", {}).values()
    paces = [notes["seconds_a_trial"] for notes in sessions if "seconds_a_trial" in notes]
    minutes = round(trials * float(np.median(paces or _THINGS_SECONDS_A_TRIAL)) / 60, 3)
    return {"share": job.settings["share"], "images": len(images), "trials": trials, "minutes": minutes}
