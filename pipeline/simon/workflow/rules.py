"""The logic behind the Snakefile's rules, which are declarations only."""

import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from pydantic import BaseModel

from simon.artifact import Artifact
from simon.errors import SimonError
from simon.files import digest, write_json
from simon.inputs.sources import Source
from simon.plan import Plan
from simon.workflow import resources
from simon.workflow.results import Result, Summary, plan_result, plan_summary
from simon.workflow.template import PACKAGE
from simon.workflow.tracking import adopt_pulled

# Disposable files: each job's order, and the marks of finished downloads.
JOBS = "data/.jobs"
_WORKER = ("-m", "simon.workflow.worker")
_Arguments, _Returned = ParamSpec("_Arguments"), TypeVar("_Returned")


def _order_path(name: str) -> str:
    # Each in a folder of its own, because Snakemake lists a folder once and misses later files in it.
    return f"{JOBS}/{name}/order.json"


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
    """Plans targets as Snakemake asks for them, and writes each job's order for the worker to read."""

    @_plainly
    def __init__(self, workflow: Any) -> None:
        self.root, self._workflow, self._started = Path.cwd(), workflow, time.time()
        self._plan = cache(lambda method=None: Plan(self.root, method))
        self._plan()  # a mistake in params.yaml is reported whatever the target
        adopt_pulled(self.root)
        self._artifacts: dict[str, Artifact] = {}
        self._downloads: dict[str, Source] = {}
        self._unfinished: dict[str, Artifact] = {}
        for name, limit in resources.local_limits().items():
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

    def threads(self, most: int | None = None) -> Callable[[Any], int]:
        return lambda _: min(most or sys.maxsize, resources.processors())

    def memory(self, wildcards: Any) -> int:
        return (
            resources.memory_mb(self.root, self._artifacts[wildcards.key])
            if wildcards.key in self._unfinished
            else 0
        )

    def stage(self, *names: str) -> Callable[[Any], list[str]]:
        return _plainly(lambda _: [self._want(part) for name in names for part in self._plan().stage(name)])

    @_plainly
    def all_results(self, _: Any) -> list[str]:
        summary = plan_summary(self._plan())
        return [*(result.path for result in summary.results), summary.path]

    @_plainly
    def result(self, wildcards: Any) -> list[str]:
        result = plan_result(
            self._plan(wildcards.method.rstrip("/") or None), wildcards.protocol, wildcards.subject
        )
        return self._publication(result, [result])

    @_plainly
    def summary(self, _: Any) -> list[str]:
        summary = plan_summary(self._plan())
        return self._publication(summary, summary.results)

    @_plainly
    def inputs(self, wildcards: Any) -> list[str]:
        """None for a finished artifact, since Snakemake would rerun it whenever an input was rebuilt."""
        if any(self.root.glob(f"data/*/{wildcards.key}/done.json")):
            return []
        artifact = self._artifacts.get(wildcards.key) or self._ordered(wildcards.key)
        self._unfinished[artifact.key] = artifact
        self._order(artifact.key, artifact)
        absent = [
            source for source in artifact.sources.values() if self._plan().dataset.needs_download(source)
        ]
        return [*map(self._want, artifact.prerequisites()), *map(self._want_download, absent)]

    def describe_download(self, wildcards: Any) -> str:
        source = self._downloads[wildcards.key]
        return f"{source.path} ({source.download_size})"

    def prepare(self) -> None:
        """Get and check every network's weights, before any job starts."""
        orders = [_order_path(key) for key, artifact in self._unfinished.items() if artifact.weights]
        if orders and subprocess.run([sys.executable, *_WORKER, "prepare", *orders]).returncode:
            raise SystemExit(1)

    def repeat_errors(self) -> None:
        """End on the cause, which Snakemake's own report has pushed up the screen."""
        logs = [log for log in self.root.glob("logs/**/*.log") if log.stat().st_mtime >= self._started]
        for message in {log.read_text() for log in logs if log.read_text().startswith("Error: ")}:
            print(f"\n{message}", file=sys.stderr, flush=True)

    def _want(self, artifact: Artifact) -> str:
        self._artifacts[artifact.key] = artifact
        return artifact.done

    def _want_download(self, source: Source) -> str:
        key = source.download_key
        self._downloads[key] = source
        self._order(key, source)
        (self.root / (mark := f"{JOBS}/{key}/downloaded")).unlink(missing_ok=True)
        return mark

    def _ordered(self, key: str) -> Artifact:
        """An artifact that was asked for by its path."""
        if not (self.root / _order_path(key)).exists():
            raise SimonError(f"No target has planned an artifact {key}. Ask for a result or a stage instead.")
        return Artifact.model_validate_json((self.root / _order_path(key)).read_bytes())

    def _publication(self, target: Result | Summary, results: list[Result]) -> list[str]:
        if target.is_current(self.root):
            return []
        # Snakemake skips a job whose inputs are merely touched, so the order's content must be new too.
        order = self._order(digest(target.model_dump()), target, ordered_at=time.time_ns())
        return [order, *(self._want(result.run) for result in results)]

    def _order(self, name: str, subject: BaseModel, **extra: int) -> str:
        write_json(self.root / _order_path(name), subject.model_dump() | extra)
        return _order_path(name)
