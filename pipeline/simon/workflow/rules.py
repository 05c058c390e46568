"""The logic behind the Snakefile's rules, which are declarations only."""

import os
import shlex
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from simon.artifacts.artifact import Artifact, recipes_to_json, unbuilt
from simon.artifacts.records import DONE_COPY
from simon.artifacts.sources import Source
from simon.core.errors import SimonError
from simon.core.files import digest, read_json
from simon.results.publication import Publication
from simon.stages import STAGES
from simon.stages.plan import Plan
from simon.workflow import resources
from simon.workflow.orders import JOBS, order_path, read_build, write_order
from simon.workflow.targets import Targets, UnknownTargetError
from simon.workflow.template import PACKAGE
from simon.workflow.tracking import adopt_pulled
from simon.workflow.workspace_lock import workspace_lock

_LEAST_FREE_BYTES = 10**7  # without which Snakemake itself fails, and says little
_held_until_exit = ExitStack()
_WORKER = ("-m", "simon.workflow.worker")
_Arguments = ParamSpec("_Arguments")
_Returned = TypeVar("_Returned")


def _plainly(function: Callable[_Arguments, _Returned]) -> Callable[_Arguments, _Returned]:
    """Snakemake would bury the message in a traceback."""

    @wraps(function)
    def call(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Returned:
        try:
            return function(*args, **kwargs)
        except (SimonError, OSError) as error:
            print(f"Error: {error}", file=sys.stderr, flush=True)
            raise SystemExit(1) from None

    return call


def _run_worker(*arguments: str) -> None:
    try:
        subprocess.run([sys.executable, *_WORKER, *arguments], check=True)
    except (subprocess.CalledProcessError, KeyboardInterrupt):
        raise SystemExit(1) from None  # The worker has said why it ended.


class Rules:
    """Plans targets as Snakemake asks for them. A job is known by its order, on a cluster's nodes too."""

    @_plainly
    def __init__(self, workflow: Any) -> None:
        self.root, self._workflow, self._started = Path.cwd(), workflow, time.time()
        if workflow.is_main_process:
            _held_until_exit.enter_context(workspace_lock(self.root))
            if shutil.disk_usage(self.root).free < _LEAST_FREE_BYTES:
                raise SimonError(f"The disk of {self.root} is full. `simon prune` lists what can be deleted.")
        self.machine = resources.Machine.from_config(workflow.config)
        if workflow.config.get("gpus") == 0:
            os.environ["CUDA_VISIBLE_DEVICES"] = ""  # Jobs inherit it, and would otherwise find the GPUs.
        self._plan = Plan(self.root)
        Targets(self._plan)  # a mistake in params.yaml is reported whatever the target
        self._builds: dict[str, list[Artifact]] = {}
        self._stale: list[str] = []
        self._outdated: list[str] = []
        self._marks: set[str] = set()
        self._published: dict[str, str] = {}
        self._needing_weights: set[str] = set()
        self._needs_device = False
        adopt_pulled(self.root)
        for name, limit in self.machine.limits().items():
            if name not in workflow.global_resources:
                workflow.register_resource(name, limit)

    @cached_property
    def _asked_for(self) -> list[str]:
        """Snakemake knows its targets only once it has read the Snakefile."""
        return [str(target) for target in self._workflow.dag_settings.targets or ["all"]]

    @cached_property
    def _targets(self) -> Targets:
        return Targets(self._plan, self._asked_for)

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
        return max(
            STAGES[artifact.stage].memory_mb(self.root, artifact) for artifact in self._ordered(wildcards.key)
        )

    def minutes(self, wildcards: Any) -> int:
        artifacts = self._ordered(wildcards.key)
        on_gpu = self.machine.gpus > 0 and STAGES[artifacts[0].stage].uses_device
        return resources.minutes(
            self.root, artifacts, on_gpu, self.machine.parts if artifacts[0].weights else 1
        )

    def group(self, name: str) -> Callable[[Any], list[str]]:
        """The files behind a target such as `paper` or `fixations`."""

        def files(_: Any) -> list[str]:
            publications = self._targets.publications(name)
            return [file for each in publications for file in each.files] or self._want(
                self._targets.needs(name)
            )

        return _plainly(files)

    def publication(self, path: str) -> Callable[[Any], list[str]]:
        """The inputs of a file under a fixed name, whose `path` may hold wildcards."""
        return _plainly(
            lambda wildcards: self._publish(self._targets.publications(path.format(**wildcards))[0])
        )

    @_plainly
    def inputs(self, wildcards: Any) -> list[str]:
        """None for a finished artifact, since Snakemake would rerun it whenever an input was rebuilt."""
        # One whose done.json alone is gone gets it back from its copy, and needs no inputs for that.
        artifacts = [
            artifact
            for artifact in self._ordered(wildcards.key)
            if not artifact.is_finished(self.root) and not (self.root / artifact.path / DONE_COPY).exists()
        ]
        if any(artifact.inputs for artifact in artifacts):  # The others only read the data set.
            self._needs_device = True
        if any(artifact.weights for artifact in artifacts):
            self._needing_weights.add(wildcards.key)
            if (parts := self.machine.parts) > 1 and not hasattr(wildcards, "part"):
                return [f"{JOBS}/{wildcards.key}/part-{number + 1}-of-{parts}" for number in range(parts)]
        sources = [source for artifact in artifacts for source in artifact.sources.values()]
        downloads = [
            self._want_download(source)
            for source in sources
            if self._targets.plan.dataset.needs_download(source)
        ]
        return self._want(part for artifact in artifacts for part in artifact.prerequisites()) + downloads

    def publication_order(self, wildcards: Any, output: Any) -> str:
        return order_path(self._published[output[0]])

    def describe_download(self, wildcards: Any) -> str:
        return "{path} ({download_size})".format_map(read_json(self.root / order_path(wildcards.key)))

    @_plainly
    def prepare(self) -> None:
        """Before any job starts: remove the results that will be replaced, and check the GPUs and weights."""
        self._refuse_what_cannot_work()
        outdated = [f for f in self._outdated if f"{f.rpartition('.')[0]}.csv" not in self._published]
        for file in self._stale + outdated:  # or a run that fails would leave them, as if they were its own
            (self.root / file).unlink(missing_ok=True)
        if self._needs_device and self.machine.gpus and not self.machine.cluster:
            _run_worker("probe")
        if keys := sorted(self._needing_weights):
            elsewhere = ["--elsewhere"] if self.machine.cluster and self.machine.gpus else []
            _run_worker("prepare", *map(order_path, keys), *elsewhere)

    def _refuse_what_cannot_work(self) -> None:
        if self._workflow.touch:
            raise SimonError(
                "--touch cannot make anything current, since settings and inputs decide that, and not times. "
                "`simon status` says what is stale, and why. Nothing was changed."
            )
        asked = self._workflow.dag_settings
        if asked.forceall or asked.forcerun or asked.forcetargets:
            raise SimonError(
                "--force, --forceall and --forcerun would compute nothing, since an artifact that exists is "
                "never built again. To train again, change `seed`, or delete the folder that the result "
                "names as its `artifact`. Nothing was changed."
            )

    def repeat_errors(self) -> None:
        """End on the cause, which Snakemake's own report has pushed up the screen."""
        logs = [log for log in self.root.glob("logs/**/*.log") if log.stat().st_mtime >= self._started]
        for message in {log.read_text() for log in logs if log.read_text().startswith("Error: ")}:
            print(f"\n{message}", file=sys.stderr, flush=True)

    def _ordered(self, key: str) -> list[Artifact]:
        if key not in self._builds:
            self._builds[key] = read_build(self.root / order_path(key))
        return self._builds[key]

    def _publish(self, target: Publication) -> list[str]:
        # Snakemake skips a job whose inputs are merely touched, so the order's content must be new too.
        content = target.model_dump() | {"kind": type(target).__name__, "ordered_at": time.time_ns()}
        order = write_order(self.root, target.key, content)
        self._published[target.files[0]] = target.key
        if target.is_current(self.root):
            return []
        self._stale += target.files
        self._outdated += target.outdates
        return [order, *target.made_from, *self._want(target.needs)]

    def _want(self, artifacts: Iterable[Artifact]) -> list[str]:
        """The files that stand for these artifacts."""
        files = []
        for artifact in {artifact.key: artifact for artifact in artifacts}.values():
            if artifact.stage != "runs":
                self._order(artifact.key, [artifact])
                files.append(artifact.done)
            elif not artifact.is_finished(self.root):
                key, runs = self._run_jobs.get(artifact.key, (artifact.key, [artifact]))
                self._order(key, runs)
                files.append(self._mark(key, "trained"))
        return list(dict.fromkeys(files))

    def _order(self, key: str, artifacts: list[Artifact]) -> None:
        if key not in self._builds:
            write_order(self.root, key, recipes_to_json(artifacts))
            self._builds[key] = artifacts

    def _want_download(self, source: Source) -> str:
        order = source.model_copy(update={"names_only": False}).model_dump()
        if (key := digest(order)) not in self._marks:
            write_order(self.root, key, order)
        return self._mark(key, "downloaded")

    def _mark(self, key: str, name: str) -> str:
        """A disposable output, for a job that must keep its work: Snakemake deletes a failed job's."""
        if key not in self._marks:
            (self.root / JOBS / key / name).unlink(missing_ok=True)  # a kill can leave one
            self._marks.add(key)
        return f"{JOBS}/{key}/{name}"

    @cached_property
    def _run_jobs(self) -> dict[str, tuple[str, list[Artifact]]]:
        """For each missing run, the key and runs of its job: all that share its training EEG.

        Snakemake asks about one target at a time, and a job must know all its runs at the first.
        """
        sharing: dict[object, dict[str, Artifact]] = defaultdict(dict)
        for target in self._asked_for:
            with suppress(UnknownTargetError):
                for run in unbuilt(self.root, self._targets.needs(target)).values():
                    if run.stage == "runs":
                        sharing[_job_of(run)][run.key] = run
        jobs: dict[str, tuple[str, list[Artifact]]] = {}
        for group in sharing.values():
            runs = sorted(
                group.values(),
                key=lambda r: (str([r.settings.get(n) for n in ("channels", "window")]), r.key),
            )
            jobs |= dict.fromkeys(group, (digest(sorted(group)), runs))
        return jobs


def _job_of(run: Artifact) -> tuple[int, tuple[str, ...]]:
    """How many runs must come before it, so that no job waits for itself, and its training EEG."""
    levels = [_job_of(part)[0] + 1 for part in run.inputs.values() if part.stage == "runs"]
    return max(levels, default=0), tuple(
        part.key for name, part in run.inputs.items() if name.startswith("train/")
    )
