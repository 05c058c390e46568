"""A user's own function as a term of the loss."""

from collections.abc import Callable

from torch import Tensor

from simon.alignment.losses.term import EncodedBatch, LossTerm
from simon.alignment.model import Aligner

# It takes the EEG vectors and the image vectors, each (batch, width) float32, and returns a scalar.
LossFunction = Callable[[Tensor, Tensor], Tensor]


class PluginLoss(LossTerm):
    def __init__(self, model: Aligner, weight: float, function: LossFunction) -> None:
        super().__init__(model, weight)
        self.function = function

    def value(self, batch: EncodedBatch) -> Tensor:
        # The function gets copies, so that a change in place cannot reach the other terms.
        return self.function(batch.eeg_vectors.clone(), batch.image_vectors.clone())
