"""The source files of a user's own encoder, found without importing them."""

import ast
import hashlib
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from simon.core.errors import SimonError
from simon.core.files import digest


class UnreadablePluginError(SimonError):
    """A plug-in's code cannot be found or parsed, so the keys of its artifacts cannot be known."""


class Code(NamedTuple):
    home: Path  # the folder that it is imported from
    sources: dict[str, bytes]  # by each file's path from there
    is_local: bool

    @property
    def hashes(self) -> dict[str, str]:
        return {file: hashlib.sha256(source).hexdigest() for file, source in self.sources.items()}

    @property
    def key(self) -> str:
        return digest(self.hashes)


def find_code(root: Path, encoder: str) -> Code:
    """All of its package and, in the workspace, every module there that those files import."""
    package = encoder.partition(":")[0].partition(".")[0]
    local = _in_workspace(root, package)
    if not (spec := local or find_spec(package)) or not (files := _files(spec)):
        raise UnreadablePluginError(
            f"The encoder {encoder} cannot be found. Put {package}.py beside params.yaml, or install it."
        )
    home = Path(next(iter(spec.submodule_search_locations or [str(files[0])]))).parent
    for file in files if local else ():  # grows as it is walked
        imported = filter(None, (_in_workspace(root, name) for name in _imports(file)))
        files += [found for other in imported for found in _files(other) if found not in files]
    sources = {file.relative_to(home).as_posix(): file.read_bytes() for file in files}
    return Code(home, dict(sorted(sources.items())), bool(local))


def _in_workspace(root: Path, name: str) -> ModuleSpec | None:
    PathFinder.invalidate_caches()
    spec = PathFinder.find_spec(name, [str(root.absolute())])
    return spec if spec and name not in ("data", "results", "logs") and _files(spec) else None


def _files(spec: ModuleSpec) -> list[Path]:
    if spec.submodule_search_locations:
        return sorted(Path(next(iter(spec.submodule_search_locations))).rglob("*.py"))
    return [Path(spec.origin)] if spec.has_location and spec.origin else []


def _imports(file: Path) -> set[str]:
    try:
        nodes = list(ast.walk(ast.parse(file.read_bytes())))
    except SyntaxError as error:
        raise UnreadablePluginError(f"{file}, line {error.lineno}: {error.msg}.") from None
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [
        node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module and not node.level
    ]
    return {name.partition(".")[0] for name in names}
