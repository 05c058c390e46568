"""A user's own torch module as the EEG encoder."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from simon.core.plugins.plugin import Plugin
from simon.eeg.rate import RATE

_SIZES = ("n_chans", "n_times", "n_outputs")


def plugin_encoder(
    plugin: Plugin, channels: Sequence[str], n_times: int, width: int, options: dict[str, Any]
) -> nn.Module:
    """Return the user's module, flattened and, if its output has another width, projected to this one."""
    # A saved model names its class and its options, so nothing but a module may be called.
    if not (isinstance(plugin.target, type) and issubclass(plugin.target, nn.Module)):
        raise plugin.error("is not a subclass of torch.nn.Module")
    offered = {
        "n_chans": len(channels),
        "n_times": n_times,
        "n_outputs": width,
        "width": width,
        "sfreq": RATE,
        "ch_names": list(channels),
    }
    with plugin.running(f"fails on (batch, {len(channels)} channels, {n_times} samples)"):
        module = plugin.target(**_arguments(plugin.target, offered, options))
        with torch.no_grad():
            n_outputs = module.eval()(torch.zeros(2, len(channels), n_times)).flatten(1).shape[1]
    plugin.importer.leave_imported()
    projection = nn.Identity() if n_outputs == width else nn.Linear(n_outputs, width)
    return nn.Sequential(module, nn.Flatten(), projection).train()


def _arguments(module_class: Any, offered: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    """Return the user's options, with those of braindecode's arguments that the class asks for."""
    arguments = {}
    takes_any = False
    for name, parameter in inspect.signature(module_class).parameters.items():
        if name in offered:
            arguments[name] = offered[name]
        elif parameter.kind is parameter.VAR_KEYWORD:
            takes_any = module_class.__init__ is not nn.Module.__init__
        elif (
            parameter.kind is not parameter.VAR_POSITIONAL
            and parameter.default is parameter.empty
            and name not in options
        ):
            raise TypeError(
                f"it asks for {name}. Call that one of {', '.join(offered)}, or give it in encoder_options"
            )
    if takes_any and not arguments:
        arguments = {name: offered[name] for name in _SIZES}
    return arguments | options
