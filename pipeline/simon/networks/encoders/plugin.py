"""A user's own torch module as the EEG encoder."""

import inspect
import traceback
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import torch
from torch import nn

from simon.core.errors import SimonError
from simon.eeg.rate import RATE


def own_encoder(
    name: str, channels: Sequence[str], n_times: int, width: int, options: dict[str, Any]
) -> nn.Module:
    """`package.module:Class`, flattened and, if its output has another width, projected to this one."""
    module_name, _, class_name = name.partition(":")
    try:
        kind = getattr(import_module(module_name), class_name)
        # A saved model names its class, so nothing else may be called.
        if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
            raise TypeError("it is not a subclass of torch.nn.Module")
        module = kind(**_arguments(kind, channels, n_times, width, options))
        with torch.no_grad():
            found = module.eval()(torch.zeros(2, len(channels), n_times)).flatten(1).shape[1]
    except Exception as error:  # the user's code
        place = traceback.extract_tb(error.__traceback__)
        own = [
            frame
            for frame in place
            if module_name.partition(".")[0] in frame.filename and frame.filename != __file__
        ]
        raise SimonError(
            f"The encoder {name} fails on (batch, {len(channels)} channels, {n_times} samples): "
            f"{type(error).__name__}: {error}"
            + (f" ({own[-1].filename}, line {own[-1].lineno})" if own else "")
        ) from None
    return nn.Sequential(
        module, nn.Flatten(), nn.Identity() if found == width else nn.Linear(found, width)
    ).train()


def _arguments(
    kind: type, channels: Sequence[str], n_times: int, width: int, options: dict[str, Any]
) -> dict[str, Any]:
    """braindecode's names, of which the class gets those that it asks for."""
    sizes = {"n_chans": len(channels), "n_times": n_times, "n_outputs": width}
    offered = sizes | {"width": width, "sfreq": RATE, "ch_names": list(channels)}
    parameters = inspect.signature(kind).parameters.values()
    asked = {parameter.name: offered[parameter.name] for parameter in parameters if parameter.name in offered}
    takes_any = kind.__init__ is not nn.Module.__init__ and any(p.kind is p.VAR_KEYWORD for p in parameters)  # type: ignore[misc]
    required = [
        p.name
        for p in parameters
        if p.default is p.empty and p.kind is not p.VAR_KEYWORD and p.kind is not p.VAR_POSITIONAL
    ]
    if unknown := [name for name in required if name not in asked | options]:
        raise TypeError(
            f"it asks for {unknown[0]}. Call that one of {', '.join(offered)}, or give it in encoder_options"
        )
    return (sizes if takes_any and not asked else {}) | asked | options
