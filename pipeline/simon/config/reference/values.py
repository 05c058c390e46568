"""Writes a default as a person would type it in YAML."""

from typing import Any


def yaml_text(value: Any) -> str:
    """Return a default on one line. Its strings must be plain words, which need no quotation marks."""
    match value:
        case None:
            return "null"
        case bool():
            return str(value).lower()
        case float() if 0 < value < 0.001:
            # Some YAML parsers take 3e-4 for a string, and all take 3.0e-4 for a number.
            mantissa, exponent = f"{value:e}".split("e")
            return f"{float(mantissa)}e{int(exponent)}"
        case list():
            return "[" + ", ".join(yaml_text(item) for item in value) + "]"
        case dict():
            return "{" + ", ".join(f"{key}: {yaml_text(item)}" for key, item in value.items()) + "}"
    return str(value)
