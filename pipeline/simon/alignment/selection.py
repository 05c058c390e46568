"""When training stops, and which epoch's weights are evaluated."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from simon.alignment.retrieval import top_k

PATIENCE = 5
LEAST_GAIN = 0.001
HELD_OUT_SHARE = 0.05


@dataclass(frozen=True)
class Rule:
    """`score` judges the ranks of monitored pairs. Without it, the training loss is monitored."""

    monitors: str
    score: Callable[[Tensor], float] | None = None
    restores_best: bool = False
    uses_test_images: bool = False


LAST = Rule("the training loss")
# Top-1 on a few concepts moves in coarse steps, and would stop training on a plateau.
HELD_OUT = Rule(
    "the mean reciprocal rank of held-out training concepts",
    lambda ranks: float(ranks.double().reciprocal().mean()),
    restores_best=True,
)
RELEASED_ACROSS_SUBJECTS = Rule(
    "top-1 of the training subjects' responses to the test images, which leaks the test set",
    lambda ranks: top_k(ranks, 1),
    uses_test_images=True,
)


def selection_rule(name: str, across_subjects: bool) -> Rule:
    released = RELEASED_ACROSS_SUBJECTS if across_subjects else LAST
    return {"last": LAST, "held-out": HELD_OUT, "released": released}[name]


def best_epoch(scores: list[float]) -> int:
    """The last epoch, from 1, that beat the best before it by the least gain. Higher is better."""
    best = 0
    for epoch, score in enumerate(scores):
        if score > scores[best] + LEAST_GAIN:
            best = epoch
    return best + 1


def out_of_patience(scores: list[float]) -> bool:
    return len(scores) - best_epoch(scores) >= PATIENCE
