"""What the machine has and what each job needs, known without importing torch."""

import os
from pathlib import Path

import psutil

from simon.artifact import Artifact

_LARGEST_PUBLISHED_MB = 3500
_MEMORY_MB = {
    "stimuli": 1000,
    "runs": 4500,
    "birefnet": 6000,
    "ViT-H-14": 7000,
    "ViT-g-14": 10000,
    "ViT-bigG-14": 17000,
}
_USUAL_MEMORY_MB = 3000


def processors() -> int:
    """Those that this process may use, which `--cores` can exceed."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def local_limits() -> dict[str, int]:
    return {"mem_mb": int(0.75 * psutil.virtual_memory().total / 1e6), "gpu": 1, "processors": processors()}


def memory_mb(root: Path, artifact: Artifact) -> int:
    if recordings := artifact.sources.get("recordings"):
        # A pickle is read whole, and its trials are cut beside it.
        sizes = [Path(path).stat().st_size / 1e6 for path in recordings.files(root).values()]
        return int(1000 + 1.7 * max(sizes, default=_LARGEST_PUBLISHED_MB))
    return _MEMORY_MB.get(artifact.weights.network if artifact.weights else artifact.stage, _USUAL_MEMORY_MB)
