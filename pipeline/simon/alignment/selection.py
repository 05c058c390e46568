"""When training stops, and which epoch's weights are evaluated."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

from simon.alignment.model import Aligner
from simon.alignment.objective import Objective
from simon.alignment.pairs import Pairs
from simon.alignment.retrieval import gallery_distances, ranks, top_k

LEAST_GAIN = 0.001
_LOSS_BATCH = 1024


@dataclass(frozen=True)
class Rule:
    """`measure` judges the monitored pairs. Without it, the training loss is monitored."""

    monitors: str
    measure: Callable[[Objective, Pairs], float] | None = None
    sign: int = 1  # -1 where lower is better
    holds_out: bool = False  # and then restores the best weights
    uses_test_images: bool = False


def mean_reciprocal_rank(model: Aligner, pairs: Pairs) -> float:
    return float(ranks(*gallery_distances(model, pairs)).double().reciprocal().mean())


@torch.no_grad()
def _loss(objective: Objective, pairs: Pairs) -> float:
    batches = torch.arange(len(pairs), device=pairs.rows.device).split(_LOSS_BATCH)
    return sum(float(objective.eval()(pairs[batch])) * len(batch) for batch in batches) / len(pairs)


LAST = Rule("the training loss", sign=-1)
# Top-1 on a few concepts moves in coarse steps, and would stop training on a plateau.
HELD_OUT = Rule(
    "the mean reciprocal rank of held-out training concepts",
    lambda objective, pairs: mean_reciprocal_rank(objective.model, pairs),
    holds_out=True,
)
HELD_OUT_LOSS = Rule("the loss on held-out training concepts", _loss, sign=-1, holds_out=True)
RELEASED_ACROSS_SUBJECTS = Rule(
    "top-1 of the training subjects' responses to the test images, which leaks the test set",
    lambda objective, pairs: top_k(ranks(*gallery_distances(objective.model, pairs)), 1),
    uses_test_images=True,
)


def selection_rule(name: str, across_subjects: bool) -> Rule:
    released = RELEASED_ACROSS_SUBJECTS if across_subjects else LAST
    return {"last": LAST, "held-out": HELD_OUT, "held-out-loss": HELD_OUT_LOSS, "released": released}[name]


def best_epoch(scores: list[float]) -> int:
    """The last epoch, from 1, that beat the best before it by the least gain. Higher is better."""
    best = 0
    for epoch, score in enumerate(scores):
        if score > scores[best] + LEAST_GAIN:
            best = epoch
    return best + 1


def out_of_patience(scores: list[float], patience: int | None) -> bool:
    return patience is not None and len(scores) - best_epoch(scores) >= patience
