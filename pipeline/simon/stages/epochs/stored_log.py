"""Writes and reads the log of trials that is stored beside a lab's epochs."""

from pathlib import Path

from simon.artifacts.artifact import Artifact
from simon.artifacts.jobs.job import Job, open_array
from simon.datasets.common.trial_log import TrialLog

_ARRAY = "trial_log"


def write_trial_log(job: Job, log: TrialLog) -> None:
    labels = {
        "image": ("trial", log.image),
        "split": ("trial", log.split),
        "recording": ("trial", log.recording),
        "position": ("trial", log.position),
    }
    job.write(_ARRAY, ("trial", "bin"), log.fingerprint, labels)


def read_trial_log(root: Path, epochs: Artifact) -> TrialLog | None:
    """Return the log of an artifact of epochs, if its data set keeps one."""
    if not (root / epochs.path / f"{_ARRAY}.zarr").exists():
        return None
    array = open_array(root, epochs, _ARRAY)
    return TrialLog(
        fingerprint=array.values,
        image=array["image"].values,
        split=array["split"].values,
        recording=array["recording"].values,
        position=array["position"].values,
    )
