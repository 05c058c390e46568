"""The error that users can mend, and the wording of its messages."""

import difflib
from collections.abc import Iterable


class SimonError(ValueError):
    """Bad input or settings. The command line prints the message alone, without a traceback."""


class MissingInputError(SimonError):
    """One subject's file is not there. What does not need that subject can go on."""


def join_names(names: Iterable[object], most: int = 5) -> str:
    """Return the first `most` names, and how many more there are."""
    texts = [str(name) for name in names]
    shown = ", ".join(texts[:most])
    if len(texts) > most:
        return f"{shown} and {len(texts) - most:,} more"
    return shown


def suggestion(typed: str, choices: Iterable[str]) -> str:
    """Return a sentence with the nearest choice or, if none is near, the choices."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if not by_folded:
        return "There are none."
    nearest = difflib.get_close_matches(typed.casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {by_folded[nearest[0]]}?"
    return f"The choices are {join_names(by_folded.values(), most=15)}."
