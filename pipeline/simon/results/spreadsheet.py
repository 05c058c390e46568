"""Writes a table that a spreadsheet can open safely."""

from pathlib import Path
from typing import TextIO

import pandas as pd


def write_csv(frame: pd.DataFrame, path: Path | TextIO) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def as_text(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@")) else value

    frame.map(as_text).to_csv(path, index=False, float_format="%.6g")
