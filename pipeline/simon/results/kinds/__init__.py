"""The kinds of table and figure. `show: off-centre` is the `KIND` of off_centre.py, and so on.

To add a kind, add a file here. simon.results.kind says what it holds.
"""

import pkgutil
from functools import cache
from importlib import import_module

from simon.results.kind import Kind


@cache
def kind_names() -> list[str]:
    """Return the values that `show:` can have."""
    return [module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__)]


@cache
def find_kind(name: str) -> Kind:
    kind: Kind = import_module(f"{__name__}.{name.replace('-', '_')}").KIND
    return kind
