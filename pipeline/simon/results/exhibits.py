"""A planned table or figure, and the page that holds them all."""

from abc import abstractmethod
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from simon.artifacts.artifact import simulated_mark
from simon.core.files import package_digest
from simon.results.experiments import Experiment
from simon.results.publication import Publication

REPORT = "results/report.html"
LEADERBOARD = "leaderboard"


class _Recorded(Publication):
    """A publication that is too slow to write again for a comparison. Its record says if it is current."""

    name: str
    simulated: bool
    writers: str = Field(default_factory=package_digest)  # It is in the key, so an upgrade leaves none stale.

    @abstractmethod
    def write(self, root: Path) -> dict[str, Any]:
        """Write the files, and return what else to record."""

    def is_current(self, root: Path) -> bool:
        record = self.record(root)
        return record.get("key") == self.key and record["files"] == self.hashes(root)

    def publish(self, root: Path) -> str:
        self.write_record(root, **self.write(root))
        return f"Wrote {', '.join(self.files)}{simulated_mark(self.simulated)}"


class Cell(BaseModel):
    """One combination of a grid's values."""

    labels: dict[str, str]  # its value on each axis, as text
    runs: dict[str, list[str]]  # the paths of each subject's runs, one for each seed
    departures: list[str]  # the settings that differ from its method as that is defined

    @property
    def method(self) -> str:
        return self.labels.get("method", "simon")

    @property
    def run_paths(self) -> list[str]:
        return [path for paths in self.runs.values() for path in paths]


class Exhibit(_Recorded):
    """A table or a figure, with all that its kind needs to draw it."""

    experiment: Experiment
    cells: list[Cell]
    seeds: list[int]
    left_out: list[str]  # the reasons why some cells are missing
    is_benchmark: bool  # whether the published figures are of this data set
    inputs: dict[str, str] = {}  # the paths of what `Kind.inputs` returned
    details: dict[str, Any] = {}  # what `Kind.details` returned

    @property
    def title(self) -> str:
        return self.experiment.title or self.name

    @property
    def files(self) -> list[str]:
        return self.experiment.files(self.name)

    def file(self, suffix: str) -> str:
        return self.experiment.file(self.name, suffix)

    @property
    def artifacts(self) -> list[str]:
        runs = [path for cell in self.cells for path in cell.run_paths]
        return [*self.inputs.values(), *runs]

    def write(self, root: Path) -> dict[str, Any]:
        from simon.results.report.writing import write_exhibit

        return {"section": write_exhibit(root, self)}


class Report(_Recorded):
    """The page that holds every table and figure."""

    name: str = "report.html"
    exhibits: list[Exhibit]
    left_out: dict[str, str]  # the reason for each table or figure that is missing
    left_out_files: list[str]
    is_benchmark: bool

    @property
    def files(self) -> list[str]:
        return [REPORT]

    @property
    def artifacts(self) -> list[str]:
        return [path for exhibit in self.exhibits for path in exhibit.artifacts]

    @property
    def outdates(self) -> list[str]:
        return self.left_out_files

    @property
    def made_from(self) -> list[str]:
        return [file for exhibit in self.exhibits for file in exhibit.files]

    def write(self, root: Path) -> dict[str, Any]:
        from simon.results.report.page import write_page

        write_page(root, self)
        return {}
