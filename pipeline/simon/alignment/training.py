"""The one training loop."""

import copy
import math
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from simon.alignment.losses.plugin import LossFunction
from simon.alignment.model import Aligner
from simon.alignment.objective import Objective
from simon.alignment.pairs import Pairs
from simon.alignment.schedule import schedule_for
from simon.alignment.selection import Rule, best_epoch, out_of_patience
from simon.alignment.settings import Training
from simon.core.errors import SimonError

# A loss can explode and stay finite, and the model then ranks at chance.
# Guessing gives only the logarithm of the batch size.
_MOST_LOSS = 1000


class Trainer:
    """Fits a model to `pairs`, an epoch at a time, while `rule` scores each epoch on the `monitored` pairs.

    `plugin_losses` has the function of each plug-in that `alignment.extra_losses` names.
    """

    def __init__(
        self,
        model: Aligner,
        pairs: Pairs,
        rule: Rule,
        monitored: Pairs | None,
        settings: Training,
        seed: int,
        dtype: torch.dtype,
        plugin_losses: Mapping[str, LossFunction] | None = None,
    ) -> None:
        self.model = model
        self.pairs = pairs
        self.rule = rule
        self.monitored = monitored
        self.settings = settings
        self.seed = seed
        self.schedule = schedule_for(settings, len(pairs))
        self.objective = Objective(model, pairs, settings, dtype, plugin_losses).to(pairs.rows.device)
        self.optimiser = torch.optim.AdamW(
            model.parameters(),
            settings.learning_rate,
            betas=(settings.momentum, 0.999),
            weight_decay=settings.weight_decay,
            fused=True,
        )
        # Each finished epoch has a mean training loss, and a score in which higher is better.
        self.losses: list[float] = []
        self.scores: list[float] = []
        self.best_weights: dict[str, Tensor] = {}

    @property
    def finished(self) -> bool:
        if len(self.losses) >= self.schedule.epochs:
            return True
        return out_of_patience(self.scores, self.schedule.patience)

    @property
    def selected_epoch(self) -> int:
        """The epoch, counted from 1, whose weights are evaluated."""
        return best_epoch(self.scores) if self.rule.holds_out else len(self.losses)

    def selected_weights(self) -> dict[str, Tensor]:
        return self.best_weights if self.rule.holds_out else self.model.state_dict()

    def train_epoch(self, advance: Callable[[int], object] = lambda _: None) -> None:
        """Train on every pair once, and score the result. `advance` is told each finished batch's size."""
        epoch = len(self.losses) + 1
        loss = self._train_batches(epoch, advance)
        self.losses.append(loss)
        if self.rule.measure and self.monitored:
            measured = self.rule.measure(self.objective, self.monitored)
        else:
            measured = loss
        self.scores.append(self.rule.sign * measured)
        if self.rule.holds_out and best_epoch(self.scores) == epoch:
            self.best_weights = copy.deepcopy(self.model.state_dict())

    def _train_batches(self, epoch: int, advance: Callable[[int], object]) -> float:
        """Take a step on each of the epoch's batches, and return the mean loss."""
        # An epoch's order and dropout follow from the seed and its number, so resuming changes nothing.
        torch.manual_seed(hash((self.seed, epoch)))
        self.objective.train()
        self.objective.before_epoch(epoch, self.optimiser)
        # The sums stay on the device, so that a GPU never waits for them to be read.
        total = torch.zeros((), device=self.pairs.rows.device)
        without_extras = torch.zeros_like(total)
        for batch in self.pairs.shuffled(self.settings.positives).split(self.schedule.batch_size):
            loss = self.objective.loss(self.pairs[batch], epoch)
            self.optimiser.zero_grad()
            loss.total.backward()
            self.optimiser.step()
            total.add_(loss.total.detach(), alpha=len(batch))
            without_extras.add_(loss.without_extras.detach(), alpha=len(batch))
            advance(len(batch))
        mean_loss = float(total) / len(self.pairs)
        self._check_losses(epoch, mean_loss, float(without_extras) / len(self.pairs))
        return mean_loss

    def _check_losses(self, epoch: int, total: float, without_extras: float) -> None:
        """Raise if the epoch's mean losses show that training has failed."""
        extra_names = ", ".join(self.objective.extra_terms)
        if math.isnan(without_extras) or without_extras > _MOST_LOSS:
            advice = "Lower learning_rate."
            if extra_names:
                advice += f" Or an extra loss ({extra_names}) weighs too much, or has no finite gradient."
            raise SimonError(
                f"Training diverged in epoch {epoch}: the loss is {without_extras:.3g}. {advice}"
            )
        if not math.isfinite(total):
            raise SimonError(f"The extra losses ({extra_names}) made the loss {total} in epoch {epoch}.")

    def state(self) -> dict[str, Any]:
        """Return all that `restore` needs to go on in another process."""
        return {
            "objective": self.objective.state_dict(),
            "optimiser": self.optimiser.state_dict(),
            "progress": (self.losses, self.scores, self.best_weights),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.objective.load_state_dict(state["objective"])
        self.optimiser.load_state_dict(state["optimiser"])
        self.losses, self.scores, self.best_weights = state["progress"]
