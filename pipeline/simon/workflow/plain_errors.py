"""Lets a mistake in a user's settings or files end Snakemake with one plain message."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from simon.core.errors import SimonError

_Arguments = ParamSpec("_Arguments")
_Returned = TypeVar("_Returned")


def with_plain_errors(function: Callable[_Arguments, _Returned]) -> Callable[_Arguments, _Returned]:
    """Print the function's error and exit. Snakemake would bury the message in a traceback."""

    @wraps(function)
    def call(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Returned:
        try:
            return function(*args, **kwargs)
        except (SimonError, OSError) as error:
            print(f"Error: {error}", file=sys.stderr, flush=True)
            raise SystemExit(1) from None

    return call
