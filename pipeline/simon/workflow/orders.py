"""An order tells a job what to do. Planning writes it, so later edits of params.yaml cannot reach the job."""

from pathlib import Path
from typing import Any

from simon.artifacts.artifact import Artifact, recipes_from_json, recipes_to_json
from simon.artifacts.sources import Source
from simon.core.errors import SimonError
from simon.core.files import digest, read_json, write_json
from simon.stages import STAGES

# Disposable files: the orders, and the marks of jobs that have no artifact of their own.
JOBS = "data/.jobs"
TRAINED, DOWNLOADED = "trained", "downloaded"


def order_path(key: str) -> str:
    # Each has a folder of its own, because Snakemake lists a folder once and misses later files in it.
    return f"{JOBS}/{key}/order.json"


def write_order(root: Path, key: str, order: Any) -> str:
    write_json(root / order_path(key), order)
    return order_path(key)


def read_ordered_artifacts(path: Path) -> list[Artifact]:
    if not path.exists():
        raise SimonError(
            f"No target has planned an artifact {path.parent.name}. Ask for a result or a stage instead."
        )
    return recipes_from_json(read_json(path))


class Orders:
    """Writes the orders of one command, and says which file to ask Snakemake for to have each carried out."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._artifacts: dict[str, list[Artifact]] = {}
        self._marks: set[str] = set()

    def artifacts(self, key: str) -> list[Artifact]:
        """Return what a job builds. On a cluster's node, only the order's file says so."""
        if key not in self._artifacts:
            self._artifacts[key] = read_ordered_artifacts(self._root / order_path(key))
        return self._artifacts[key]

    def order_build(self, key: str, artifacts: list[Artifact]) -> str:
        """Order one job that builds these artifacts, which are all of one stage."""
        if key not in self._artifacts:
            write_order(self._root, key, recipes_to_json(artifacts))
            self._artifacts[key] = artifacts
        if STAGES[artifacts[0].stage].shares_jobs:
            return self._mark(key, TRAINED)
        return artifacts[0].done

    def order_download(self, source: Source) -> str:
        order = source.model_copy(update={"names_only": False}).model_dump()
        key = digest(order)
        if key not in self._marks:
            write_order(self._root, key, order)
        return self._mark(key, DOWNLOADED)

    def _mark(self, key: str, name: str) -> str:
        """Return a disposable output for a job that must keep its work. Snakemake deletes a failed job's."""
        mark = f"{JOBS}/{key}/{name}"
        if key not in self._marks:
            (self._root / mark).unlink(missing_ok=True)  # A kill can leave one.
            self._marks.add(key)
        return mark
