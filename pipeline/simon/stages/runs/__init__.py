"""The stage that trains a model and scores it, or that combines such runs. planning.py plans them."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING

from simon.artifacts.artifact import Artifact, of_stage
from simon.stages.common.costs import Cost, images_by_split
from simon.stages.common.stage import Stage
from simon.stages.runs.cost import count_weights, training_cost, trains_on_grids

if TYPE_CHECKING:
    from simon.artifacts.jobs.job import Job
    from simon.stages.plan import Plan


_MEMORY_MB = 4500
_MEMORY_WITH_GRIDS_MB = 7500


class RunKind(StrEnum):
    TRAINED = "trained"  # one model
    CHOICE = "choice"  # the best of several candidates
    ENSEMBLE = "ensemble"
    FOLDS = "folds"  # a cross-validation's folds, pooled


class Runs(Stage):
    name = "runs"
    rule = "train_and_evaluate"
    reads = ("epochs", "trials", "fixations", "embeddings", "captions")
    shares_jobs = True
    start_seconds = 0.0  # A job has many runs, and each one's cost has its own start.

    def wanted(self, plan: "Plan") -> list[Artifact]:
        return of_stage(self.name, [plan.run(protocol, subject) for protocol, subject in plan.results()])

    def build(self, job: "Job") -> None:
        # Each kind imports its own module, since a choice and pooled folds do without torch.
        match RunKind(job.artifact.kind):
            case RunKind.TRAINED:
                from simon.stages.runs.training import train_and_evaluate as work
            case RunKind.CHOICE:
                from simon.stages.runs.combined import choose as work
            case RunKind.ENSEMBLE:
                from simon.stages.runs.combined import ensemble as work
            case RunKind.FOLDS:
                from simon.stages.runs.pooling import pool_folds as work
        work(job)

    def cost(self, root: Path, artifact: Artifact) -> Cost:
        if artifact.kind != RunKind.TRAINED:
            return Cost(seconds=0.2)
        return training_cost(artifact, images_by_split(root, artifact)["train"])

    def kind_of_work(self, artifact: Artifact) -> list[object]:
        if artifact.kind != RunKind.TRAINED:
            return [artifact.kind]
        # How early a run stops goes into its measured time, and follows the rule and the number of subjects.
        settings = artifact.settings
        stopping = [settings["selection"], settings["patience"], len(settings["training_subjects"]) > 1]
        return [*super().kind_of_work(artifact), settings["encoder"], trains_on_grids(artifact), *stopping]

    def disk_bytes(self, root: Path, artifact: Artifact) -> float:
        if artifact.kind != RunKind.TRAINED:
            sizes = [self.disk_bytes(root, run) for run in artifact.inputs.values()]
            return sum(sizes) if artifact.kind == RunKind.ENSEMBLE else max(sizes)
        settings = artifact.settings
        size = 1e5 + 8 * images_by_split(root, artifact)["test"] ** 2
        if settings["keeps_weights"]:
            size += 4 * count_weights(artifact)
        return size

    def memory_mb(self, root: Path, artifact: Artifact) -> int:
        if artifact.kind == RunKind.TRAINED and trains_on_grids(artifact):
            return _MEMORY_WITH_GRIDS_MB
        return _MEMORY_MB


STAGE = Runs()
