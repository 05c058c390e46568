"""From the embeddings of an image's views to one vector."""

import torch.nn.functional as F
from torch import Tensor

from simon.vision.arrays import Array, as_floats


def semantic_embedding(view_embeddings: Array) -> Tensor:
    """Return the float32 mean (N, D) of (N, K, D) views at unit length. The mean is not normalised."""
    views = as_floats(view_embeddings, "view embeddings", ("N", "K", "D"))
    return F.normalize(views.float(), dim=2).mean(dim=1)
