"""A user's function or class, loaded so that whatever goes wrong in it names their file and line."""

import inspect
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

from simon.core.errors import SimonError
from simon.core.plugins.importing import Importer
from simon.core.plugins.names import split_name
from simon.core.plugins.source import Code


class Plugin:
    def __init__(self, role: str, name: str, code: Code, is_strict: bool = True) -> None:
        """Import `module:name` from the code. `role` is what messages call it, such as "view"."""
        self.role, self.name = role, name
        self.importer = Importer(code, is_strict)
        self._files = {str(code.home / file) for file in code.sources}
        self.target: Any = None
        parts = split_name(name)
        with self.running("cannot be imported"):
            self.target = getattr(import_module(parts.module), parts.attribute)

    def __call__(self, *arguments: Any) -> Any:
        with self.running():
            return self.target(*arguments)

    @contextmanager
    def running(self, failure: str = "fails") -> Iterator[None]:
        """Run the user's code within this block. An exception from it gets their deepest line."""
        try:
            with self.importer.active():
                yield
        except Exception as error:
            from simon.core.hardware import is_out_of_memory  # It imports torch, which planning does without.

            if is_out_of_memory(error):  # The job answers this with a smaller batch.
                raise
            place = self._deepest_own_line(error)
            raise self.error(f"{failure}: {type(error).__name__}: {error}", place) from error

    def error(self, problem: str, place: str | None = None) -> SimonError:
        """Return an error for a fault of the plug-in. By default it points to the plug-in's definition."""
        place = place or self._place_of_definition()
        message = f"The {self.role} {self.name} {problem.rstrip('.')}"
        return SimonError(f"{message} ({place})." if place else f"{message}.")

    def _deepest_own_line(self, error: Exception) -> str | None:
        for frame in reversed(traceback.extract_tb(error.__traceback__)):
            if frame.filename in self._files:
                return f"{frame.filename}, line {frame.lineno}"
        return None

    def _place_of_definition(self) -> str | None:
        function = getattr(self.target, "forward", self.target)  # A torch module does its work there.
        with suppress(AttributeError):  # It need not be a function.
            code = inspect.unwrap(function).__code__
            if code.co_filename in self._files:
                return f"{code.co_filename}, line {code.co_firstlineno}"
        return None
