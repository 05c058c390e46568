"""EEG-to-image retrieval with SIMON. `simon.open(DIR)` reads what a workspace has built."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simon.core.version import VERSION

if TYPE_CHECKING:
    from simon.api.workspace import Workspace

__version__ = VERSION


def open(path: str | Path = ".", method: str | None = None) -> "Workspace":
    """Open the workspace at `path`, the folder with params.yaml, to read what it has built.

    With `method`, that method's settings apply on top of those in params.yaml.

        ws = simon.open("demo")
        ws.epochs("sub-01", "test")
    """
    from simon.api.workspace import Workspace

    return Workspace(Path(path), method)


def __getattr__(name: str) -> Any:
    # These are imported on first use, because they import torch and planning must not.
    if name in ("alignment", "networks", "vision"):
        return import_module(f"simon.{name}")
    if name == "Decoder":
        return import_module("simon.api.decoder").Decoder
    raise AttributeError(f"module 'simon' has no attribute {name!r}")
