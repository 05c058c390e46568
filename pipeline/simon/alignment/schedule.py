"""The batch size, epochs and patience that `auto` stands for.

THINGS-EEG2 is trained for 50 epochs of about 16 steps, and stops after 5 epochs without a gain. A smaller
study gets as many steps, in smaller batches and more epochs.
"""

import math
from typing import Any, NamedTuple

from simon.alignment.settings import Training

AUTO = "auto"
# A study with this many training images is trained exactly as THINGS-EEG2 is.
LARGE_STUDY_IMAGES = 10_000
_RELEASED = {"batch_size": 1024, "epochs": 50, "patience": 5}
_STEPS_PER_EPOCH = 16
_SMALLEST_BATCH = 16

HELD_OUT_SCORE = "the mean reciprocal rank of held-out training concepts"  # as results describe it
RELEASED_HELD_OUT_SHARE = 0.05
_LARGEST_HELD_OUT_SHARE = 0.2
_HELD_OUT_CONCEPTS = 80  # The released share of THINGS-EEG2 is about this many.


class Schedule(NamedTuple):
    batch_size: int
    epochs: int
    patience: int | None


def as_released(training: dict[str, Any]) -> dict[str, Any]:
    """Return the training settings with the released values in place of `auto`."""
    return training | {name: value for name, value in _RELEASED.items() if training[name] == AUTO}


def schedule_for(settings: Training, n_pairs: int) -> Schedule:
    """Return the schedule for this many training pairs. A value that is not `auto` stays as it is."""
    batch_size = settings.batch_size
    if batch_size == "auto":
        batch_size = min(max(n_pairs // _STEPS_PER_EPOCH, _SMALLEST_BATCH), _RELEASED["batch_size"])
    # Epochs of fewer steps than THINGS-EEG2's are made up for by this many times as many epochs.
    stretch = max(1, _STEPS_PER_EPOCH / math.ceil(n_pairs / batch_size))
    epochs = settings.epochs
    if epochs == "auto":
        epochs = round(stretch * _RELEASED["epochs"])
    patience = settings.patience
    if patience == "auto":
        patience = round(stretch * _RELEASED["patience"])
    return Schedule(batch_size, epochs, patience)


def held_out_share(n_concepts: int) -> float:
    """Return the share of a small study's concepts to hold out. A few would stop training at random."""
    return min(max(_HELD_OUT_CONCEPTS / n_concepts, RELEASED_HELD_OUT_SHARE), _LARGEST_HELD_OUT_SHARE)
