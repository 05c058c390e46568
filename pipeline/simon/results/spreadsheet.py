"""Writes a table that a spreadsheet can open safely."""

from pathlib import Path
from typing import TextIO

import pandas as pd


def write_csv(frame: pd.DataFrame, path: Path | TextIO) -> None:
    """Write a frame as CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    frame.map(_kept_as_text).to_csv(path, index=False, float_format="%.6g")


def _kept_as_text(value: object) -> object:
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return value
