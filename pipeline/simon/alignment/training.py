"""The one training loop."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from simon.alignment.model import Aligner
from simon.alignment.objective import Objective
from simon.alignment.pairs import Pairs
from simon.alignment.schedule import schedule_for
from simon.alignment.selection import Rule, best_epoch, out_of_patience
from simon.alignment.settings import Training
from simon.core.errors import SimonError

_MOST_LOSS = 1000  # guessing gives the logarithm of the batch size


@dataclass
class Trainer:
    """Fits a model an epoch at a time. `state()` holds all that another process needs to go on."""

    model: Aligner
    pairs: Pairs
    rule: Rule
    monitored: Pairs | None
    settings: Training
    seed: int
    dtype: torch.dtype
    losses: list[float] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    best_weights: dict[str, Tensor] = field(default_factory=dict)

    def __post_init__(self) -> None:
        settings = self.settings
        self.schedule = schedule_for(settings, len(self.pairs))
        self.objective = Objective(self.model, self.pairs, settings, self.dtype)
        self.objective.to(self.pairs.rows.device)
        self.optimiser = torch.optim.AdamW(
            self.model.parameters(),
            settings.learning_rate,
            betas=(settings.momentum, 0.999),
            weight_decay=settings.weight_decay,
            fused=True,
        )

    @property
    def finished(self) -> bool:
        if len(self.losses) >= self.schedule.epochs:
            return True
        return out_of_patience(self.scores, self.schedule.patience)

    @property
    def selected_epoch(self) -> int:
        return best_epoch(self.scores) if self.rule.holds_out else len(self.losses)

    def selected_weights(self) -> dict[str, Tensor]:
        return self.best_weights if self.rule.holds_out else self.model.state_dict()

    def train_epoch(self, advance: Callable[[int], object] = lambda _: None) -> None:
        """`advance` is told the size of each finished batch."""
        device = self.pairs.rows.device
        epoch = len(self.losses) + 1
        # An epoch's order and dropout follow from the seed and its number, so resuming changes nothing.
        torch.manual_seed(hash((self.seed, epoch)))
        self.objective.train()
        if 0 < self.model.settings.mmd_epochs < epoch:
            self.model.shared.requires_grad_(False)
            self.optimiser.param_groups[0]["lr"] = self.settings.learning_rate / 2
        total = torch.zeros((), device=device)
        for batch in self.pairs.shuffled(self.settings.positives).split(self.schedule.batch_size):
            total.add_(self._step(self.pairs[batch], epoch), alpha=len(batch))
            advance(len(batch))
        loss = float(total) / len(self.pairs)
        # A loss can also explode and stay finite, and the model then ranks at chance.
        if not loss <= _MOST_LOSS:
            raise SimonError(
                f"Training diverged in epoch {epoch}: the loss is {loss:.3g}. Lower learning_rate."
            )
        self.losses.append(loss)
        measure = self.rule.measure
        figure = measure(self.objective, self.monitored) if measure and self.monitored else loss
        self.scores.append(self.rule.sign * figure)
        if self.rule.holds_out and best_epoch(self.scores) == epoch:
            self.best_weights = copy.deepcopy(self.model.state_dict())

    def _step(self, batch: Pairs, epoch: int) -> Tensor:
        loss: Tensor = self.objective(batch, epoch)
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        return loss.detach()

    def state(self) -> dict[str, Any]:
        return {
            "objective": self.objective.state_dict(),
            "optimiser": self.optimiser.state_dict(),
            "progress": (self.losses, self.scores, self.best_weights),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.objective.load_state_dict(state["objective"])
        self.optimiser.load_state_dict(state["optimiser"])
        self.losses, self.scores, self.best_weights = state["progress"]
