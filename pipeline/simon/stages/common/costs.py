"""What the stages' estimates of time and size have in common."""

from pathlib import Path
from typing import Any, NamedTuple

from simon.artifacts.artifact import Artifact
from simon.datasets.dataset import Dataset
from simon.datasets.registry import DATASETS
from simon.eeg.channels import GROUPS
from simon.eeg.rate import RATE

START_SECONDS = 8  # of any job
PIXELS = 224 * 224
TRIALS_AN_IMAGE = {"train": 4, "test": 80}  # as in THINGS-EEG2


class Seconds(NamedTuple):
    cpu: float  # on two cores
    gpu: float  # on an H100

    def on(self, gpu: bool) -> float:
        return self.gpu if gpu else self.cpu


def dataset_of(artifact: Artifact) -> type[Dataset]:
    """Return the data set whose files the artifact reads."""
    source = next(iter(artifact.sources.values()))
    return DATASETS[source.dataset]


def images_by_split(root: Path, artifact: Artifact) -> dict[str, int]:
    """Return the number of images in each split of the data set that the artifact is made from."""
    while artifact.inputs:
        artifact = next(iter(artifact.inputs.values()))
    return dataset_of(artifact).count_images(root, artifact.sources)


def total_images(root: Path, artifact: Artifact) -> int:
    return sum(images_by_split(root, artifact).values())


def values_in_a_trial(settings: dict[str, Any]) -> float:
    """Return the channels times the samples, under the settings of some epochs or of a run."""
    channels = settings["channels"]
    if isinstance(channels, str):
        channels = GROUPS[channels]
    start, stop = settings["window"]
    return float(len(channels) * RATE * (stop - start))
