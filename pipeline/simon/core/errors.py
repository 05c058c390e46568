"""The error that users can mend, and the wording of its messages."""

import difflib
from collections.abc import Iterable


class SimonError(ValueError):
    """Bad input or settings. The command line prints the message alone, without a traceback."""


class MissingInputError(SimonError):
    """One subject's file is not there. What does not need that subject can go on."""


def join_names(names: Iterable[object], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    texts = [str(name) for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def suggestion(typed: str, choices: Iterable[str]) -> str:
    """A sentence with the nearest choice or, if none is near, the choices."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if near := difflib.get_close_matches(typed.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[near[0]]}?"
    return f"The choices are {join_names(by_folded.values(), most=15)}." if by_folded else "There are none."
