"""Ranks a gallery of images for each EEG response."""

import torch
from torch import Tensor

from simon.alignment.model import Aligner
from simon.alignment.pairs import Pairs
from simon.errors import SimonError

_BATCH = 512


@torch.no_grad()
def gallery_distances(model: Aligner, pairs: Pairs) -> tuple[Tensor, Tensor]:
    """Distances (pair, gallery) to the pairs' distinct images in order, and each pair's own column."""
    model.eval()
    gallery, columns = pairs.images.unique(return_inverse=True)
    images = torch.cat([model.image_points(pairs.views(batch)) for batch in gallery.split(_BATCH)])
    batches = torch.arange(len(pairs), device=columns.device).split(_BATCH)
    eeg = torch.cat([model.eeg_points(pairs[batch].eeg()) for batch in batches])
    distances = model.geometry.distances(eeg, images)
    if not distances.isfinite().all():
        raise SimonError("The model gives distances that are not finite. Try a lower learning_rate.")
    return distances, columns


def ranks(distances: Tensor, columns: Tensor) -> Tensor:
    """The rank, from 1, of each row's own column. A tie counts against the model."""
    return (distances <= distances.gather(1, columns[:, None])).sum(1)


def top_k(ranks: Tensor, k: int) -> float:
    """The share of ranks that are k or better."""
    return int((ranks <= k).sum()) / len(ranks)
