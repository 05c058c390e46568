"""What the machine has and what each job needs, known without importing torch."""

import os
from pathlib import Path
from typing import Any, Self

import psutil
from pydantic import BaseModel, Field, ValidationError

from simon.artifacts.artifact import Artifact
from simon.core.cards import local_gpus
from simon.core.errors import SimonError
from simon.stages import STAGES

_START_MINUTES = 10
_MARGIN = {"cpu": 2, "gpu": 6}  # a cluster's cards may be much slower than an H100


def processors() -> int:
    """Those that this process may use, which `--cores` can exceed."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Machine(BaseModel, frozen=True, extra="forbid"):
    """Where jobs run. Snakemake's `--config` can set each field, and none is part of any key."""

    cluster: bool = False
    gpus: int = Field(ge=0)  # on a cluster, whether to ask for one
    threads: int = Field(ge=1)  # of a job that runs a network
    parts: int = Field(ge=1, le=256)  # of each image stage that runs a network

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        gpus = config["gpus"] if isinstance(config.get("gpus"), int) else local_gpus()
        side_by_side = max(1, gpus)
        found = {"gpus": gpus, "threads": max(1, processors() // side_by_side), "parts": side_by_side}
        try:
            return cls.model_validate(found | config)
        except ValidationError as error:
            raise SimonError(
                f"--config {error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}. "
                f"It takes {', '.join(cls.model_fields)}. Settings belong in params.yaml."
            ) from None

    def limits(self) -> dict[str, int]:
        """What jobs that run side by side must share. On a cluster, its scheduler sees to most of that."""
        memory = int(0.75 * psutil.virtual_memory().total / 1e6)
        shared = {} if self.cluster else {"mem_mb": memory, "gpu": self.gpus, "processors": processors()}
        return {"downloads": 2, **shared}  # each holds its archive beside the unpacked files


def minutes(root: Path, artifacts: list[Artifact], on_gpu: bool, parts: int = 1) -> int:
    """A time limit for one job that builds these, or one part of them."""
    seconds = sum(STAGES[artifact.stage].seconds(root, artifact, on_gpu) for artifact in artifacts) / parts
    return _START_MINUTES + round(_MARGIN["gpu" if on_gpu else "cpu"] * seconds / 60)
