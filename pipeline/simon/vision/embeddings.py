"""From the embeddings of an image's views to one vector."""

import torch.nn.functional as F
from torch import Tensor

from simon.vision.arrays import Array, as_floats


def semantic_embedding(view_embeddings: Array) -> Tensor:
    """The mean of the unit-length views, itself not normalised: (N, K, D) -> (N, D) float32."""
    views = as_floats(view_embeddings, "view embeddings", ("N", "K", "D"))
    return F.normalize(views.float(), dim=2).mean(dim=1)
