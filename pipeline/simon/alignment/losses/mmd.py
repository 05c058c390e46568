"""The maximum mean discrepancy (MMD), which matches the two sides' distributions in the first epochs."""

import torch
from torch import Tensor
from torch.optim import Optimizer

from simon.alignment.losses.term import EncodedBatch, LossTerm

_KERNEL_SIGMAS = (0.1, 0.2, 0.5, 1.0, 2.0)
_FIRST_WEIGHT = 0.9
_LAST_WEIGHT = 0.5


class MMDLoss(LossTerm):
    """Has a falling weight for `mmd_epochs`. Then it freezes the shared layer and halves the rate."""

    @property
    def last_epoch(self) -> int:
        return self.model.settings.mmd_epochs

    def applies_to(self, batch: EncodedBatch) -> bool:
        return batch.is_training and batch.epoch <= self.last_epoch

    def weight_in(self, epoch: int) -> float:
        epochs_left = self.last_epoch - epoch
        return _LAST_WEIGHT + (_FIRST_WEIGHT - _LAST_WEIGHT) * epochs_left / max(1, self.last_epoch - 1)

    def value(self, batch: EncodedBatch) -> Tensor:
        return maximum_mean_discrepancy(batch.eeg_vectors, batch.image_vectors)

    def before_epoch(self, epoch: int, optimiser: Optimizer) -> None:
        if epoch > self.last_epoch:
            self.model.shared.requires_grad_(False)
            for group in optimiser.param_groups:
                group["lr"] = optimiser.defaults["lr"] / 2


def maximum_mean_discrepancy(x: Tensor, y: Tensor) -> Tensor:
    """Return the unbiased estimate of the squared MMD between two (N, D) samples, or 0 if it is negative."""
    within = _kernel(x, x) + _kernel(y, y)
    mean_off_diagonal = (within.sum() - within.trace()) / max(1, len(x) * (len(x) - 1))
    return (mean_off_diagonal - 2 * _kernel(x, y).mean()).clamp(min=0)


def _kernel(x: Tensor, y: Tensor) -> Tensor:
    """Return the mean (N, M) of several Gaussian kernels between (N, D) and (M, D) vectors."""
    squared_distance = (x.square().sum(1)[:, None] + y.square().sum(1) - 2 * x @ y.T).clamp(min=0)
    # The floor keeps denormal numbers, which are a hundred times slower, out of the products.
    kernels = [(squared_distance / (-2 * sigma**2)).clamp(min=-50).exp() for sigma in _KERNEL_SIGMAS]
    return torch.stack(kernels).mean(0)
