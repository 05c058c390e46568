"""Which of a backbone's layers a setting means."""

from collections.abc import Sequence

from simon.core.errors import SimonError

# A layer is "output", a number from 1, or a fraction of the depth.
Layer = str | int | float
_AUTO_STEPS = 6


def resolve_layers(layers: Sequence[Layer], depth: int) -> list[Layer]:
    """Return the layers as distinct numbers in rising order, followed by "output" if it is among them.

    A depth of 0 is one that is not yet known, and leaves the layers as they are.
    """
    if not depth:
        return list(layers)
    numbers = {_number(layer, depth) for layer in layers if not isinstance(layer, str)}
    if max(numbers, default=0) > depth:
        raise SimonError(f"embedding.layer is {max(numbers)}, but the backbone has {depth} layers.")
    resolved: list[Layer] = [*sorted(numbers)]
    if "output" in layers:
        resolved.append("output")
    return resolved


def _number(layer: int | float, depth: int) -> int | float:
    if layer < 1:
        return max(1, round(layer * depth))
    return layer


def automatic_layers(depth: int, pooling: str) -> list[Layer]:
    """Return the layers that `layer: auto` chooses among."""
    # The last fraction stays below 1, which would mean the first layer.
    layers: list[Layer] = [min(0.999, step / _AUTO_STEPS) for step in range(1, _AUTO_STEPS + 1)]
    if pooling == "mean":  # The output has no grid.
        layers.append("output")
    return resolve_layers(layers, depth)


def array_name(layer: Layer) -> str:
    """Return the name under which a layer's embeddings are stored."""
    return "embeddings" if layer == "output" else f"layer-{layer}"
