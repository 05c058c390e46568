"""Ranks a gallery of images for each EEG response."""

import torch
from torch import Tensor

from simon.alignment.model import Aligner
from simon.alignment.pairs import Pairs
from simon.core.errors import SimonError

BATCH = 512


@torch.no_grad()
def gallery_distances(model: Aligner, pairs: Pairs) -> tuple[Tensor, Tensor]:
    """Distances (pair, gallery) to the pairs' distinct images in order, and each pair's own column."""
    model.eval()
    gallery, columns = pairs.images.unique(return_inverse=True)
    images = torch.cat([model.image_points(pairs.views(batch)) for batch in gallery.split(BATCH)])
    batches = torch.arange(len(pairs), device=columns.device).split(BATCH)
    eeg = torch.cat([model.eeg_points(pairs[batch].eeg()) for batch in batches])
    distances = model.geometry.distances(eeg, model.geometry.gallery(images))
    if not distances.isfinite().all():
        raise SimonError("The model gives distances that are not finite. Try a lower learning_rate.")
    return distances, columns


def ensemble_distances(members: list[Tensor]) -> Tensor:
    """The mean of the members' distances, each standardised over the gallery for every query by itself."""
    spreads = (torch.std_mean(own, dim=1, correction=0, keepdim=True) for own in members)
    return torch.stack(
        [(own - mean) / sd.clamp(min=1e-12) for own, (sd, mean) in zip(members, spreads, strict=True)]
    ).mean(0)


def ranks(distances: Tensor, columns: Tensor) -> Tensor:
    """The rank, from 1, of each row's own column. A tie counts against the model."""
    return (distances <= distances.gather(1, columns[:, None])).sum(1)


def top_k(ranks: Tensor, k: int) -> float:
    """The share of ranks that are k or better."""
    return int((ranks <= k).sum()) / len(ranks)
