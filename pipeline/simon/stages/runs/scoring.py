"""Writes a run's distances, and the scores that follow from them."""

from typing import Any

import numpy as np

from simon.alignment.verdict import Distances, diagonal_ranks, judge
from simon.artifacts.jobs.job import Job
from simon.core.files import write_json
from simon.stages.runs.scores import SCORES
from simon.stages.runs.time_control import is_confounded


def write_distances(job: Job, distances: Distances, images: np.ndarray, facts: dict[str, Any]) -> None:
    """Write one gallery's distances, and its scores together with other facts of the run."""
    labels = {"image": ("image", images), "candidate": ("candidate", images)}
    job.write("distances", ("image", "candidate"), distances, labels)
    ranks = dict(zip(images.tolist(), diagonal_ranks(distances).tolist(), strict=True))
    write_scores(job, judge([distances]), {**facts, "ranks": ranks})


def write_scores(job: Job, verdict: dict[str, Any], facts: dict[str, Any]) -> None:
    """Write scores.json. A run that is not tested has an empty verdict."""
    scores = {**verdict, "simulated": job.artifact.simulated, **facts}
    if verdict and is_confounded(facts.get("time_alone")):
        scores |= {"above_chance": False, "confounded_by_time": True}
    write_json(job.output / SCORES, scores)
