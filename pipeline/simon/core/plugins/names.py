"""How a setting names a plug-in, which is a user's own function or class."""

import re
from typing import NamedTuple

PLUGIN_EXAMPLE = "module:name"
_PLUGIN_NAME = re.compile(r"[^\W\d]\w*(\.\w+)*:\w+")


def is_plugin(name: str) -> bool:
    """Return whether a name has the form `module:name` or `package.module:name`."""
    return _PLUGIN_NAME.fullmatch(name) is not None


class NameParts(NamedTuple):
    """The parts of a name such as `lab.views:edges`."""

    module: str  # lab.views
    package: str  # lab
    attribute: str  # edges


def split_name(name: str) -> NameParts:
    module, _, attribute = name.partition(":")
    return NameParts(module, package_of(module), attribute)


def package_of(module: str) -> str:
    """Return the outermost package of a module, or the module itself if it is in none."""
    return module.partition(".")[0]
