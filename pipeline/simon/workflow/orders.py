"""An order tells a job what to do. Planning writes it, so later edits of params.yaml cannot reach it."""

from pathlib import Path

from pydantic import BaseModel

from simon.artifact import Artifact
from simon.errors import SimonError
from simon.files import read_json, write_json

# Disposable files: the orders, and the marks of jobs that have no artifact of their own.
JOBS = "data/.jobs"


class Build(BaseModel, frozen=True):
    """Artifacts for one process to build in turn."""

    artifacts: list[Artifact]


def order_path(name: str) -> str:
    # Each in a folder of its own, because Snakemake lists a folder once and misses later files in it.
    return f"{JOBS}/{name}/order.json"


def write_order(root: Path, name: str, order: BaseModel, **extra: int) -> str:
    write_json(root / order_path(name), order.model_dump() | extra)
    return order_path(name)


def read_build(root: Path, name: str) -> list[Artifact]:
    if not (root / order_path(name)).exists():
        raise SimonError(f"No target has planned an artifact {name}. Ask for a result or a stage instead.")
    return Build.model_validate(read_json(root / order_path(name))).artifacts
