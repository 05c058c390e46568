"""One `snakemake` command, from start to end: its lock, its machine, and the checks before its first job."""

import atexit
import os
import shlex
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from simon.core.errors import SimonError
from simon.core.files import digest
from simon.workflow.lifetime import WORKER_MODULE
from simon.workflow.orders import JOBS, order_path
from simon.workflow.plain_errors import with_plain_errors
from simon.workflow.resources import Machine
from simon.workflow.rules import Rules
from simon.workflow.template import PACKAGE
from simon.workflow.warm.starting import warm_processes
from simon.workflow.workspace_lock import workspace_lock

_LEAST_FREE_BYTES = 10**7  # With less, Snakemake itself fails, and says little.
_held_until_exit = ExitStack()
atexit.register(_held_until_exit.close)


class Command:
    """The Snakefile makes one of these from Snakemake's `workflow` object."""

    @with_plain_errors
    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        self._root = Path.cwd()
        self._started = time.time()
        if workflow.is_main_process:
            _held_until_exit.enter_context(workspace_lock(self._root))
            if shutil.disk_usage(self._root).free < _LEAST_FREE_BYTES:
                raise SimonError(
                    f"The disk of {self._root} is full. `simon prune` lists what can be deleted."
                )
        self.machine = Machine.from_config(workflow.config)
        if workflow.config.get("gpus") == 0:
            os.environ["CUDA_VISIBLE_DEVICES"] = ""  # Jobs inherit it, and would otherwise find the GPUs.
        for name, limit in self.machine.limits().items():
            if name not in workflow.global_resources:
                workflow.register_resource(name, limit)
        self.rules = Rules(self._root, self.machine, self._asked_for)

    @property
    def worker(self) -> str:
        """The start of each job's shell command."""
        methods = self._workflow.deployment_settings.deployment_method
        if not any(method.name == "CONDA" for method in methods):
            return shlex.join([sys.executable, "-m", WORKER_MODULE])
        # The conda environment has the libraries. This link lends it the package without its neighbours.
        link = self._root / JOBS / f"python-{digest(str(PACKAGE))}" / "simon"
        link.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            link.symlink_to(PACKAGE)
        return f"PYTHONPATH={link.parent.relative_to(self._root)} python -m {WORKER_MODULE}"

    @with_plain_errors
    def before_jobs(self) -> None:
        """Remove the results that will be replaced, start the warm processes, and check GPUs and weights."""
        self._refuse_useless_options()
        if self._can_fork_jobs():
            threads = min(self.machine.threads, self._workflow.cores)
            warm = warm_processes(self.rules.unfinished.values(), self.rules.has_stale_exhibits, threads)
            _held_until_exit.enter_context(warm)
        # A run that fails would otherwise leave the old results, as if they were its own.
        for file in self.rules.replaced_files():
            (self._root / file).unlink(missing_ok=True)
        if self.rules.needs_device and self.machine.gpus and not self.machine.cluster:
            _run_worker("probe")
        if self.rules.jobs_with_weights:
            arguments = [order_path(key) for key in sorted(self.rules.jobs_with_weights)]
            if self.machine.cluster and self.machine.gpus:
                arguments.append("--elsewhere")
            _run_worker("prepare", *arguments)

    def repeat_errors(self) -> None:
        """End on the cause of a failure, which Snakemake's own report has pushed up the screen."""
        logs = [log for log in self._root.glob("logs/**/*.log") if log.stat().st_mtime >= self._started]
        for message in {log.read_text() for log in logs}:
            if message.startswith("Error: "):
                print(f"\n{message}", file=sys.stderr, flush=True)

    def _can_fork_jobs(self) -> bool:
        """Return whether jobs run on this machine and in this environment. On macOS, forking is unsafe."""
        is_local = self._workflow.local_exec and not self.machine.cluster
        has_own_environments = bool(self._workflow.deployment_settings.deployment_method)
        return sys.platform == "linux" and is_local and not has_own_environments

    def _asked_for(self) -> list[str]:
        """Return the command's targets, which Snakemake knows only once it has read the Snakefile."""
        return [str(target) for target in self._workflow.dag_settings.targets or ["all"]]

    def _refuse_useless_options(self) -> None:
        if self._workflow.touch:
            raise SimonError(
                "--touch cannot make anything current, since settings and inputs decide that, and not times. "
                "`simon status` says what is stale, and why. Nothing was changed."
            )
        options = self._workflow.dag_settings
        if options.forceall or options.forcerun or options.forcetargets:
            raise SimonError(
                "--force, --forceall and --forcerun would compute nothing, since an artifact that exists is "
                "never built again. To train again, change `seed`, or delete the folder that the result "
                "names as its `artifact`. Nothing was changed."
            )


def _run_worker(*arguments: str) -> None:
    try:
        subprocess.run([sys.executable, "-m", WORKER_MODULE, *arguments], check=True)
    except (subprocess.CalledProcessError, KeyboardInterrupt):
        raise SystemExit(1) from None  # The worker has said why it ended.
