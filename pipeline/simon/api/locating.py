"""Finds the model that a path means, and refuses one that would call code which the user has not chosen."""

import os
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from simon.alignment.saved import DESCRIPTION, WEIGHTS, SavedModel
from simon.artifacts.artifact import Artifact, recipes_from_json, with_ancestors
from simon.artifacts.records import DONE, read_record
from simon.core.errors import MissingInputError, SimonError
from simon.core.files import read_json
from simon.core.plugins.source import is_in_workspace
from simon.stages.plan import Plan
from simon.workflow.targets import Targets


class Location(NamedTuple):
    folder: Path
    workspace: Path  # where the model's plug-ins and files of weights are looked for


def locate_model(path: Path) -> Location:
    """Return where the model is, given a result's JSON file, a model's folder, or one of its files."""
    workspace = next((folder for folder in path.parents if (folder / "params.yaml").is_file()), Path.cwd())
    if not path.exists():
        raise SimonError(f"There is no model at {path}.")
    if path.name in (DESCRIPTION, WEIGHTS):
        location = Location(path.parent, workspace)
    elif path.is_file():
        location = _locate_result(path, workspace)
    else:
        location = Location(path, workspace)
    if (location.folder / DONE).exists():
        read_record(location.folder)
    return location


def plugin_names(artifacts: list[Artifact]) -> set[str]:
    """Return the plug-ins that the artifacts, or any that they are made from, run."""
    return {
        plugin.name for artifact in with_ancestors(artifacts).values() for plugin in artifact.plugins.values()
    }


def require_trusted(saved: SavedModel, workspace: Path, trusted: Collection[str]) -> None:
    """Raise if embedding an image would call an installed function that only the model names.

    An encoder needs no trust, since nothing but a subclass of torch's Module is taken for one. A loss is
    never loaded.
    """
    for name in sorted(plugin_names(recipes_from_json(saved.image_side))):
        if name not in trusted and not is_in_workspace(workspace, name):
            raise SimonError(
                f"The model would call {name}, which is not in a file in {workspace}. Put its file there. "
                f"Or, if it is installed and you know what it does, pass `--trust {name}` "
                f"or `trust=[{name!r}]`."
            )


def _locate_result(path: Path, workspace: Path) -> Location:
    result = read_json(path)
    if not isinstance(result, dict) or "artifact" not in result:
        raise SimonError(f"{path} is not a result.")
    name = os.path.relpath(path, workspace)
    try:
        (current,) = Targets(Plan(workspace)).needs(name)
    except MissingInputError as error:
        warnings.warn(f"Whether {name} is current cannot be told. {error}", stacklevel=2)
    else:
        if current.path != result["artifact"]:
            raise SimonError(f"{path} is of other settings or inputs. Run `snakemake --cores 8 {name}`.")
    folder = workspace / result["artifact"]
    if not folder.is_dir():
        raise SimonError(f"The result's model, {folder}, is not there. Ask Snakemake for the result again.")
    return Location(folder, workspace)
