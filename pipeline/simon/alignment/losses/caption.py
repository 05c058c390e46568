"""The contrastive loss between responses and their images' captions."""

from torch import Tensor

from simon.alignment.losses.contrastive import contrastive_loss
from simon.alignment.losses.term import EncodedBatch, LossTerm


class CaptionLoss(LossTerm):
    """Draws each response towards the caption of its image. It counts in held-out losses too."""

    def applies_to(self, batch: EncodedBatch) -> bool:
        return batch.pairs.captions is not None

    def value(self, batch: EncodedBatch) -> Tensor:
        assert batch.pairs.captions is not None
        caption_points = self.model.caption_points(batch.pairs.captions[batch.pairs.images])
        logits = self.model.logits(batch.eeg_points, caption_points)
        return contrastive_loss(logits, batch.match_labels)
