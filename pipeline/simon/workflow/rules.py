"""The logic behind the Snakefile's rules, which are declarations only."""

import re
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, partial, wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from simon.artifact import Artifact
from simon.errors import SimonError
from simon.files import digest, read_json
from simon.inputs.sources import Source
from simon.plan import Plan
from simon.settings import NAME_PATTERN
from simon.workflow import resources
from simon.workflow.orders import JOBS, Build, order_path, read_build, write_order
from simon.workflow.results import SUMMARY, Result, Summary, plan_result, plan_summary
from simon.workflow.template import PACKAGE
from simon.workflow.tracking import adopt_pulled

WILDCARDS = {
    "key": "[0-9a-f]{16}",
    "part": r"\d+-of-\d+",
    "method": f"(?:{NAME_PATTERN}/)?",
    "protocol": "intra|inter",
    "subject": NAME_PATTERN,
}
_RESULT = re.compile(r"results/({method})({protocol})/({subject})\.json".format(**WILDCARDS))
_WORKER = ("-m", "simon.workflow.worker")
_Arguments = ParamSpec("_Arguments")
_Returned = TypeVar("_Returned")


def _plainly(function: Callable[_Arguments, _Returned]) -> Callable[_Arguments, _Returned]:
    """Snakemake would bury the message in a traceback."""

    @wraps(function)
    def call(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Returned:
        try:
            return function(*args, **kwargs)
        except SimonError as error:
            print(f"Error: {error}", file=sys.stderr, flush=True)
            raise SystemExit(1) from None

    return call


class Rules:
    """Plans targets as Snakemake asks for them. A job is known by its order, on a cluster's nodes too."""

    @_plainly
    def __init__(self, workflow: Any) -> None:
        self.root, self._workflow, self._started = Path.cwd(), workflow, time.time()
        self.machine = resources.Machine.from_config(workflow.config)
        self._plan = cache(lambda method=None: Plan(self.root, method))
        self._plan()  # a mistake in params.yaml is reported whatever the target
        self._ordered = cache(partial(read_build, self.root))
        self._published: dict[str, str] = {}
        self._needing_weights: set[str] = set()
        adopt_pulled(self.root)
        for name, limit in self.machine.limits().items():
            if name not in workflow.global_resources:
                workflow.register_resource(name, limit)

    @property
    def worker(self) -> str:
        if not any(method.name == "CONDA" for method in self._workflow.deployment_settings.deployment_method):
            return shlex.join([sys.executable, *_WORKER])
        # The conda environment has the libraries, and this lends it the package without its neighbours.
        link = self.root / JOBS / f"python-{digest(str(PACKAGE))}" / "simon"
        link.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            link.symlink_to(PACKAGE)
        return f"PYTHONPATH={link.parent.relative_to(self.root)} python {shlex.join(_WORKER)}"

    def memory(self, wildcards: Any) -> int:
        return max(resources.memory_mb(self.root, artifact) for artifact in self._ordered(wildcards.key))

    def minutes(self, wildcards: Any) -> int:
        artifacts = self._ordered(wildcards.key)
        on_gpu = self.machine.gpus > 0 and not artifacts[0].sources
        return resources.minutes(
            self.root, artifacts, on_gpu, self.machine.parts if artifacts[0].weights else 1
        )

    def stage(self, name: str) -> Callable[[Any], list[str]]:
        return _plainly(lambda _: self._want(*self._plan().stage(name)))

    @_plainly
    def all_results(self, _: Any) -> list[str]:
        summary = plan_summary(self._plan())
        return [*(result.path for result in summary.results), summary.path]

    @_plainly
    def result(self, wildcards: Any) -> list[str]:
        result = self._result(wildcards.method, wildcards.protocol, wildcards.subject)
        return self._publication(result, [result])

    @_plainly
    def summary(self, _: Any) -> list[str]:
        summary = plan_summary(self._plan())
        return self._publication(summary, summary.results)

    @_plainly
    def inputs(self, wildcards: Any) -> list[str]:
        """None for a finished artifact, since Snakemake would rerun it whenever an input was rebuilt."""
        artifacts = [
            artifact for artifact in self._ordered(wildcards.key) if not artifact.is_finished(self.root)
        ]
        if any(artifact.weights for artifact in artifacts):
            self._needing_weights.add(wildcards.key)
            if (parts := self.machine.parts) > 1 and not hasattr(wildcards, "part"):
                return [f"{JOBS}/{wildcards.key}/part-{number + 1}-of-{parts}" for number in range(parts)]
        sources = [source for artifact in artifacts for source in artifact.sources.values()]
        downloads = [
            self._want_download(source) for source in sources if self._plan().dataset.needs_download(source)
        ]
        return self._want(*(part for artifact in artifacts for part in artifact.prerequisites())) + downloads

    def publication_order(self, wildcards: Any, output: Any) -> str:
        return order_path(self._published[output[0]])

    def describe_download(self, wildcards: Any) -> str:
        return "{path} ({download_size})".format_map(read_json(self.root / order_path(wildcards.key)))

    def prepare(self) -> None:
        """Get and check every network's weights, before any job starts."""
        keys = sorted(self._needing_weights)
        if keys and subprocess.run([sys.executable, *_WORKER, "prepare", *map(order_path, keys)]).returncode:
            raise SystemExit(1)

    def repeat_errors(self) -> None:
        """End on the cause, which Snakemake's own report has pushed up the screen."""
        logs = [log for log in self.root.glob("logs/**/*.log") if log.stat().st_mtime >= self._started]
        for message in {log.read_text() for log in logs if log.read_text().startswith("Error: ")}:
            print(f"\n{message}", file=sys.stderr, flush=True)

    def _result(self, method: str, protocol: Any, subject: str) -> Result:
        return plan_result(self._plan(method.rstrip("/") or None), protocol, subject)

    def _publication(self, target: Result | Summary, results: list[Result]) -> list[str]:
        # Snakemake skips a job whose inputs are merely touched, so the order's content must be new too.
        order = write_order(self.root, name := digest(target.model_dump()), target, ordered_at=time.time_ns())
        self._published[target.path] = name
        return (
            [] if target.is_current(self.root) else [order, *self._want(*(result.run for result in results))]
        )

    def _want(self, *artifacts: Artifact) -> list[str]:
        """The files that stand for these artifacts."""
        files = []
        for artifact in {artifact.key: artifact for artifact in artifacts}.values():
            if artifact.stage == "runs" and not artifact.is_finished(self.root):
                files.append(self._mark("trained", Build(artifacts=self._companions(artifact))))
            else:
                write_order(self.root, artifact.key, Build(artifacts=[artifact]))
                files.append(artifact.done)
        return files

    def _want_download(self, source: Source) -> str:
        return self._mark("downloaded", source.model_copy(update={"names_only": False}))

    def _mark(self, name: str, order: Build | Source) -> str:
        """A disposable output, for a job that must keep its work: Snakemake deletes a failed job's."""
        key = digest(order.model_dump())
        write_order(self.root, key, order)
        (self.root / JOBS / key / name).unlink(missing_ok=True)  # a kill can leave one
        return f"{JOBS}/{key}/{name}"

    def _companions(self, run: Artifact) -> list[Artifact]:
        """The missing runs that share this one's EEG, and so its process, in order of their channels."""
        if run.key not in self._requested_runs:
            return [run]
        sharing = [other for other in self._requested_runs.values() if _eeg(other) == _eeg(run)]
        return sorted(sharing, key=lambda other: (other.settings["channels"], other.key))

    @cached_property
    def _requested_runs(self) -> dict[str, Artifact]:
        """Snakemake asks about one target at a time, and a job must know all its runs at the first."""
        runs = []
        for target in map(str, self._workflow.dag_settings.targets or ["all"]):
            if match := _RESULT.fullmatch(target):
                runs.append(self._result(*match.groups()).run)
            elif target in ("all", "runs", "summary", SUMMARY):
                runs += self._plan().stage("runs")
        return {run.key: run for run in runs if not run.is_finished(self.root)}


def _eeg(run: Artifact) -> list[str]:
    return [part.key for part in run.inputs.values() if part.stage == "epochs"]
