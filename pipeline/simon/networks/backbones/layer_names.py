"""Which of a backbone's layers a setting means."""

from collections.abc import Sequence

from simon.core.errors import SimonError

Layer = str | int | float  # "output", a number from 1, or a fraction of the depth
_AUTO_STEPS = 6


def resolve_layers(layers: Sequence[Layer], depth: int) -> list[Layer]:
    """Distinct numbers in order, and then any "output". A depth of 0 is one that is not yet known."""
    if not depth:
        return list(layers)
    numbers = {
        max(1, round(layer * depth)) if layer < 1 else layer for layer in layers if not isinstance(layer, str)
    }
    if max(numbers, default=0) > depth:
        raise SimonError(f"embedding.layer is {max(numbers)}, but the backbone has {depth} layers.")
    return [*sorted(numbers), *["output"] * ("output" in layers)]


def automatic_layers(depth: int, pooling: str) -> list[Layer]:
    """What `layer: auto` chooses among."""
    fractions = [min(0.999, step / _AUTO_STEPS) for step in range(1, _AUTO_STEPS + 1)]
    return resolve_layers([*fractions, *["output"] * (pooling == "mean")], depth)


def array_name(layer: Layer) -> str:
    return "embeddings" if layer == "output" else f"layer-{layer}"
