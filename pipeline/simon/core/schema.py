"""The pieces that settings are made of, which read values as people type them."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from simon.core.errors import join_names, suggestion
from simon.core.plugins.names import PLUGIN_EXAMPLE, is_plugin

_Item = TypeVar("_Item")


class Section(BaseModel):
    """A group of settings. It refuses an unknown key with a suggestion, and matches choices in any case."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _check_as_typed(cls, typed: Any) -> Any:
        if not isinstance(typed, dict):
            first_key = next(iter(cls.model_fields))
            raise ValueError(f"expected settings such as `{first_key}: ...`, not {typed!r}.")
        fields = cls.model_fields
        for key, value in typed.items():
            if key not in fields:
                raise ValueError(f"unknown setting {key!r}. {suggestion(str(key), fields)}")
            # Pydantic would take true for the number 1.
            if isinstance(value, bool) and fields[key].annotation is not bool:
                raise ValueError(f"{key} cannot be {str(value).lower()}.")
        return typed

    @field_validator("*", mode="before")
    @classmethod
    def _choices_in_any_case(cls, value: Any, info: ValidationInfo) -> Any:
        annotation = cls.model_fields[str(info.field_name)].annotation
        if get_origin(annotation) is Literal:
            return spelled(value, get_args(annotation))
        return value


def setting(default: Any, summary: str, details: str = "", **constraints: Any) -> Any:
    """Return a section's field with its description, in Markdown whose links start from docs/.

    The summary becomes the setting's comment in params.yaml. docs/settings.md has the details too.
    """
    return Field(default=default, title=summary, description=details, **constraints)


def in_backticks(names: Iterable[str]) -> str:
    """Return the names as a description lists them."""
    return ", ".join(f"`{name}`" for name in names)


def spelled(typed: object, choices: Iterable[str]) -> str:
    """Return the choice that matches in any letter case, or raise a ValueError with a suggestion."""
    choices = list(choices)
    folded = str(typed).strip().casefold()
    for choice in choices:
        if choice.casefold() == folded:
            return choice
    raise ValueError(f"{typed!r} is not a choice. {suggestion(str(typed), choices)}")


def choice_or_plugin(typed: object, choices: Iterable[str]) -> str:
    """Return a plug-in's `module:name` with its letter case kept, or else the choice that was meant."""
    if isinstance(typed, dict) and len(typed) == 1:
        [(module, name)] = typed.items()
        raise ValueError(
            f"YAML reads `{module}: {name}` as a mapping. "
            f'A plug-in has no space after its colon, as in "{module}:{name}".'
        )
    if isinstance(typed, list | dict):
        raise ValueError(f"expected one name, not {typed!r}.")
    text = str(typed).strip()
    if is_plugin(text):
        return text
    if ":" in text:
        raise ValueError(
            f"{text!r} is not a plug-in's name. That is {PLUGIN_EXAMPLE}, with no space, slash or hyphen, "
            'as in "ideas:edges" for `edges` in ideas.py.'
        )
    return spelled(typed, [*choices, PLUGIN_EXAMPLE])


def or_plugin(choices: Iterable[str]) -> BeforeValidator:
    """Return the validator of a setting that takes one of these choices, or a plug-in."""
    return BeforeValidator(lambda typed: choice_or_plugin(typed, choices))


def distinct(items: list[_Item]) -> list[_Item]:
    """Return the items, or raise a ValueError if one is repeated."""
    repeated = sorted({str(item) for item in items if items.count(item) > 1})
    if repeated:
        raise ValueError(f"{join_names(repeated)} is listed twice.")
    return items


def as_list(typed: Any) -> Any:
    """Take a lone value for a list of one."""
    return typed if isinstance(typed, list) else [typed]


def _number_as_text(typed: Any) -> Any:
    return str(typed) if isinstance(typed, int | float) else typed


NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.+-]*"
# The name of a subject, method or table. It is safe in a path.
Name = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$")]
# YAML reads a channel or a cell such as 12 as a number.
Text = Annotated[str, BeforeValidator(_number_as_text)]
