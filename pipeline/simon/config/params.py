"""Reads params.yaml. Later wins: defaults, the file, the method, the grid cell, then `force`."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from simon.alignment.settings import Training
from simon.config.settings import PROTOCOLS, STUDY_KEYS, Settings
from simon.core.errors import SimonError, suggestion

_Model = TypeVar("_Model", bound=BaseModel)
# In each of these sections: the key that names a network, a key that belongs to it, and that one's default.
_NETWORK_KEYS: dict[str, tuple[str, str, Any]] = {
    "matte": ("model", "weights", None),
    "saliency": ("model", "weights", None),
    "embedding": ("backbone", "weights", None),
    **{protocol: ("encoder", "encoder_options", {}) for protocol in PROTOCOLS},
}
_MOST_BYTES = 2**20


def _read(path: Path) -> Any:
    # DVC reads the file with this parser too. It takes 1e-4 for a number and refuses a repeated key.
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise SimonError(f"{path.name} is larger than 1 MB, which no settings need.")
        return YAML(typ="safe", pure=True).load(path.read_bytes()) or {}
    except YAMLError as error:
        raise SimonError(f"{path.name} is not valid YAML: {error}") from None


@cache
def built_in(name: str) -> dict[str, Any]:
    """methods.yaml or experiments.yaml."""
    return dict(_read(Path(__file__).with_name(f"{name}.yaml")))


class _Exactly(NamedTuple):
    """A mapping that replaces those of earlier layers. In JSON it is a list, so its digest differs."""

    mapping: Any


def merge(earlier: Any, later: Any) -> Any:
    """Mappings merge, and anything else replaces. A section left empty changes nothing."""
    if isinstance(earlier, _Exactly) and isinstance(later, dict | None):
        return _Exactly(merge(earlier.mapping, later))
    if isinstance(earlier, dict) and isinstance(later, dict | None):
        return earlier | {key: merge(earlier.get(key), value) for key, value in (later or {}).items()}
    return later


def place_of(axis: str, protocol: str) -> list[str]:
    """An axis's section and any key within it. A training key is that of the protocol."""
    return [protocol, axis] if axis in Training.model_fields else axis.split(".")


def overrides_of(point: dict[str, Any]) -> dict[str, Any]:
    """A value on each of some axes, as a layer of settings."""
    layer: dict[str, Any] = {}
    for axis, value in point.items():
        if axis == "alignment.extra_losses":
            value = _Exactly({} if value is None else value)
        for protocol in PROTOCOLS:
            section, *key = place_of(axis, protocol)
            layer = merge(layer, {section: {key[0]: value} if key else value})
    return layer


def is_set(layer: dict[str, Any], axis: str, protocol: str) -> bool:
    section, *key = place_of(axis, protocol)
    return key[0] in (layer.get(section) or {}) if key else section in layer


def stack(earlier: Any, later: Any) -> dict[str, Any]:
    """Two layers as one. The earlier one's weights and options do not pass to another network."""
    layer = dict(merge(earlier or {}, later))
    for section, (key, dependent, _) in _NETWORK_KEYS.items():
        before, after = ((each or {}).get(section) or {} for each in (earlier, later))
        is_other = str(after.get(key, before.get(key))).casefold() != str(before.get(key)).casefold()
        is_by_network = dependent == "weights" and isinstance(before.get(dependent), dict)
        if is_other and dependent not in after and not is_by_network:
            layer[section] = {name: value for name, value in layer[section].items() if name != dependent}
    return layer


def validate(model: type[_Model], where: str, content: Any) -> _Model:
    try:
        return model.model_validate(content)
    except ValidationError as error:
        problem = error.errors()[0]
        cause = problem.get("ctx", {}).get("error") or f"{problem['msg']}, not {problem['input']!r}."
        # Pydantic also names the alternative of a union that it tried.
        setting = ".".join(
            str(part) for part in problem["loc"] if not re.search(r"^constrained-|\[", str(part))
        )
        raise SimonError(": ".join(str(part) for part in (where, setting, cause) if part)) from None


def _layered(where: str, *layers: Any) -> Settings:
    """Weights and options stay with the network that they were given for, whatever a later layer chooses."""
    content, kept = Settings().model_dump(), dict[tuple[str, str], Any]()
    for layer in layers:
        content = merge(content, layer)
        for section, (key, dependent, default) in _NETWORK_KEYS.items():
            given = layer.get(section) if isinstance(layer, dict) else None
            if isinstance(given, dict) and isinstance(content[section], dict):
                network = section, str(content[section].get(key)).strip().casefold()
                if dependent == "weights" and isinstance(files := given.get(dependent), dict):
                    kept |= {(section, str(name).casefold()): file for name, file in files.items()}
                elif dependent in given:
                    kept[network] = merge(kept.get(network, default), given[dependent])
                content[section] = content[section] | {dependent: kept.get(network, default)}
    alignment = content.get("alignment") if isinstance(content, dict) else None
    if isinstance(alignment, dict) and isinstance(alignment.get("extra_losses"), _Exactly):
        content["alignment"] = alignment | {"extra_losses": alignment["extra_losses"].mapping}
    return validate(Settings, where, content)


class Params:
    """A workspace's params.yaml, checked whole, and the methods that it can use."""

    def __init__(self, root: Path, check: Callable[[Settings], None]) -> None:
        """`check` raises a ValueError for settings that do not fit their data set."""
        self._check = check
        if not (root / "params.yaml").is_file():
            raise SimonError(f"{root} is not a workspace: it has no params.yaml. `simon init DIR` makes one.")
        self._given = _read(root / "params.yaml")
        own = self._checked("params.yaml", self._given)
        self._force = own.force
        self.methods: dict[str, Any] = merge(built_in("methods"), own.methods)
        for name, overrides in own.methods.items():
            if misplaced := STUDY_KEYS.intersection(overrides) - {"subjects"}:
                raise SimonError(f"params.yaml: the method {name} cannot set {min(misplaced)}.")
        for method in (None, *own.methods):
            self.settings(method)

    def settings(self, method: str | None = None, cell: Any = None, forced: bool = True) -> Settings:
        if method is not None and method not in self.methods:
            raise SimonError(f"There is no method {method!r}. {suggestion(method, self.methods)}")
        where = "params.yaml" + (f", with the method {method}" if method else "")
        layers = self._given, self.methods.get(method or ""), cell
        settings = self._checked(where, *layers)
        return (
            self._checked(f"{where}, under force", *layers, self._force)
            if forced and self._force
            else settings
        )

    def published(self, method: str | None = None, cell: Any = None) -> Settings:
        """The method as it is defined, here or else by the user, with nothing else changed."""
        if (method or "simon") in built_in("methods"):
            return self._checked(f"the method {method}", built_in("methods")[method or "simon"], cell)
        with suppress(SimonError, KeyError):  # it may need something else of params.yaml
            return self._checked(f"the method {method}", self.methods[method or ""], cell)
        return self.settings(method, cell, forced=False)

    def _checked(self, where: str, *layers: Any) -> Settings:
        settings = _layered(where, *layers)
        try:
            self._check(settings)
        except ValueError as error:
            raise SimonError(f"{where}: {error}") from None
        return settings
