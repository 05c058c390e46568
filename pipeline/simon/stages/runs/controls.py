"""The checks of a run that go by its subjects' logs of trials, which only a lab's own epochs have."""

from typing import Any, NamedTuple

import torch
import xarray as xr

from simon.alignment.pairs import Pairs
from simon.alignment.retrieval import BATCH
from simon.artifacts.jobs.job import Job
from simon.datasets.common.trial_log import TrialLog, refuse_shared_trials
from simon.stages.epochs.stored_log import read_trial_log
from simon.stages.runs.inputs import RunInputs
from simon.stages.runs.time_control import Targets, retrieve_by_time


class RunLogs(NamedTuple):
    tested: TrialLog
    trained_on: dict[str, TrialLog]  # by subject


def read_trial_logs(job: Job) -> RunLogs | None:
    """Return the logs of the run's subjects, or None if the tested subject has none."""
    inputs = RunInputs(job.artifact)
    test_epochs = inputs.epochs("test", inputs.subject)
    tested = read_trial_log(job.root, test_epochs)
    if tested is None:
        return None
    trained_on = {}
    for subject in inputs.training_subjects:
        epochs = inputs.epochs("train", subject)
        log = tested if epochs.key == test_epochs.key else read_trial_log(job.root, epochs)
        if log is not None:
            trained_on[subject] = log
    return RunLogs(tested, trained_on)


def check_subjects_differ(subject: str, logs: RunLogs | None) -> None:
    """Raise if the tested subject has a recording in common with another one that is trained on."""
    if logs is None:
        return
    for other_subject, other_log in logs.trained_on.items():
        if other_subject != subject:
            refuse_shared_trials(subject, logs.tested, other_subject, other_log)


def time_control(logs: RunLogs | None, *splits: tuple[Pairs, xr.DataArray]) -> dict[str, Any] | None:
    """Return how well time alone retrieves the test images, given each split's pairs and their images."""
    if logs is None or not logs.trained_on:
        return None
    targets: Targets = {}
    for pairs, images in splits:
        targets |= _targets(pairs, images)
    train = TrialLog.joined(list(logs.trained_on.values()))
    test = logs.tested
    return retrieve_by_time(train.only(train.split == "train"), test.only(test.split == "test"), targets)


def _targets(pairs: Pairs, images: xr.DataArray) -> Targets:
    """Return each image's first embedding, at unit length. A grid of patches gives its mean."""
    vectors = []
    for batch in torch.arange(len(images), device=pairs.images.device).split(BATCH):
        view = pairs.embeddings[0][batch].float()
        vectors.append(view.reshape(len(view), -1, view.shape[-1]).mean(1))
    unit_vectors = torch.nn.functional.normalize(torch.cat(vectors)).cpu().numpy()
    return dict(zip(images.values.tolist(), unit_vectors, strict=True))
