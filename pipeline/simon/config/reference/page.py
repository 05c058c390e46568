"""The text of docs/settings.md: the prose of settings.md.jinja, around tables of the settings."""

from pathlib import Path

from jinja2 import StrictUndefined, Template
from pydantic.fields import FieldInfo

from simon.alignment.settings import InterTraining, Training
from simon.config.reference.values import yaml_text
from simon.config.settings import Settings
from simon.core.schema import Section, in_backticks
from simon.eeg.rate import RATE
from simon.networks.encoders.catalogue import ENCODER_SPECS

_TEMPLATE = Path(__file__).with_name("settings.md.jinja")
# How each of pydantic's limits reads after "It must be".
_LIMIT_WORDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}


def render_page() -> str:
    template = Template(_TEMPLATE.read_text("utf-8"), undefined=StrictUndefined, keep_trailing_newline=True)
    page: str = template.render(
        about=_about, table=_table, training_table=_training_table, shortest_windows=_shortest_windows
    )
    return page


def _about(section: str) -> str:
    """Return the sentence that introduces a section."""
    return str(Settings.model_fields[section].default.__doc__)


def _table(*names: str) -> str:
    """Return a table of these top-level settings, and of every key in those that are sections."""
    rows = []
    for name in names:
        field = Settings.model_fields[name]
        fields = {name: field}
        if isinstance(field.default, Section):
            fields = {f"{name}.{key}": inner for key, inner in type(field.default).model_fields.items()}
        for full_name, described in fields.items():
            rows.append([f"`{full_name}`", _default(described), _meaning(described)])
    return _markdown_table(["Setting", "Default", "Meaning"], rows)


def _training_table() -> str:
    """Return one table for both protocols, with the default of each."""
    rows = []
    for key, field in Training.model_fields.items():
        rows.append([f"`{key}`", _default(field), _default(InterTraining.model_fields[key]), _meaning(field)])
    return _markdown_table(["Key", "`intra`", "`inter`", "Meaning"], rows)


def _shortest_windows() -> str:
    """Return a table of the encoders that cannot read a window of any length."""
    encoders_by_samples: dict[int, list[str]] = {}
    for name, spec in ENCODER_SPECS.items():
        if spec.least_samples > 1:
            encoders_by_samples.setdefault(spec.least_samples, []).append(name)
    rows = [
        [in_backticks(names), f"{samples / RATE:g} s"]
        for samples, names in sorted(encoders_by_samples.items())
    ]
    return _markdown_table(["Encoder", "Shortest window"], rows)


def _default(field: FieldInfo) -> str:
    return f"`{yaml_text(field.default)}`"


def _meaning(field: FieldInfo) -> str:
    sentences = [field.title, field.description, _limits(field)]
    return " ".join(sentence for sentence in sentences if sentence)


def _limits(field: FieldInfo) -> str:
    """Return a sentence with the limits of a number, or nothing if it has none."""
    limits = []
    for attribute, words in _LIMIT_WORDS.items():
        for constraint in field.metadata:
            if hasattr(constraint, attribute):
                limits.append(f"{words} {getattr(constraint, attribute):,}")
    if not limits:
        return ""
    return f"It must be {' and '.join(limits)}."


def _markdown_table(headings: list[str], rows: list[list[str]]) -> str:
    heading, *body = ["| " + " | ".join(cells) + " |" for cells in [headings, *rows]]
    rule = "|" + "---|" * len(headings)
    return "\n".join([heading, rule, *body])
