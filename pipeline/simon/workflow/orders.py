"""An order tells a job what to do. Planning writes it, so later edits of params.yaml cannot reach it."""

from pathlib import Path
from typing import Any

from simon.artifact import Artifact, with_ancestors
from simon.errors import SimonError
from simon.files import read_json, write_json

# Disposable files: the orders, and the marks of jobs that have no artifact of their own.
JOBS = "data/.jobs"


def order_path(name: str) -> str:
    # Each in a folder of its own, because Snakemake lists a folder once and misses later files in it.
    return f"{JOBS}/{name}/order.json"


def write_order(root: Path, name: str, order: Any) -> str:
    write_json(root / order_path(name), order)
    return order_path(name)


def build_order(artifacts: list[Artifact]) -> dict[str, Any]:
    """Artifacts for one process to build in turn. Each recipe stands once, however many share it."""
    recipes = {
        key: artifact.model_dump(exclude={"inputs"})
        | {"inputs": {name: part.key for name, part in artifact.inputs.items()}}
        for key, artifact in with_ancestors(artifacts).items()
    }
    return {"build": [artifact.key for artifact in artifacts], "recipes": recipes}


def read_build(path: Path) -> list[Artifact]:
    if not path.exists():
        raise SimonError(
            f"No target has planned an artifact {path.parent.name}. Ask for a result or a stage instead."
        )
    order, artifacts = read_json(path), dict[str, Artifact]()
    for key, recipe in order["recipes"].items():
        inputs = {name: artifacts[part] for name, part in recipe["inputs"].items()}
        artifacts[key] = Artifact.model_validate(recipe | {"inputs": inputs})
    return [artifacts[key] for key in order["build"]]
