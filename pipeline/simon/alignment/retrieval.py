"""Ranks a gallery of images for each EEG response."""

import torch
from torch import Tensor

from simon.alignment.model import Aligner
from simon.alignment.pairs import Pairs
from simon.core.errors import SimonError

BATCH = 512


@torch.no_grad()
def gallery_distances(model: Aligner, pairs: Pairs) -> tuple[Tensor, Tensor]:
    """Return the distances (pair, image) to the pairs' distinct images, and each pair's right column."""
    model.eval()
    gallery, columns = pairs.images.unique(return_inverse=True)
    images = torch.cat([model.image_points(pairs.views(batch)) for batch in gallery.split(BATCH)])
    eeg = torch.cat([model.eeg_points(batch.eeg()) for batch in pairs.batches(BATCH)])
    distances = model.geometry.distances(eeg, model.geometry.gallery(images))
    if not distances.isfinite().all():
        raise SimonError("The model gives distances that are not finite. Try a lower learning_rate.")
    return distances, columns


def ensemble_distances(members: list[Tensor]) -> Tensor:
    """Return the mean of the members' distances (query, image), after standardising each of their rows."""
    standardised = []
    for distances in members:
        deviation, mean = torch.std_mean(distances, dim=1, correction=0, keepdim=True)
        standardised.append((distances - mean) / deviation.clamp(min=1e-12))
    return torch.stack(standardised).mean(0)


def ranks(distances: Tensor, columns: Tensor) -> Tensor:
    """Return the rank, from 1, of each row's right column. A tie counts against the model."""
    return (distances <= distances.gather(1, columns[:, None])).sum(1)


def top_k(ranks: Tensor, k: int) -> float:
    """Return the share of ranks that are k or better."""
    return int((ranks <= k).sum()) / len(ranks)
