"""The one training loop."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from simon.alignment.model import Aligner, contrastive_loss
from simon.alignment.pairs import Pairs
from simon.alignment.retrieval import gallery_distances, ranks
from simon.alignment.selection import Rule, best_epoch, out_of_patience
from simon.errors import SimonError


@dataclass
class Trainer:
    """Fits a model an epoch at a time. `state()` holds all that another process needs to go on."""

    model: Aligner
    pairs: Pairs
    rule: Rule
    monitored: Pairs | None
    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    seed: int
    dtype: torch.dtype
    losses: list[float] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    best_weights: dict[str, Tensor] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.optimiser = torch.optim.AdamW(
            self.model.parameters(), self.learning_rate, weight_decay=self.weight_decay, fused=True
        )

    @property
    def finished(self) -> bool:
        return len(self.losses) >= self.epochs or out_of_patience(self.scores)

    @property
    def selected_epoch(self) -> int:
        return best_epoch(self.scores) if self.rule.restores_best else len(self.losses)

    def selected_weights(self) -> dict[str, Tensor]:
        return self.best_weights if self.rule.restores_best else self.model.state_dict()

    def train_epoch(self, advance: Callable[[int], object] = lambda _: None) -> None:
        """`advance` is told the size of each finished batch."""
        device = self.pairs.rows.device
        epoch = len(self.losses) + 1
        # An epoch's order and dropout follow from the seed and its number, so resuming changes nothing.
        torch.manual_seed(hash((self.seed, epoch)))
        self.model.train()
        total = torch.zeros((), device=device)
        for batch in torch.randperm(len(self.pairs)).to(device).split(self.batch_size):
            total.add_(self._step(self.pairs[batch]), alpha=len(batch))
            advance(len(batch))
        loss = float(total) / len(self.pairs)
        if not math.isfinite(loss):
            raise SimonError(f"Training diverged in epoch {epoch}: the loss is {loss}. Lower learning_rate.")
        self.losses.append(loss)
        if self.rule.score and self.monitored:
            self.scores.append(self.rule.score(ranks(*gallery_distances(self.model, self.monitored))))
        else:
            self.scores.append(-loss)
        if self.rule.restores_best and best_epoch(self.scores) == epoch:
            self.best_weights = copy.deepcopy(self.model.state_dict())

    def _step(self, batch: Pairs) -> Tensor:
        with torch.autocast(batch.rows.device.type, self.dtype, enabled=self.dtype != torch.float32):
            eeg_points = self.model.eeg_points(batch.eeg())
            image_points = self.model.image_points(
                batch.semantic[batch.images], batch.perceptual[batch.images]
            )
        loss = contrastive_loss(eeg_points, image_points)
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        return loss.detach()

    def state(self) -> dict[str, Any]:
        return {
            "model": self.model.state_dict(),
            "optimiser": self.optimiser.state_dict(),
            "progress": (self.losses, self.scores, self.best_weights),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.model.load_state_dict(state["model"])
        self.optimiser.load_state_dict(state["optimiser"])
        self.losses, self.scores, self.best_weights = state["progress"]
