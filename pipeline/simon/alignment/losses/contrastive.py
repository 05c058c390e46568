"""The contrastive loss between responses and images, which every method trains on."""

import torch.nn.functional as F
from torch import Tensor

from simon.alignment.losses.term import EncodedBatch, LossTerm


class ContrastiveLoss(LossTerm):
    """Draws each response towards its own image, and away from the batch's other images."""

    def applies_to(self, batch: EncodedBatch) -> bool:
        return True

    def value(self, batch: EncodedBatch) -> Tensor:
        return contrastive_loss(batch.logits, batch.match_labels)


def contrastive_loss(logits: Tensor, match_labels: Tensor | None = None) -> Tensor:
    """Return the mean of the cross-entropies along the rows and along the columns of (batch, batch) logits.

    Row i matches column i. Given (batch,) labels, it matches every column with its label, in equal shares.
    """
    if match_labels is None:
        return -(logits.log_softmax(1).diagonal() + logits.log_softmax(0).diagonal()).mean() / 2
    shares = F.normalize((match_labels[:, None] == match_labels).float(), p=1)
    return -((logits.log_softmax(1) + logits.log_softmax(0)) * shares).sum() / (2 * len(logits))
