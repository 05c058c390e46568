"""What builds each built-in EEG encoder. An encoder maps (batch, n_chans, n_times) to (batch, width)."""

from collections.abc import Callable
from importlib import import_module

from torch import nn

from simon.networks.encoders.catalogue import ENCODER_SPECS

ENCODERS: dict[str, Callable[..., nn.Module]] = {
    name: getattr(import_module(f"simon.networks.encoders.{spec.module}"), spec.builder)
    for name, spec in ENCODER_SPECS.items()
}
