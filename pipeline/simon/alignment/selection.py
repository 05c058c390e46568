"""When training stops, and which epoch's weights are evaluated."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

from simon.alignment.model import Aligner
from simon.alignment.objective import Objective
from simon.alignment.pairs import Pairs
from simon.alignment.retrieval import gallery_distances, ranks, top_k
from simon.alignment.schedule import HELD_OUT_SCORE

LEAST_GAIN = 0.001
_LOSS_BATCH = 1024


@dataclass(frozen=True)
class Rule:
    """What is measured after each epoch, and whether that chooses the weights."""

    # This describes the measure in a result.
    monitors: str
    # This scores the model on the monitored pairs. Without it, the training loss is monitored.
    measure: Callable[[Objective, Pairs], float] | None = None
    # This is -1 if a lower measure is better.
    sign: int = 1
    # Whether the monitored pairs are held out of training, in which case the best epoch's weights are kept.
    holds_out: bool = False
    uses_test_images: bool = False


def mean_reciprocal_rank(model: Aligner, pairs: Pairs) -> float:
    return float(ranks(*gallery_distances(model, pairs)).double().reciprocal().mean())


def _measure_reciprocal_rank(objective: Objective, pairs: Pairs) -> float:
    return mean_reciprocal_rank(objective.model, pairs)


def _measure_top1(objective: Objective, pairs: Pairs) -> float:
    return top_k(ranks(*gallery_distances(objective.model, pairs)), 1)


@torch.no_grad()
def _measure_loss(objective: Objective, pairs: Pairs) -> float:
    objective.eval()
    return sum(float(objective(batch)) * len(batch) for batch in pairs.batches(_LOSS_BATCH)) / len(pairs)


LAST = Rule("the training loss", sign=-1)
# Top-1 on a few concepts moves in coarse steps, and would stop training on a plateau.
HELD_OUT = Rule(HELD_OUT_SCORE, _measure_reciprocal_rank, holds_out=True)
HELD_OUT_LOSS = Rule("the loss on held-out training concepts", _measure_loss, sign=-1, holds_out=True)
RELEASED_ACROSS_SUBJECTS = Rule(
    "top-1 of the training subjects' responses to the test images, which leaks the test set",
    _measure_top1,
    uses_test_images=True,
)


def selection_rule(name: str, across_subjects: bool) -> Rule:
    """Return the rule that the setting `selection` names."""
    rules = {
        "last": LAST,
        "held-out": HELD_OUT,
        "held-out-loss": HELD_OUT_LOSS,
        "released": RELEASED_ACROSS_SUBJECTS if across_subjects else LAST,
    }
    return rules[name]


def best_epoch(scores: list[float]) -> int:
    """Return the last epoch, from 1, whose score exceeded the best before it by more than `LEAST_GAIN`."""
    best = 0
    for epoch, score in enumerate(scores):
        if score > scores[best] + LEAST_GAIN:
            best = epoch
    return best + 1


def out_of_patience(scores: list[float], patience: int | None) -> bool:
    """Return whether `patience` epochs have passed since the best one. With None, training goes on."""
    return patience is not None and len(scores) - best_epoch(scores) >= patience
