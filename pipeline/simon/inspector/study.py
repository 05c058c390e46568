"""A workspace as it was last planned, and the runs of each of its variants."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from threading import Lock

import xarray as xr

from simon.artifacts.artifact import Artifact
from simon.artifacts.receipts import PULLED_RECEIPTS, RECEIPTS
from simon.artifacts.records import read_record
from simon.artifacts.store import read_finished
from simon.core.errors import SimonError
from simon.core.files import digest, stamp
from simon.results.paper import Paper
from simon.stages.plan import Plan
from simon.workflow.tracking import adopt_pulled

OWN = "params.yaml"
# By "<protocol>/<subject>".
Runs = dict[str, Artifact]


class Study:
    """Keeps what is slow to work out. Whether an artifact is built is never kept."""

    def __init__(self, root: Path) -> None:
        self.root, self.plan = root, Plan(root)
        adopt_pulled(root)
        self._read = cache(lambda path, name: read_finished(root / path, name))

    def array(self, artifact: Artifact, name: str | None = None) -> xr.DataArray:
        return self._read(artifact.path, name or artifact.stage)

    def built(self, runs: Runs) -> Runs:
        """Less those that are missing or damaged."""
        found = {}
        for result, run in runs.items():
            with suppress(SimonError, FileNotFoundError):
                read_record(self.root / run.path, only="scores.json")
                found[result] = run
        return found

    @cached_property
    def methods(self) -> dict[str, Runs]:
        """The runs of params.yaml's own settings and of each method, less those that cannot be planned."""
        found: dict[str, Runs] = {}
        for method in (None, *self.plan.params.methods):
            with suppress(SimonError):
                plan = self.plan.variant(method)
                for result in plan.results():
                    with suppress(SimonError):
                        found.setdefault(method or OWN, {})["/".join(result)] = plan.run(*result)
        return found

    @cached_property
    def cells(self) -> dict[str, Runs]:
        """The runs of each cell of the paper's grids, under its first seed."""
        found: dict[str, Runs] = {}
        paper = Paper(self.plan)
        for name in paper.experiments:
            with suppress(SimonError):  # it cannot be built here, so it has no runs
                exhibit = paper.exhibit(name)
                by_path = {run.path: run for run in exhibit.needs}
                for cell in exhibit.cells:
                    place = [f"{axis} = {value}" for axis, value in cell.labels.items() if axis != "protocol"]
                    found.setdefault(f"{name}: {', '.join(place) or 'simon'}", {}).update(
                        (f"{cell.labels['protocol']}/{subject}", by_path[paths[0]])
                        for subject, paths in cell.runs.items()
                    )
        return found


class CurrentStudy:
    """Plans again when params.yaml or the record of the inputs has changed."""

    def __init__(self, root: Path) -> None:
        self.root, self._lock = root, Lock()
        self._stamp, self._study = self._planned_from(), Study(root)

    def revision(self) -> str:
        """Changes with params.yaml. An open page asks for it, to know when to reload."""
        return _stamp([self.root / OWN])

    def get(self, afresh: bool) -> Study:
        with self._lock:
            if (now := self._planned_from()) != self._stamp or afresh:
                self._study, self._stamp = Study(self.root), now
            return self._study

    def _planned_from(self) -> str:
        return _stamp(self.root / name for name in (OWN, RECEIPTS, PULLED_RECEIPTS))


def _stamp(files: Iterable[Path]) -> str:
    return digest([stamp(file) for file in files if file.exists()])
