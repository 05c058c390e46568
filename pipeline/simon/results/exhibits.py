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


def _files_of(name: str) -> list[str]:
    folder = "results" if name == LEADERBOARD else "results/paper"
    suffixes = ("csv", "png", "pdf") if name.startswith("figure-") else ("csv", "tex")
    return [f"{folder}/{name}.{suffix}" for suffix in suffixes]


class _Recorded(Publication):
    """Too slow to write again for a comparison, so a record says what its files were made from."""

    name: str
    simulated: bool
    writers: str = Field(default_factory=package_digest)  # so that an upgrade leaves none stale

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
    labels: dict[str, str]  # its place on each axis
    runs: dict[str, list[str]]  # each subject's artifacts, one for each seed
    departures: list[str]
    trials: dict[str, str] = {}  # each subject's single trials
    trainings: list[str] = []  # the artifacts whose time is its cost
    embeddings: list[str] = []


class Exhibit(_Recorded):
    experiment: Experiment
    cells: list[Cell]
    seeds: list[int]
    left_out: list[str]
    is_benchmark: bool  # whether the published figures are of this data set
    images: dict[str, str] = {}  # SIMON's artifacts of the image side, by stage
    image_settings: dict[str, Any] = {}

    @property
    def files(self) -> list[str]:
        return _files_of(self.name)

    @property
    def artifacts(self) -> list[str]:
        paths = list(self.images.values())
        for cell in self.cells:
            paths += [*(run for runs in cell.runs.values() for run in runs), *cell.trials.values()]
        return paths

    def write(self, root: Path) -> dict[str, Any]:
        from simon.results.report.writing import write_exhibit

        return {"section": write_exhibit(root, self)}


class Report(_Recorded):
    name: str = "report.html"
    exhibits: list[Exhibit]
    left_out: dict[str, str]
    is_benchmark: bool

    @property
    def files(self) -> list[str]:
        return [REPORT]

    @property
    def artifacts(self) -> list[str]:
        return [path for exhibit in self.exhibits for path in exhibit.artifacts]

    @property
    def outdates(self) -> list[str]:
        return [file for name in self.left_out for file in _files_of(name)]

    @property
    def made_from(self) -> list[str]:
        return [file for exhibit in self.exhibits for file in exhibit.files]

    def write(self, root: Path) -> dict[str, Any]:
        from simon.results.report.page import write_page

        write_page(root, self)
        return {}
