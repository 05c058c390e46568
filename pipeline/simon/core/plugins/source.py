"""Finds the source files of a plug-in without importing them, since planning must not run a user's code."""

import ast
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from simon.core.errors import SimonError
from simon.core.files import digest
from simon.core.plugins.names import split_name

_WORKSPACE_FOLDERS = ("data", "results", "logs")  # Python would take these folders for packages.


class UnreadablePluginError(SimonError):
    """A plug-in's code cannot be found or parsed, so the keys of its artifacts cannot be known."""


class Code(NamedTuple):
    home: Path  # the folder that it is imported from
    sources: dict[str, bytes]  # by each file's path from there
    is_local: bool  # whether it is in the workspace, and not installed

    @property
    def hashes(self) -> dict[str, str]:
        return {file: hashlib.sha256(source).hexdigest() for file, source in self.sources.items()}

    @property
    def key(self) -> str:
        return digest(self.hashes)

    def file_of(self, module: str) -> str | None:
        """Return the file that holds a module, such as `ideas/views.py` for `ideas.views`."""
        stem = module.replace(".", "/")
        for file in (f"{stem}/__init__.py", f"{stem}.py"):
            if file in self.sources:
                return file
        return None


def find_code(root: Path, name: str, as_first_release: bool = False) -> Code:
    """Return all files of the plug-in's package, and of the workspace's modules that those import.

    The models that the first release saved have the key of fewer files. It missed modules named like the
    workspace's folders, and the folders that a file adds to `sys.path`.
    """
    module, package, _ = split_name(name)
    if "__main__" in module.split("."):
        raise UnreadablePluginError(f"{name} cannot be a plug-in, since importing it would run a program.")
    is_local = is_in_workspace(root, name)
    spec = _in_workspace(root, package) if is_local else _installed(package)
    if not spec:
        raise UnreadablePluginError(
            f"The plug-in {name} cannot be found. Put {package}.py beside params.yaml, or install it."
        )
    files = _with_imported_files(root, _files(spec), as_first_release) if is_local else _files(spec)
    home = _location(spec).parent
    sources = {file.relative_to(home).as_posix(): file.read_bytes() for file in files}
    code = Code(home, dict(sorted(sources.items())), is_local)
    if is_local and (file := code.file_of(module)):
        parse(code.sources[file], home / file)  # This reports a mistake now, and not when the job starts.
    return code


def is_in_workspace(root: Path, name: str) -> bool:
    """Return whether a plug-in's module lies beside params.yaml, and is not one that is installed."""
    package = split_name(name).package
    local = _in_workspace(root, package)
    if local and local.origin is None:  # As in Python, a folder with no __init__.py comes last.
        installed = _installed(package)
        return installed is None or installed.origin is None
    return local is not None


def parse(source: bytes, path: Path) -> ast.Module:
    with naming_syntax_errors(path):
        return ast.parse(source)


@contextmanager
def naming_syntax_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except SyntaxError as error:
        raise UnreadablePluginError(f"{path}, line {error.lineno}: {error.msg}.") from None


def _in_workspace(root: Path, package: str) -> ModuleSpec | None:
    PathFinder.invalidate_caches()
    spec = PathFinder.find_spec(package, [str(root.absolute())])
    if not spec or (package in _WORKSPACE_FOLDERS and spec.submodule_search_locations):
        return None
    return spec if _files(spec) else None


def _installed(package: str) -> ModuleSpec | None:
    spec = find_spec(package)
    return spec if spec and _files(spec) else None


def _location(spec: ModuleSpec) -> Path:
    """Return a package's folder, or a lone module's file."""
    if spec.submodule_search_locations:
        return Path(next(iter(spec.submodule_search_locations)))
    return Path(str(spec.origin))


def _files(spec: ModuleSpec) -> list[Path]:
    if spec.submodule_search_locations:
        return sorted(_location(spec).rglob("*.py"))
    return [_location(spec)] if spec.has_location else []


def _with_imported_files(root: Path, files: list[Path], as_first_release: bool) -> set[Path]:
    visited: set[Path] = set()
    waiting = list(files)
    while waiting:
        file = waiting.pop()
        if file in visited:
            continue
        visited.add(file)
        try:
            tree = ast.parse(file.read_bytes())
        except (SyntaxError, ValueError):  # A folder can hold old scripts that nothing imports.
            continue
        packages = _imported_packages(tree)
        if as_first_release:
            packages -= set(_WORKSPACE_FOLDERS)
        elif changes_the_path(tree):
            waiting += _files_of_named_folders(root.absolute(), tree)
        for package in packages:
            if spec := _in_workspace(root, package):
                waiting += _files(spec)
    return visited


def changes_the_path(tree: ast.Module) -> bool:
    return any(isinstance(node, ast.Attribute) and ast.unparse(node) == "sys.path" for node in ast.walk(tree))


def _files_of_named_folders(root: Path, tree: ast.Module) -> list[Path]:
    """Return the code in each of the workspace's folders that some text in the module names."""
    files: list[Path] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            folder = Path(os.path.normpath(root / node.value))
            if root in folder.parents and os.path.isdir(folder):  # noqa: PTH112 - It takes any text.
                files += folder.rglob("*.py")
    return files


def _imported_packages(tree: ast.Module) -> set[str]:
    modules = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            modules.append(node.module)
    return {module.partition(".")[0] for module in modules}
