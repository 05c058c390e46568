"""What every kind of table or figure returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from simon.results.report.tables import Table

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass
class Content:
    frame: pd.DataFrame  # the CSV file
    notes: list[str]  # the sentences of the caption
    table: Table | None = None  # A table's LaTeX file. The report's page also shows it beneath a figure.
    tests: Table | None = None  # the paired tests, which only the report's page shows
    figure: Figure | None = None
