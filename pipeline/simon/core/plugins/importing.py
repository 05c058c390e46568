"""Imports a user's modules from given source text, whatever their files hold by now."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from threading import RLock
from types import CodeType, ModuleType

from simon.core.plugins.source import Code

# Python has one table of modules for all threads, and `simon inspect` answers requests in several.
_MODULES_LOCK = RLock()


class _Loader(SourceFileLoader):
    """A module keeps its real path, so that it finds the files beside it and errors name its lines."""

    def __init__(self, name: str, path: str, source: bytes) -> None:
        super().__init__(name, path)
        self.source = source

    def get_code(self, fullname: str | None) -> CodeType:
        return compile(self.source, self.path, "exec", dont_inherit=True)


class Importer(MetaPathFinder):
    """Holds one version of a user's modules. A notebook, or another plug-in, may hold another."""

    def __init__(self, code: Code) -> None:
        self._code = code
        self._modules: dict[str, ModuleType] = {}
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
        file = self._code.file_of(name)
        if file is None:
            return None
        place = str(self._code.home / file)
        return spec_from_file_location(name, place, loader=_Loader(name, place, self._code.sources[file]))

    def _take_out_modules(self) -> dict[str, ModuleType]:
        names = [name for name in list(sys.modules) if name.partition(".")[0] in self._packages]
        return {name: sys.modules.pop(name) for name in names}
