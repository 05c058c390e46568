"""Notes in each record how long its work took, and estimates other work from such notes."""

import platform
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from simon.artifacts.artifact import Artifact
from simon.artifacts.records import read_notes
from simon.artifacts.reuse.images import finished_folders
from simon.core.errors import SimonError
from simon.core.files import digest
from simon.stages import STAGES
from simon.stages.common.costs import Cost, Speed, total_images

if TYPE_CHECKING:
    from simon.artifacts.jobs.job import Job

_COPYING_AN_IMAGE = Cost(seconds=0.001)
# A short job is mostly warming up. So the uncorrected estimate counts as much as this many measured seconds.
_SECONDS_OF_TRUST = 2


def note_timing(job: "Job", seconds: float, was_resumed: bool) -> None:
    """Note what the job has computed, how long that took, and on which machine."""
    stage = STAGES[job.artifact.stage]
    if stage.row_depends_on:
        cost = stage.image_cost(job.artifact) * job.notes["images_computed"]
        seconds = job.notes["seconds_computing"]
    elif was_resumed:
        return  # The time of its earlier work is not known.
    else:
        cost = stage.cost(job.root, job.artifact)
    on_gpu = str(job.notes.get("device")).startswith("cuda")
    kind = _kind(job.artifact, on_gpu)
    job.notes["timing"] = {"kind": kind, "cost": asdict(cost), "seconds": round(seconds, 3)}


def _kind(artifact: Artifact, on_gpu: bool) -> str:
    """Return a hash that is the same for like work on this machine, and differs in a pulled artifact."""
    return digest(artifact.stage, STAGES[artifact.stage].kind_of_work(artifact), platform.node(), on_gpu)


class Estimator:
    """Estimates the seconds that artifacts take to build, on a device of some speed."""

    def __init__(self, root: Path, speed: Speed, on_gpu: bool = False) -> None:
        self._root = root
        self._speed = speed
        self._on_gpu = on_gpu
        # Both are summed over the finished artifacts of each kind of work.
        self._measured: dict[str, float] = defaultdict(lambda: _SECONDS_OF_TRUST)
        self._estimated: dict[str, float] = defaultdict(lambda: _SECONDS_OF_TRUST)

    def learn_from(self, stages: Iterable[str]) -> None:
        """Correct the estimates by the times that these stages' finished artifacts took on this machine."""
        for stage in stages:
            for folder in finished_folders(self._root, stage):
                with suppress(SimonError):  # `simon verify` reports a damaged one.
                    if timing := read_notes(folder).get("timing"):
                        self._measured[timing["kind"]] += timing["seconds"]
                        self._estimated[timing["kind"]] += self._speed.seconds_for(Cost(**timing["cost"]))

    def seconds(self, artifact: Artifact, n_new_images: int | None = None) -> float:
        """Return the artifact's time. If only `n_new_images` are computed, the others are copied."""
        stage = STAGES[artifact.stage]
        overhead = Cost(seconds=stage.start_seconds)
        if n_new_images is None:
            cost = stage.cost(self._root, artifact)
        else:
            cost = stage.image_cost(artifact) * n_new_images
            overhead += _COPYING_AN_IMAGE * (total_images(self._root, artifact) - n_new_images)
        kind = _kind(artifact, self._on_gpu and stage.uses_device)
        correction = self._measured[kind] / self._estimated[kind]
        return self._speed.seconds_for(overhead + cost * correction)
