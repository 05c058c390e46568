"""The interface of a kind of table or figure. Each kind is one file of kinds/."""

from __future__ import annotations

from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from simon.artifacts.artifact import Artifact
    from simon.results.exhibits import Exhibit
    from simon.results.experiments import Experiment
    from simon.results.grid import CellSettings, PlannedGrid
    from simon.results.report.content import Content


class Kind(ABC):
    """One value of `show:`. A kind must have `draw`. The methods are called in the order written here.

    Planning imports a kind's file, and must stay quick. So NumPy, pandas, matplotlib and torch, and the
    modules that import them, are imported inside the functions that draw.
    """

    is_figure = False  # A figure is written as PNG and PDF, and a table as LaTeX. Both get a CSV file.
    has_runs = True  # Without runs, the grid is not planned.
    shows_photographs = False  # If so, it is left out of a workspace that lacks them.
    most_varied_settings: int | None = None  # The protocol is not counted.

    @property
    def suffixes(self) -> tuple[str, ...]:
        return ("csv", "png", "pdf") if self.is_figure else ("csv", "tex")

    def check_experiment(self, experiment: Experiment) -> None:  # noqa: B027
        """Raise a ValueError if this kind cannot show the entry of experiments.yaml."""

    def check_cell(self, cell: CellSettings) -> None:  # noqa: B027
        """Raise a LeftOutError to do without this cell. Its runs are not planned yet."""

    def check_grid(self, grid: PlannedGrid) -> None:  # noqa: B027
        """Raise a SimonError if the grid has a mistake, or a LeftOutError if too little of it is left."""

    def inputs(self, grid: PlannedGrid) -> dict[str, Artifact]:
        """Return the artifacts that `draw` reads besides the runs. Their paths become `exhibit.inputs`."""
        return {}

    def details(self, grid: PlannedGrid) -> dict[str, Any]:
        """Return whatever else `draw` must know of the plan, as JSON. It becomes `exhibit.details`."""
        return {}

    @abstractmethod
    def draw(self, root: Path, exhibit: Exhibit) -> Content:
        """Read the finished artifacts, and return the numbers, the notes, and the table or figure."""


class FigureKind(Kind):
    is_figure = True
    most_varied_settings = 2
