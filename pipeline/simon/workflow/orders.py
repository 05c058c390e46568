"""An order tells a job what to do. Planning writes it, so later edits of params.yaml cannot reach it."""

from pathlib import Path
from typing import Any

from simon.artifacts.artifact import Artifact, recipes_from_json
from simon.core.errors import SimonError
from simon.core.files import read_json, write_json

# Disposable files: the orders, and the marks of jobs that have no artifact of their own.
JOBS = "data/.jobs"


def order_path(name: str) -> str:
    # Each in a folder of its own, because Snakemake lists a folder once and misses later files in it.
    return f"{JOBS}/{name}/order.json"


def write_order(root: Path, name: str, order: Any) -> str:
    write_json(root / order_path(name), order)
    return order_path(name)


def read_build(path: Path) -> list[Artifact]:
    if not path.exists():
        raise SimonError(
            f"No target has planned an artifact {path.parent.name}. Ask for a result or a stage instead."
        )
    return recipes_from_json(read_json(path))
