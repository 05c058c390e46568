"""How layers of settings combine. A layer is a mapping shaped like params.yaml, not yet validated.

params.yaml, a method, a grid's cell and `force` are each a layer. `stack` puts one on another, and
`resolve` turns the result into plain values.
"""

from functools import cache
from typing import Any, NamedTuple

from simon.alignment.settings import Training
from simon.config.settings import PROTOCOLS, Settings
from simon.core.plugins.names import is_plugin
from simon.networks.catalogue import is_feature_file


class _NetworkKeys(NamedTuple):
    """The key of a section that chooses a network, and another whose value suits only that network."""

    network: str
    dependent: str


_NETWORK_KEYS = {
    "matte": _NetworkKeys("model", "weights"),
    "saliency": _NetworkKeys("model", "weights"),
    "embedding": _NetworkKeys("backbone", "weights"),
    "intra": _NetworkKeys("encoder", "encoder_options"),
    "inter": _NetworkKeys("encoder", "encoder_options"),
}


# Plans are cached by the JSON of their layers. These two are tuples so that JSON can hold them, and
# tells them from a plain mapping.
class _ByNetwork(NamedTuple):
    """Each value that stacked layers gave to a dependent key, in order, after the network it was meant for.

    A network of None is the one that an earlier layer will turn out to choose.
    """

    values: list[tuple[str | None, Any]]


class _Exactly(NamedTuple):
    """A mapping that replaces those of earlier layers, where a plain one would merge with them."""

    mapping: Any


def merge(earlier: Any, later: Any) -> Any:
    """Merge mappings key by key, and let any other value replace. A section left empty changes nothing."""
    if later is not None and not isinstance(later, dict):
        return later
    if isinstance(earlier, _Exactly):
        return _Exactly(merge(earlier.mapping, later))
    if not isinstance(earlier, dict):
        return later
    return earlier | {key: merge(earlier.get(key), value) for key, value in (later or {}).items()}


def stack(earlier: dict[str, Any] | None, later: dict[str, Any] | None) -> dict[str, Any]:
    """Return two layers as one. Weights and options stay with the network that they were given for."""
    stacked: dict[str, Any] = merge(earlier or {}, later)
    for name, keys in _NETWORK_KEYS.items():
        if keys.dependent not in _section(stacked, name):
            continue
        earlier_section = _section(earlier, name)
        values = _by_network(earlier_section, keys, inherited=None)
        values += _by_network(_section(later, name), keys, inherited=earlier_section.get(keys.network))
        stacked[name] = stacked[name] | {keys.dependent: _ByNetwork(values)}
    if _section(later, "alignment").get("extra_losses") == {}:  # Whoever writes this wants no term at all.
        stacked["alignment"] = stacked["alignment"] | {"extra_losses": _Exactly({})}
    return stacked


def resolve(*layers: dict[str, Any] | None) -> dict[str, Any]:
    """Stack the layers on the defaults, and return plain values for `Settings` to validate."""
    content = _defaults()
    for layer in layers:
        if layer:
            content = stack(content, layer)
    content = dict(content)

    for name, keys in _NETWORK_KEYS.items():
        section = _section(content, name)
        if keys.dependent not in section:  # It is not a mapping, which validation will say.
            continue
        chosen = _identity(section[keys.network])
        value = _defaults()[name][keys.dependent]
        for network, candidate in _by_network(section, keys, inherited=None):
            if _identity(network) == chosen:
                value = merge(value, candidate)
        content[name] = section | {keys.dependent: value}

    extra_losses = _section(content, "alignment").get("extra_losses")
    if isinstance(extra_losses, _Exactly):
        content["alignment"] = content["alignment"] | {"extra_losses": extra_losses.mapping}
    return content


def place_of(axis: str, protocol: str) -> list[str]:
    """Return the keys that lead to an axis's setting. A training key leads into the protocol's section."""
    if axis in Training.model_fields:
        return [protocol, axis]
    return axis.split(".")


def overrides_of(point: dict[str, Any]) -> dict[str, Any]:
    """Return the layer that gives each axis of a grid's point its value, under both protocols."""
    layer: dict[str, Any] = {}
    for axis, value in point.items():
        if axis == "alignment.extra_losses":  # A cell must have only the terms that its heading names.
            value = _Exactly({} if value is None else value)
        for protocol in PROTOCOLS:
            nested = value
            for key in reversed(place_of(axis, protocol)):
                nested = {key: nested}
            layer = merge(layer, nested)
    return layer


def is_set(layer: dict[str, Any], axis: str, protocol: str) -> bool:
    """Return whether a layer gives the axis a value."""
    *sections, key = place_of(axis, protocol)
    for name in sections:
        layer = _section(layer, name)
    return key in layer


@cache
def _defaults() -> dict[str, Any]:
    return Settings().model_dump()


def _section(layer: dict[str, Any] | None, name: str) -> dict[str, Any]:
    """Return a layer's section, or an empty one if it is left out or is not a mapping."""
    section = (layer or {}).get(name)
    return section if isinstance(section, dict) else {}


def _by_network(
    section: dict[str, Any], keys: _NetworkKeys, inherited: str | None
) -> list[tuple[str | None, Any]]:
    """Pair each value of a section's dependent key with the network named for it, or else `inherited`."""
    if keys.dependent not in section:
        return []
    value = section[keys.dependent]
    if isinstance(value, _ByNetwork):
        return [(network or inherited, earlier_value) for network, earlier_value in value.values]
    if keys.dependent == "weights" and isinstance(value, dict):  # As in {RN101: a.pt, ViT-H-14: b.pt}.
        return list(value.items())
    return [(section.get(keys.network, inherited), value)]


def _identity(network: object) -> str:
    """Return a text that is the same however a network's name was typed. Only built-in names ignore case."""
    name = str(network).strip()
    if is_plugin(name) or is_feature_file(name):
        return name
    return name.casefold()
