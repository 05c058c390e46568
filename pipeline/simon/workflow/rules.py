"""Answers what Snakemake asks of the rules in rules/: each job's inputs, memory and time."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from simon.artifacts.artifact import Artifact, unbuilt
from simon.artifacts.records import DONE_COPY
from simon.core.files import read_json
from simon.results.exhibits import Exhibit
from simon.results.publication import Publication
from simon.stages import STAGES
from simon.stages.plan import Plan
from simon.workflow.orders import JOBS, Orders, order_path, write_order
from simon.workflow.plain_errors import with_plain_errors
from simon.workflow.resources import Machine
from simon.workflow.run_jobs import RunJob, group_runs
from simon.workflow.targets import Targets, UnknownTargetError
from simon.workflow.tracking import adopt_pulled
from simon.workflow.warm.starting import warm_process_for

# Snakemake calls it with a job's wildcards, and gets the job's input files.
InputFunction = Callable[[Any], list[str]]


class Rules:
    """Plans each target when Snakemake asks about it. A job's wildcard `key` names its order."""

    def __init__(self, root: Path, machine: Machine, asked_for: Callable[[], list[str]]) -> None:
        self._root, self._machine, self._asked_for = root, machine, asked_for
        self._plan = Plan(root)
        Targets(self._plan)  # This reports a mistake in params.yaml, whatever the target.
        adopt_pulled(root)
        self._orders = Orders(root)
        self._publications: dict[str, Publication] = {}  # by their first file
        self._stale: list[Publication] = []
        # What the jobs that were planned need before they start.
        self.unfinished: dict[str, Artifact] = {}  # by their keys
        self.jobs_with_weights: set[str] = set()

    def files_of(self, target: str) -> InputFunction:
        """Return the inputs of a target that is a name, such as `paper` or `fixations`."""

        @with_plain_errors
        def files(wildcards: Any) -> list[str]:
            if publications := self._targets.publications(target):
                return [file for publication in publications for file in publication.files]
            return self._order_artifacts(self._targets.needs(target))

        return files

    def publication_inputs(self, path: str) -> InputFunction:
        """Return the inputs of a file under results/, whose `path` may hold wildcards."""

        @with_plain_errors
        def files(wildcards: Any) -> list[str]:
            (publication,) = self._targets.publications(path.format(**wildcards))
            return self._order_publication(publication)

        return files

    def publication_order(self, wildcards: Any, output: Any) -> str:
        return order_path(self._publications[output[0]].key)

    @with_plain_errors
    def artifact_inputs(self, wildcards: Any) -> list[str]:
        """Return the inputs of a job that builds artifacts. If it is split, these are its parts' marks."""
        artifacts = self._artifacts_to_build(wildcards.key)
        parts = self._parts(artifacts)
        if parts == 1:
            return self._order_prerequisites(artifacts)
        return [f"{JOBS}/{wildcards.key}/part-{number}-of-{parts}" for number in range(1, parts + 1)]

    @with_plain_errors
    def part_inputs(self, wildcards: Any) -> list[str]:
        return self._order_prerequisites(self._artifacts_to_build(wildcards.key))

    def memory_mb(self, wildcards: Any) -> int:
        artifacts = self._orders.artifacts(wildcards.key)
        return max(STAGES[artifact.stage].memory_mb(self._root, artifact) for artifact in artifacts)

    def minutes(self, wildcards: Any) -> int:
        artifacts = self._orders.artifacts(wildcards.key)
        return self._machine.time_limit(self._root, artifacts, self._parts(artifacts))

    def warm_process(self, wildcards: Any, threads: int) -> str:
        artifact = self._orders.artifacts(wildcards.key)[0]
        return warm_process_for(STAGES[artifact.stage], threads)

    def describe_download(self, wildcards: Any) -> str:
        return "{path} ({download_size})".format_map(read_json(self._root / order_path(wildcards.key)))

    def replaced_files(self) -> list[str]:
        """Return the files under results/ that this command writes anew, or that no longer belong there."""
        files = []
        for publication in self._stale:
            files += publication.files
            for file in publication.outdates:
                is_asked_for = str(PurePosixPath(file).with_suffix(".csv")) in self._publications
                if not is_asked_for:
                    files.append(file)
        return files

    @property
    def needs_device(self) -> bool:
        return any(STAGES[artifact.stage].uses_device for artifact in self.unfinished.values())

    @property
    def has_stale_exhibits(self) -> bool:
        return any(isinstance(publication, Exhibit) for publication in self._stale)

    @cached_property
    def _targets(self) -> Targets:
        return Targets(self._plan, self._asked_for())

    def _artifacts_to_build(self, key: str) -> list[Artifact]:
        """Return the job's unfinished artifacts, and note what they need.

        A finished artifact must declare no inputs, or Snakemake would build it again whenever one of them
        was rebuilt. One that has lost only its done.json gets that back from the copy, and needs none either.
        """
        artifacts = [
            artifact
            for artifact in self._orders.artifacts(key)
            if not artifact.is_finished(self._root) and not (self._root / artifact.path / DONE_COPY).exists()
        ]
        for artifact in artifacts:
            self.unfinished[artifact.key] = artifact
            if artifact.weights:
                self.jobs_with_weights.add(key)
        return artifacts

    def _parts(self, artifacts: list[Artifact]) -> int:
        is_split = any(STAGES[artifact.stage].is_split(artifact) for artifact in artifacts)
        return self._machine.parts if is_split else 1

    def _order_prerequisites(self, artifacts: list[Artifact]) -> list[str]:
        prerequisites: list[Artifact] = []
        downloads = []
        for artifact in artifacts:
            prerequisites += artifact.prerequisites()
            for source in artifact.sources.values():
                if self._plan.dataset.needs_download(source):
                    downloads.append(self._orders.order_download(source))
        return self._order_artifacts(prerequisites) + downloads

    def _order_artifacts(self, artifacts: Iterable[Artifact]) -> list[str]:
        """Order the artifacts' jobs, and return the files that stand for them."""
        files = []
        for artifact in {artifact.key: artifact for artifact in artifacts}.values():
            if not STAGES[artifact.stage].shares_jobs:
                files.append(self._orders.order_build(artifact.key, [artifact]))
            elif not artifact.is_finished(self._root):
                job = self._run_jobs.get(artifact.key, RunJob(artifact.key, [artifact]))
                files.append(self._orders.order_build(job.key, job.runs))
        return list(dict.fromkeys(files))

    def _order_publication(self, publication: Publication) -> list[str]:
        # Snakemake skips a job whose inputs are merely touched, so the order's content must be new too.
        content = publication.model_dump() | {
            "kind": type(publication).__name__,
            "ordered_at": time.time_ns(),
        }
        order = write_order(self._root, publication.key, content)
        self._publications[publication.files[0]] = publication
        if publication.is_current(self._root):
            return []
        self._stale.append(publication)
        return [order, *publication.made_from, *self._order_artifacts(publication.needs)]

    @cached_property
    def _run_jobs(self) -> dict[str, RunJob]:
        """The jobs of all targets. Snakemake asks about one at a time, but a job must know all its runs."""
        missing: list[Artifact] = []
        for target in self._asked_for():
            with suppress(UnknownTargetError):
                missing += unbuilt(self._root, self._targets.needs(target)).values()
        return group_runs(artifact for artifact in missing if STAGES[artifact.stage].shares_jobs)
