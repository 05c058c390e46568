"""What every term of the loss is given, and what it must provide."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from torch import Tensor
from torch.optim import Optimizer

from simon.alignment.model import Aligner
from simon.alignment.pairs import Pairs
from simon.alignment.targets import Target


@dataclass(frozen=True)
class EncodedBatch:
    """A batch of pairs after the model has encoded both sides. Row i of every tensor belongs to pair i.

    A *vector* is what the networks give, and a *point* is a vector that the geometry has mapped to its space.
    """

    pairs: Pairs
    epoch: int  # It counts from 1.
    is_training: bool
    encoder_output: Tensor  # (batch, width), in the precision that the encoder ran in
    target: Target
    eeg_points: Tensor  # (batch, width)
    logits: Tensor  # (batch, batch): the scaled similarity of each response to each pair's image
    # (batch,): pairs with the same label match each other. If it is None, a pair matches only itself.
    match_labels: Tensor | None

    @property
    def eeg_vectors(self) -> Tensor:
        """The responses' vectors, as (batch, width) float32."""
        return self.encoder_output.float()

    @property
    def image_vectors(self) -> Tensor:
        """The images' vectors, as (batch, width) float32. A target's two ends are interpolated linearly."""
        start, end, fraction = self.target
        if end is None or fraction is None:
            return start.float()
        return start.float().lerp(end.float(), fraction)


class LossTerm(ABC):
    """One term of the loss. A subclass must give `value`, and may replace the other methods."""

    def __init__(self, model: Aligner, weight: float = 1.0) -> None:
        self.model = model
        self.weight = weight

    @abstractmethod
    def value(self, batch: EncodedBatch) -> Tensor:
        """Return the term as a scalar, before it is weighted. This is called outside autocast."""

    def applies_to(self, batch: EncodedBatch) -> bool:
        """Return whether the batch has what the term needs.

        By default a term applies only in training, so that held-out losses compare across methods. It also
        needs two pairs, since an epoch's last batch may hold only one, for which a correlation is undefined.
        """
        return batch.is_training and len(batch.pairs) > 1

    def weight_in(self, epoch: int) -> float:
        """Return the term's weight in an epoch, counted from 1."""
        return self.weight

    def before_epoch(self, epoch: int, optimiser: Optimizer) -> None:  # noqa: B027 - most terms need nothing
        """Make any change to the model or the optimiser that the epoch needs.

        A resumed run skips its finished epochs, so this must not rely on having been called for them.
        """
