"""Keeps a copy of a plug-in's code, so that a job runs it as it was when the job was planned."""

from pathlib import Path

from pydantic import BaseModel

from simon.artifacts.receipts import Receipts
from simon.artifacts.sources import Source, write_listing
from simon.core.errors import SimonError
from simon.core.files import read_json, write_json
from simon.core.plugins.excerpt import excerpt_for
from simon.core.plugins.names import split_name
from simon.core.plugins.plugin import Plugin
from simon.core.plugins.source import Code, find_code

_COPIES = "data/.code"


class PluginVersion(BaseModel, frozen=True):
    """A plug-in as an artifact's recipe names it."""

    name: str  # such as "ideas:edges"
    key: str  # of its code


def plan_encoder(root: Path, name: str, receipts: Receipts) -> PluginVersion:
    """Return the present version of a user's encoder. Its key covers the whole of each of its files."""
    code = find_code(root, name)
    files = Source(
        name=f"encoder/{split_name(name).package}",
        path="." if code.is_local else str(code.home),
        listing=write_listing(root, list(code.sources)),
    )
    version = PluginVersion(name=name, key=receipts.identify(files).key)
    if receipts.hashes(files) != code.hashes:
        raise SimonError(f"The code of {name} changed while it was read. Run the command again.")
    _keep_copy(root, version, code)
    return version


def plan_plugin(workspace: Path, name: str, root: Path | None = None) -> PluginVersion:
    """Return the present version of any other plug-in. Its key covers only the code that it needs.

    The copy is kept under `root`, if the artifacts are built elsewhere than in the workspace.
    """
    excerpt = excerpt_for(workspace, name)
    version = PluginVersion(name=name, key=excerpt.key)
    _keep_copy(root or workspace, version, excerpt.code)
    return version


def load_plugin(root: Path, role: str, version: PluginVersion) -> Plugin:
    """Import a plug-in as it was when its artifact was planned."""
    from simon.core.plugins.seeding import seeded  # It imports torch, which planning does without.

    with seeded(0):  # The file may make a random network as it is imported.
        return Plugin(role, version.name, planned_code(root, version))


def planned_code(root: Path, version: PluginVersion) -> Code:
    """Return a plug-in's code as it was when its artifact was planned."""
    copy = read_json(_copy_path(root, version))
    sources = {file: text.encode("latin-1") for file, text in copy["sources"].items()}
    return Code((root / copy["home"]).absolute(), sources, copy["is_local"])


def _keep_copy(root: Path, version: PluginVersion, code: Code) -> None:
    copy = {
        "home": "." if code.home == root.absolute() else str(code.home),  # A workspace can be moved.
        "is_local": code.is_local,
        # Latin-1 carries any bytes through JSON unchanged.
        "sources": {file: source.decode("latin-1") for file, source in code.sources.items()},
    }
    path = _copy_path(root, version)
    if not path.exists() or read_json(path) != copy:
        write_json(path, copy)


def _copy_path(root: Path, version: PluginVersion) -> Path:
    return root / _COPIES / f"plugin-{version.key}.json"
