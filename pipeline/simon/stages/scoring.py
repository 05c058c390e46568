"""A run's distances, and the scores that follow from them."""

from typing import Any

import numpy as np
import torch

from simon.alignment.retrieval import ranks, top_k
from simon.files import write_json
from simon.stages.job import Job

_Z = 1.645  # one-sided, at 5%


def write_distances(job: Job, distances: torch.Tensor, images: np.ndarray, more: dict[str, Any]) -> None:
    """Row i is the response to image i, and column i is that image."""
    labels = {dim: (dim, images) for dim in ("image", "candidate")}
    job.write("distances", tuple(labels), distances.numpy(), labels)
    ranked = ranks(distances, torch.arange(size := len(images)))
    scores = {
        "top1": round(100 * top_k(ranked, 1), 10),
        "top5": round(100 * top_k(ranked, 5), 10),
        "gallery_size": size,
        # By luck alone, a rank is any of 1 to n.
        "above_chance": bool(
            ranked.double().mean() < (size + 1) / 2 - _Z * ((size**2 - 1) / (12 * size)) ** 0.5
        ),
        "simulated": job.artifact.simulated,
        **more,
        "ranks": dict(zip(images.tolist(), ranked.tolist(), strict=True)),
    }
    write_json(job.output / "scores.json", scores)
