"""What a stage says about itself. Snakemake's rules, dvc.yaml and the estimates all follow from it.

Planning imports every stage, and must stay quick. So a stage imports NumPy, torch and the code that needs
them inside its `build`, and not at the top of its file.
"""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from simon.artifacts.artifact import Artifact, of_stage
from simon.artifacts.sources import Weights
from simon.stages.common.costs import Cost, total_images

if TYPE_CHECKING:
    from simon.artifacts.jobs.job import Job
    from simon.stages.plan import Plan


class Stage(ABC):
    name: str  # Its artifacts are data/<name>/<key>/.
    # Raise the revision whenever the stage's output changes, or users will go on reading the old output.
    revision: int = 1
    rule: str  # what Snakemake calls its jobs
    reads: tuple[str, ...] = ()  # the stages whose artifacts can be its inputs

    uses_device = True  # whether its jobs ask for a GPU, where there is one
    most_threads: int | None = None  # if more would not help
    shows_photographs = False  # If it does, DVC neither caches nor pushes it, since they are licensed.
    can_be_split = False  # whether several jobs can each run its network on a part of the images
    start_seconds = 2.0  # before each artifact's work begins
    shares_jobs = False  # whether one job builds several of its artifacts
    # A stage whose row for an image follows from just one of these says which, and then computes no row
    # twice. Its `build` must write all arrays with one call of `fill_by_image` or `fill_on_device`.
    row_depends_on: Literal["files", "pixels", "concepts"] | None = None

    def artifact(self, **recipe: Any) -> Artifact:
        """Return the artifact of this stage that has these settings, inputs, sources and weights."""
        return Artifact(stage=self.name, revision=self.revision, **recipe)

    @abstractmethod
    def wanted(self, plan: "Plan") -> list[Artifact]:
        """Return the artifacts that `snakemake <name>` builds."""

    @abstractmethod
    def build(self, job: "Job") -> None:
        """Do the work: read the job's inputs, and write its arrays."""

    def finish(self, job: "Job") -> None:  # noqa: B027 - Most stages have nothing to add.
        """Check or note what concerns all images together. This runs even if every row was reused."""

    def cost(self, root: Path, artifact: Artifact) -> Cost:
        """Return roughly what building the artifact takes once its job has started, if nothing is reused."""
        return self.image_cost(artifact) * total_images(root, artifact)

    def image_cost(self, artifact: Artifact) -> Cost:
        return Cost(gigabytes=0.1, seconds=0.001)

    def kind_of_work(self, artifact: Artifact) -> list[object]:
        """Return what artifacts must share for the measured time of one to correct another's estimate."""
        network = artifact.weights.network if artifact.weights else None
        plugins = sorted(version.name for version in artifact.plugins.values())
        return [network, plugins, artifact.settings.get("precision")]

    @abstractmethod
    def disk_bytes(self, root: Path, artifact: Artifact) -> float:
        """Return roughly the artifact's size before compression."""

    def memory_mb(self, root: Path, artifact: Artifact) -> int:
        """Return the memory that the artifact's job asks for."""
        return 3000

    def check_weights(self, weights: Weights, path: Path) -> None:  # noqa: B027 - Most stages have none.
        """Raise if a file does not fit the stage's network. This is asked before any job starts."""

    def warning_without_gpu(self, artifact: Artifact) -> str | None:
        """Return what the user should know before the artifact is built on a CPU, if anything."""
        return None

    def is_split(self, artifact: Artifact) -> bool:
        """Return whether the artifact is slow enough to be shared among jobs, where there are several."""
        return self.can_be_split and bool(artifact.weights or artifact.plugins)

    def depends_on_image_ids(self, artifact: Artifact) -> bool:
        """Return whether two copies of one picture can get different values, as they do under noise."""
        return bool(artifact.plugins)


class ImageStage(Stage):
    """A stage that has one artifact under given settings, with a row for each image."""

    image_bytes = 100

    @abstractmethod
    def plan(self, plan: "Plan") -> Artifact:
        """Return the artifact for a plan's settings. Whatever is put into it is covered by its key."""

    def wanted(self, plan: "Plan") -> list[Artifact]:
        return of_stage(self.name, [plan.artifact(self), *plan.runs.embeddings()])

    def disk_bytes(self, root: Path, artifact: Artifact) -> float:
        return total_images(root, artifact) * self.image_bytes
