"""The options that a user passes to MNE's readers."""

from typing import Annotated

from pydantic import AfterValidator, JsonValue


def _without_preload(options: dict[str, JsonValue]) -> dict[str, JsonValue]:
    if "preload" in options:
        raise ValueError("preload cannot be set, since recordings are read as they are cut.")
    return options


ReaderOptions = Annotated[dict[str, JsonValue], AfterValidator(_without_preload)]
