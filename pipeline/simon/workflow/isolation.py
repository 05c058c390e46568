"""Builds the runs of one job so that no failure of one, however it ends its process, costs the others."""

import signal
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from simon.artifacts.artifact import Artifact
from simon.core.errors import SimonError, join_names
from simon.workflow.lifetime import WORKER_MODULE


def build_despite_failures(root: Path, order: Path, runs: list[Artifact], warm: str | None) -> None:
    """Build the order's runs in a child process, in which they share their loaded EEG.

    The child ends at its first failure, and a new one goes on with the next run. Catching the error would
    not do: a crash raises none, and after an error of CUDA the process cannot use its GPU again.
    `warm` names the warm process that each child is forked from, if there is one.
    """
    failed_by_cause: dict[str, list[str]] = {}
    first = 0
    while first < len(runs):
        cause = _build_from(root, order, first, warm)
        unfinished = [number for number in range(first, len(runs)) if not runs[number].is_finished(root)]
        if not unfinished:
            break
        failed = unfinished[0]  # The child builds them in order.
        failed_by_cause.setdefault(cause, []).append(runs[failed].path)
        first = failed + 1
    if failed_by_cause:
        count = sum(len(paths) for paths in failed_by_cause.values())
        lines = [f"{count} of this job's {len(runs)} runs failed. Any others are trained and kept."]
        lines += [f"{join_names(paths)}: {cause}" for cause, paths in failed_by_cause.items()]
        raise SimonError("\n".join(lines))


def _build_from(root: Path, order: Path, first: int, warm: str | None) -> str:
    """Build the runs from this position until one fails, and return why the process ended."""
    with TemporaryDirectory() as folder:
        log = Path(folder) / "log"
        options = ["--first", str(first), "--log", str(log)]
        if warm:
            options += ["--warm", warm]
        child = subprocess.run([sys.executable, "-m", WORKER_MODULE, "build", str(order), *options], cwd=root)
        if child.returncode == -signal.SIGKILL:
            return "Its process was killed, which usually means that the memory ran out."
        if child.returncode < 0:
            return f"Its process ended with the signal {signal.Signals(-child.returncode).name}."
        if log.exists():
            return log.read_text().strip().removeprefix("Error: ")
        return f"Its process exited with the status {child.returncode}."
