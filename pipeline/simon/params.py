"""Reads params.yaml. Later wins: defaults, the file, the method, then `force`."""

from functools import reduce
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from simon.errors import SimonError, suggestion
from simon.settings import Settings

_MOST_BYTES = 2**20


def _read(path: Path) -> Any:
    # DVC reads the file with this parser too. It takes 1e-4 for a number and refuses a repeated key.
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise SimonError(f"{path.name} is larger than 1 MB, which no settings need.")
        return YAML(typ="safe", pure=True).load(path.read_bytes()) or {}
    except YAMLError as error:
        raise SimonError(f"{path.name} is not valid YAML: {error}") from None


def _merge(earlier: Any, later: Any) -> Any:
    """Mappings merge, and anything else replaces. A section left empty changes nothing."""
    if isinstance(earlier, dict) and isinstance(later, dict | None):
        return earlier | {key: _merge(earlier.get(key), value) for key, value in (later or {}).items()}
    return later


def _validate(where: str, *layers: Any) -> Settings:
    try:
        return Settings.model_validate(reduce(_merge, layers, Settings().model_dump()))
    except ValidationError as error:
        problem = error.errors()[0]
        cause = problem.get("ctx", {}).get("error") or f"{problem['msg']}, not {problem['input']!r}."
        setting = ".".join(map(str, problem["loc"]))
        raise SimonError(": ".join(str(part) for part in (where, setting, cause) if part)) from None


class Params:
    """A workspace's params.yaml, checked whole, and the methods that it can use."""

    def __init__(self, root: Path) -> None:
        if not (root / "params.yaml").is_file():
            raise SimonError(f"{root} is not a workspace: it has no params.yaml. `simon init DIR` makes one.")
        self._given = _read(root / "params.yaml")
        own = _validate("params.yaml", self._given)
        self._force = own.force
        self._methods = _read(Path(__file__).with_name("methods.yaml")) | own.methods
        for name in (None, *own.methods):
            self.settings(name)

    def settings(self, method: str | None = None) -> Settings:
        where = "params.yaml" + (f", with the method {method}" if method else "")
        _validate(where, self._given, self._overrides(method))
        return _validate(f"{where}, under force", self._given, self._overrides(method), self._force)

    def published(self, method: str | None = None) -> Settings:
        """The method with nothing else changed."""
        return _validate(f"the method {method}", self._overrides(method))

    def _overrides(self, method: str | None) -> Any:
        if method is not None and method not in self._methods:
            raise SimonError(f"There is no method {method!r}. {suggestion(method, self._methods)}")
        return self._methods.get(method)
