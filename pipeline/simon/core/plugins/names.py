"""How a setting names a plug-in, which is a user's own function or class."""

import re

PLUGIN_EXAMPLE = "module:name"
_PLUGIN_NAME = re.compile(r"[^\W\d]\w*(\.\w+)*:\w+")


def is_plugin(name: str) -> bool:
    """Return whether a name has the form `module:name` or `package.module:name`."""
    return _PLUGIN_NAME.fullmatch(name) is not None
