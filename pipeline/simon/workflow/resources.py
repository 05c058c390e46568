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
from simon.stages.common.costs import H100, TWO_CORES
from simon.stages.common.stage import Stage
from simon.stages.common.timing import Estimator

_START_MINUTES = 10
_CPU_MARGIN = 2
_GPU_MARGIN = 6  # A cluster's cards may be much slower than an H100.
_MEMORY_SHARE = 0.75


def processors() -> int:
    """Return how many processors this process may use, which `--cores` can exceed."""
    if hasattr(os, "sched_getaffinity"):  # macOS lacks it.
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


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
        defaults = {"gpus": gpus, "threads": max(1, processors() // side_by_side), "parts": side_by_side}
        try:
            return cls.model_validate(defaults | config)
        except ValidationError as error:
            problem = error.errors()[0]
            raise SimonError(
                f"--config {problem['loc'][0]}: {problem['msg']}. "
                f"It takes {', '.join(cls.model_fields)}. Settings belong in params.yaml."
            ) from None

    def limits(self) -> dict[str, int]:
        """Return what jobs that run side by side must share. A cluster's scheduler sees to most of that."""
        limits = {"downloads": 2}  # Each holds its archive beside the unpacked files.
        if not self.cluster:
            limits["mem_mb"] = int(_MEMORY_SHARE * psutil.virtual_memory().total / 1e6)
            limits["gpu"] = self.gpus
            limits["processors"] = processors()
        return limits

    def threads_for(self, stage: Stage) -> int:
        return min(self.threads, stage.most_threads or self.threads)

    def gpus_for(self, stage: Stage) -> dict[str, int]:
        """Return the resource `gpu` for a stage that can use one."""
        return {"gpu": min(1, self.gpus)} if stage.uses_device else {}

    def time_limit(self, root: Path, artifacts: list[Artifact], parts: int) -> int:
        """Return the minutes to ask for, for one job that builds these artifacts or a part of them."""
        stage = STAGES[artifacts[0].stage]
        on_gpu = self.gpus > 0 and stage.uses_device
        estimator = Estimator(root, H100 if on_gpu else TWO_CORES)  # A node's own speed is not known here.
        seconds = sum(estimator.seconds(artifact) for artifact in artifacts) / parts
        margin = _GPU_MARGIN if on_gpu else _CPU_MARGIN
        return _START_MINUTES + round(margin * seconds / 60)
