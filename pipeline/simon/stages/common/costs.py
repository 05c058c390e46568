"""What the stages' estimates of time and size have in common."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from simon.artifacts.artifact import Artifact
from simon.datasets.dataset import Dataset
from simon.datasets.registry import DATASETS
from simon.eeg.channels import GROUPS
from simon.eeg.rate import RATE

PIXELS = 224 * 224
TRIALS_AN_IMAGE = {"train": 4, "test": 80}  # as in THINGS-EEG2


@dataclass(frozen=True)
class Cost:
    """What some work asks of a machine. Costs can be added, and multiplied by a count."""

    float32_gigaflop: float = 0  # of matrix products and convolutions
    auto_gigaflop: float = 0  # of those that run in bfloat16 wherever the device has it
    gigabytes: float = 0  # All other arithmetic takes as long as this much traffic to memory.
    seconds: float = 0  # in Python and on the disk, which no device shortens

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            *(one + another for one, another in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def __mul__(self, count: float) -> "Cost":
        return Cost(*(amount * count for amount in vars(self).values()))


def products(gigaflop: float, artifact: Artifact) -> Cost:
    """Return the cost of matrix products in the artifact's precision."""
    if artifact.settings["precision"] == "float32":
        return Cost(float32_gigaflop=gigaflop)
    return Cost(auto_gigaflop=gigaflop)


class Speed(NamedTuple):
    """How much of each part of a cost a device gets through in a second."""

    float32_gigaflop: float
    auto_gigaflop: float
    gigabytes: float

    def seconds_for(self, cost: Cost) -> float:
        return (
            cost.float32_gigaflop / self.float32_gigaflop
            + cost.auto_gigaflop / self.auto_gigaflop
            + cost.gigabytes / self.gigabytes
            + cost.seconds
        )


# The stages' costs are fitted to their times on two cores without bfloat16, which have this speed.
TWO_CORES = Speed(float32_gigaflop=190, auto_gigaflop=190, gigabytes=40)
H100 = Speed(float32_gigaflop=50_000, auto_gigaflop=700_000, gigabytes=2800)  # about 80% of its specification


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
