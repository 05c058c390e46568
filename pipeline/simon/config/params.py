"""Reads params.yaml. Later layers win: the defaults, the file, the method, the grid's cell, then `force`."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from simon.config.layers import merge, resolve
from simon.config.settings import STUDY_KEYS, Settings
from simon.core.errors import SimonError, suggestion

_Model = TypeVar("_Model", bound=BaseModel)
_MOST_BYTES = 2**20
# YAML cannot read `backbone: ideas: Model`, where `backbone: ideas:Model` was meant.
_TWO_COLONS = re.compile(r"\w: +[\w.]+: +\w")
# In an error's location, pydantic also names the alternative of a union that it tried.
_UNION_ALTERNATIVE = re.compile(r"^constrained-|\[")


class Params:
    """A workspace's params.yaml, checked whole, and the methods that it can use."""

    def __init__(self, root: Path, check: Callable[[Settings], None]) -> None:
        """`check` raises a ValueError for settings that do not fit their data set."""
        path = root / "params.yaml"
        if not path.is_file():
            raise SimonError(f"{root} is not a workspace: it has no params.yaml. `simon init DIR` makes one.")
        self._check = check
        self._file = _read_mapping(path)
        file_settings = self._checked("params.yaml", self._file)
        self._force = file_settings.force
        self.methods: dict[str, Any] = merge(built_in("methods"), file_settings.methods)

        for name, overrides in file_settings.methods.items():
            misplaced = STUDY_KEYS.intersection(overrides) - {"subjects"}
            if misplaced:
                raise SimonError(f"params.yaml: the method {name} cannot set {min(misplaced)}.")
        # A mistake under `force` or in one of the file's methods is reported now, whatever is asked for.
        for method in (None, *file_settings.methods):
            self.settings(method)

    def settings(self, method: str | None = None, cell: Any = None, forced: bool = True) -> Settings:
        """Return the file's settings under a method, a grid's cell and, if `forced`, the file's `force`."""
        where = "params.yaml"
        layers = [self._file]
        if method is not None:
            where += f", with the method {method}"
            layers.append(self._overrides(method))
        layers.append(cell)
        # They are checked without `force` too, so that a message blames the right layer.
        settings = self._checked(where, *layers)
        if forced and self._force:
            return self._checked(f"{where}, under force", *layers, self._force)
        return settings

    def published(self, method: str | None = None, cell: Any = None) -> Settings:
        """Return the settings of a method as it is defined, built in or by the user, under a grid's cell."""
        name = method or "simon"
        where = f"the method {name}"
        if name in built_in("methods"):
            return self._checked(where, built_in("methods")[name], cell)
        with suppress(SimonError):  # A user's method may rely on other settings of params.yaml.
            return self._checked(where, self._overrides(name), cell)
        return self.settings(method, cell, forced=False)

    def _overrides(self, method: str) -> dict[str, Any]:
        if method not in self.methods:
            raise SimonError(f"There is no method {method!r}. {suggestion(method, self.methods)}")
        return dict(self.methods[method])

    def _checked(self, where: str, *layers: dict[str, Any] | None) -> Settings:
        settings = validate(Settings, where, resolve(*layers))
        try:
            self._check(settings)
        except ValueError as error:
            raise SimonError(f"{where}: {error}") from None
        return settings


@cache
def built_in(name: str) -> dict[str, Any]:
    """Return the content of this package's `methods` or `experiments` file."""
    return _read_mapping(Path(__file__).with_name(f"{name}.yaml"))


def validate(model: type[_Model], where: str, content: Any) -> _Model:
    """Return the content as a model, or raise an error that names `where`, the setting and its fault."""
    try:
        return model.model_validate(content)
    except ValidationError as error:
        problem = error.errors()[0]
    keys = [str(key) for key in problem["loc"] if not _UNION_ALTERNATIVE.search(str(key))]
    if problem["type"] == "value_error":  # One of our validators worded it.
        cause = str(problem["ctx"]["error"])
    else:
        cause = f"{problem['msg']}, not {problem['input']!r}."
    raise SimonError(": ".join(text for text in (where, ".".join(keys), cause) if text))


def _read_mapping(path: Path) -> dict[str, Any]:
    if path.stat().st_size > _MOST_BYTES:
        raise SimonError(f"{path.name} is larger than 1 MB, which no settings need.")
    try:
        # DVC reads the file with this parser too. It takes 1e-4 for a number and refuses a repeated key.
        content = YAML(typ="safe", pure=True).load(path.read_bytes()) or {}
    except YAMLError as error:
        message = f"{path.name} is not valid YAML: {error}"
        if _TWO_COLONS.search(str(error)):
            message += '\nIf that names a plug-in, leave out the space after its colon, as in "ideas:edges".'
        raise SimonError(message) from None
    if not isinstance(content, dict):
        raise SimonError(f"{path.name}: expected settings such as `dataset: ...`, not {content!r}.")
    return content
