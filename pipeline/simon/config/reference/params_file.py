"""The text of params.yaml. It has every setting, because `dvc exp run -S` fails on one that is left out."""

import re
import textwrap

from pydantic.fields import FieldInfo

from simon.config.reference.values import yaml_text
from simon.config.settings import Settings
from simon.core.schema import Section

_WIDTH = 108
_UNBREAKABLE_SPACE = "\N{NO-BREAK SPACE}"
_INDENT = "  "
_HEADER = (
    "Every setting, at its default. docs/settings.md says more about each. Any key may be left out, but "
    "`dvc exp run -S` changes only those that are written here."
)


def render_params() -> str:
    paragraphs = [_comment_lines(_HEADER, indent="")]
    for name, field in Settings.model_fields.items():
        if isinstance(field.default, Section):
            paragraphs.append(_section_lines(name, type(field.default)))
        else:
            paragraphs.append(_setting_lines(name, field, indent=""))
    return "\n\n".join("\n".join(lines) for lines in paragraphs) + "\n"


def _section_lines(name: str, section: type[Section]) -> list[str]:
    lines = [*_comment_lines(section.__doc__, indent=""), f"{name}:"]
    for key, field in section.model_fields.items():
        if name == "inter":  # Its keys are explained just above, under `intra`.
            lines.append(f"{_INDENT}{key}: {yaml_text(field.default)}")
        else:
            lines += _setting_lines(key, field, _INDENT)
    return lines


def _setting_lines(key: str, field: FieldInfo, indent: str) -> list[str]:
    return [*_comment_lines(field.title, indent), f"{indent}{key}: {yaml_text(field.default)}"]


def _comment_lines(markdown: str | None, indent: str) -> list[str]:
    """Wrap a description as a comment, without breaking an example that stands in backticks."""
    text = re.sub("`.+?`", lambda code: code.group().replace(" ", _UNBREAKABLE_SPACE), markdown or "")
    lines = textwrap.wrap(text, _WIDTH - len(indent), break_on_hyphens=False)
    return [f"{indent}# {line}".replace(_UNBREAKABLE_SPACE, " ") for line in lines]
