"""Imports a user's modules from given source text, whatever their files hold by now."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from threading import RLock
from types import CodeType, ModuleType

from simon.core.plugins.names import package_of
from simon.core.plugins.source import Code

# Python has one table of modules for all threads, and `simon inspect` answers requests in several.
_MODULES_LOCK = RLock()
_INSTALLED_PATH = list(sys.path)  # as it is before any plug-in adds to it


class _Loader(SourceFileLoader):
    """A module keeps its real path, so that it finds the files beside it and errors name its lines."""

    def __init__(self, name: str, path: str, source: bytes) -> None:
        super().__init__(name, path)
        self.source = source

    def get_code(self, fullname: str | None) -> CodeType:
        return compile(self.source, self.path, "exec", dont_inherit=True)


class Importer(MetaPathFinder):
    """Holds one version of a user's modules. A notebook, or another plug-in, may hold another."""

    def __init__(self, code: Code, is_strict: bool) -> None:
        """If `is_strict`, importing a file of the workspace that the code does not hold is an error."""
        self._code, self._is_strict = code, is_strict
        # A virtual environment can lie within the workspace.
        self._libraries = [Path(entry) for entry in _INSTALLED_PATH if code.home in Path(entry).parents]
        self._modules: dict[str, ModuleType] = {}
        self._other_names: set[str] = set()  # of the imported modules that are known not to be the user's
        # An installed package has only one version, which everyone shares.
        files = code.sources if code.is_local else {}
        self._packages = {file.partition("/")[0].removesuffix(".py") for file in files}

    @contextmanager
    def active(self) -> Iterator[None]:
        """Within the block, an import of one of these modules gets this version."""
        home = str(self._code.home)
        with _MODULES_LOCK:
            other_version = self._take_out_modules()
            sys.modules.update(self._modules)
            sys.meta_path.insert(0, self)
            sys.path.insert(0, home)  # This finds the folders that have no __init__.py.
            try:
                yield
            finally:
                sys.path.remove(home)
                sys.meta_path.remove(self)
                self._modules = self._take_out_modules()
                sys.modules.update(other_version)

    def leave_imported(self) -> None:
        """Let this version stay after the block, for code that will be called from outside it."""
        sys.modules.update(self._modules)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        file = self._code.file_of(name) or self._find_in_workspace(name, path)
        if file is None:
            return None
        if self._code.is_local:
            self._packages.add(package_of(name))
            self._other_names.clear()
        place = str(self._code.home / file)
        return spec_from_file_location(name, place, loader=_Loader(name, place, self._code.sources[file]))

    def _find_in_workspace(self, name: str, path: Sequence[str] | None) -> str | None:
        """Return the file that Python itself would import from the workspace, if it is part of the code."""
        if not self._code.is_local:
            return None
        package = package_of(name)
        if package not in self._packages:
            imported = sys.modules.get(package)
            if getattr(imported, "__file__", None):  # It is a library's.
                return None
        spec = PathFinder.find_spec(name, path)
        if spec is None or not spec.origin or not spec.origin.endswith(".py"):
            return None
        origin = Path(os.path.normpath(Path(spec.origin).absolute()))
        if not origin.is_relative_to(self._code.home):
            return None
        file = origin.relative_to(self._code.home).as_posix()
        if file in self._code.sources:
            return file
        if self._is_strict and not any(origin.is_relative_to(folder) for folder in self._libraries):
            raise ImportError(
                f"an edit to {file} would go unnoticed, since no import statement leads there from beside "
                "params.yaml. Import it by a plain statement, move it out of data/, or install it"
            )
        return None

    def _take_out_modules(self) -> dict[str, ModuleType]:
        """Remove the user's modules from Python's table, and return them.

        This runs for each image and each step of a loss, so thousands of other names are looked at only once.
        """
        modules = {}
        for name in sys.modules.keys() - self._other_names:
            if package_of(name) in self._packages:
                modules[name] = sys.modules.pop(name)
            else:
                self._other_names.add(name)
        return modules
