"""The pieces that settings are made of, which read values as people type them."""

from collections.abc import Iterable
from typing import Annotated, Any, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from simon.core.errors import join_names, suggestion
from simon.core.plugins.names import PLUGIN_EXAMPLE, is_plugin

NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.+-]*"
Name = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$")]
# YAML reads a channel or a cell such as 12 as a number.
Text = Annotated[str, BeforeValidator(lambda typed: str(typed) if isinstance(typed, int | float) else typed)]
_Item = TypeVar("_Item")


def spelled(typed: object, choices: Iterable[str]) -> str:
    for choice in (choices := list(choices)):
        if choice.casefold() == str(typed).strip().casefold():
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
    text = str(typed).strip()
    if is_plugin(text):
        return text
    return spelled(typed, [*choices, PLUGIN_EXAMPLE])


def distinct(items: list[_Item]) -> list[_Item]:
    if repeated := sorted({str(item) for item in items if items.count(item) > 1}):
        raise ValueError(f"{join_names(repeated)} is listed twice.")
    return items


def as_list(typed: Any) -> Any:
    """Take a lone value for a list of one."""
    return typed if isinstance(typed, list) else [typed]


def odd(size: int) -> int:
    if size % 2 == 0:
        raise ValueError(f"{size} is not odd.")
    return size


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _check_as_typed(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise ValueError(
                f"expected settings such as `{next(iter(cls.model_fields))}: ...`, not {given!r}."
            )
        for key, value in given.items():
            if key not in cls.model_fields:
                raise ValueError(f"unknown setting {key!r}. {suggestion(str(key), cls.model_fields)}")
            if isinstance(value, bool) and cls.model_fields[key].annotation is not bool:
                raise ValueError(f"{key} cannot be {str(value).lower()}.")
        return given

    @field_validator("*", mode="before")
    @classmethod
    def _choices_in_any_case(cls, value: Any, info: Any) -> Any:
        choices = get_args(cls.model_fields[info.field_name].annotation)
        return spelled(value, choices) if choices and all(type(c) is str for c in choices) else value
