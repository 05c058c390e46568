"""The checks of a run that go by its subjects' logs of trials, which only a lab's own epochs have."""

from typing import Any

import torch
import xarray as xr

from simon.alignment.pairs import Pairs
from simon.alignment.retrieval import BATCH
from simon.artifacts.jobs.job import Job
from simon.datasets.trial_log import TrialLog, refuse_shared_trials
from simon.stages.epochs.sessions import TRIAL_LOG
from simon.stages.runs.time_control import Targets, retrieve_by_time


def check_subjects_differ(job: Job) -> None:
    """Raise if the subject that is left out has a recording in common with one that is trained on."""
    subject = job.settings["subject"]
    if own := _read_log(job, f"test/{subject}"):
        for name in job.settings["training_subjects"]:
            if name != subject and (other := _read_log(job, f"train/{name}")):
                refuse_shared_trials(subject, own, name, other)


def time_control(job: Job, *labelled_pairs: tuple[Pairs, xr.DataArray]) -> dict[str, Any] | None:
    """Return how well time alone retrieves the test images. Each split's pairs come with their images."""
    test = _read_log(job, f"test/{job.settings['subject']}")
    logs = [log for name in job.settings["training_subjects"] if (log := _read_log(job, f"train/{name}"))]
    if not test or not logs:
        return None
    train = TrialLog.joined(logs)
    targets = {image: target for part in labelled_pairs for image, target in _targets(*part).items()}
    return retrieve_by_time(train.only(train.split == "train"), test.only(test.split == "test"), targets)


def _targets(pairs: Pairs, images: xr.DataArray) -> Targets:
    """Return each image's first embedding, at unit length. A grid of patches gives its mean."""
    vectors = []
    for batch in torch.arange(len(images), device=pairs.images.device).split(BATCH):
        view = pairs.embeddings[0][batch].float()
        vectors.append(view.reshape(len(view), -1, view.shape[-1]).mean(1))
    return dict(
        zip(
            images.values.tolist(),
            torch.nn.functional.normalize(torch.cat(vectors)).cpu().numpy(),
            strict=True,
        )
    )


def _read_log(job: Job, part: str) -> TrialLog | None:
    if not (job.root / job.artifact.inputs[part].path / f"{TRIAL_LOG}.zarr").exists():
        return None
    array = job.open(part, TRIAL_LOG)
    return TrialLog(array.values, *(array[name].values for name in TrialLog._fields[1:]))
