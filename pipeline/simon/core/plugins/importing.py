"""Imports a user's modules from given source text, whatever their files hold by now."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from types import CodeType, ModuleType

from simon.core.plugins.source import Code


class _Loader(SourceFileLoader):
    """A module keeps its real path, so that it finds the files beside it and errors name its lines."""

    def __init__(self, name: str, path: str, source: bytes) -> None:
        super().__init__(name, path)
        self.source = source

    def get_code(self, fullname: str | None) -> CodeType:
        return compile(self.source, self.path, "exec", dont_inherit=True)


class _Finder(MetaPathFinder):
    def __init__(self, code: Code) -> None:
        self.code = code

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        stem = name.replace(".", "/")
        for file in (f"{stem}/__init__.py", f"{stem}.py"):
            if file in self.code.sources:
                place = str(self.code.home / file)
                return spec_from_file_location(
                    name, place, loader=_Loader(name, place, self.code.sources[file])
                )
        return None


@contextmanager
def importing(code: Code) -> Iterator[None]:
    """Within the block, an import of one of the code's modules runs its text."""
    if code.is_local:
        _forget_modules({str(code.home / file) for file in code.sources})
    sys.meta_path.insert(0, finder := _Finder(code))
    sys.path.insert(0, entry := str(code.home))  # for its folders that have no __init__.py
    try:
        yield
    finally:
        sys.path.remove(entry)
        sys.meta_path.remove(finder)


def _forget_modules(files: set[str]) -> None:
    """A notebook, or a job's earlier run, may hold another version of them."""
    for name, module in list(sys.modules.items()):
        if name != "__main__" and getattr(module, "__dict__", {}).get("__file__") in files:
            del sys.modules[name]
