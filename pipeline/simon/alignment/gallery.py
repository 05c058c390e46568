"""A set of images, ready to be ranked for many responses by one model or by an ensemble."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from simon.alignment.accuracy import accuracy_table
from simon.alignment.model import Aligner
from simon.alignment.retrieval import BATCH, ensemble_distances, ranks


@dataclass(frozen=True)
class Gallery:
    """Images as one decoder ranks them. Make it once, with `Decoder.gallery`, for many queries."""

    images: list[str]
    matrices: dict[Aligner, Tensor]  # Each has a row for each distinct image.
    rows: Tensor  # Identical images share a row, so that they tie exactly.

    def __len__(self) -> int:
        return len(self.images)

    def __repr__(self) -> str:
        return f"<Gallery of {len(self):,} images>"

    @torch.inference_mode()
    def distances(self, trials: Sequence[np.ndarray]) -> Tensor:
        """Return the distances (trial, image), from the (trial, channel, time) that each model reads."""
        by_model = []
        for (model, matrix), eeg in zip(self.matrices.items(), trials, strict=True):
            batches = torch.from_numpy(eeg).contiguous().split(BATCH)
            points = torch.cat([model.eeg_points(batch) for batch in batches])
            by_model.append(model.geometry.distances(points, matrix)[:, self.rows])
        if len(by_model) == 1:
            return by_model[0]
        return ensemble_distances(by_model)

    def accuracy(self, trials: Sequence[np.ndarray], columns: np.ndarray) -> pd.DataFrame:
        """Return top-1 and top-5 by the number of averaged trials and the gallery's size.

        `columns` has the position in the gallery of the image that each trial showed.
        """

        def rank(groups: np.ndarray) -> np.ndarray:
            distances = self.distances([eeg[groups].mean(1) for eeg in trials])
            right_columns = columns[groups[:, 0]]  # All the trials of a group showed the same image.
            return ranks(distances, torch.from_numpy(right_columns)).numpy()

        return accuracy_table(rank, columns.tolist(), len(self))


@torch.no_grad()
def make_gallery(
    models: Sequence[Aligner], images: list[str], embeddings: Sequence[Sequence[Tensor]]
) -> Gallery:
    """Place the images in each model's space. `embeddings` has each model's views and layers."""
    firsts, rows = _distinct_images([view for views in embeddings for view in views])
    matrices = {}
    for model, views in zip(models, embeddings, strict=True):
        batches = zip(*(view[firsts].split(BATCH) for view in views), strict=True)
        points = torch.cat([model.image_points(batch) for batch in batches])
        matrices[model] = model.geometry.gallery(points)
    return Gallery(images, matrices, rows)


def _distinct_images(embeddings: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """Return the first of each set of images with the same embeddings, and each image's place among those."""
    places: dict[bytes, int] = {}
    firsts: list[int] = []
    rows: list[int] = []
    for number, views_of_image in enumerate(zip(*embeddings, strict=True)):
        content = hashlib.sha256(b"".join(view.numpy().tobytes() for view in views_of_image)).digest()
        if content not in places:
            places[content] = len(firsts)
            firsts.append(number)
        rows.append(places[content])
    return torch.tensor(firsts), torch.tensor(rows)
