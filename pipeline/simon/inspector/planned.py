"""A workspace as it was last planned, which all requests share until its settings or inputs change."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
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

# This is also the name of the variant that has no method.
PARAMS_FILE = "params.yaml"
# The keys are the results' names, "<protocol>/<subject>".
Runs = dict[str, Artifact]


class PlannedWorkspace:
    """Keeps what is slow to work out. It never keeps whether an artifact is built, since that can change."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.plan = Plan(root)
        self._arrays: dict[tuple[str, str], xr.DataArray] = {}
        adopt_pulled(root)

    def array(self, artifact: Artifact, name: str | None = None) -> xr.DataArray:
        """Return an array of a finished artifact. Its files are checked only when it is first opened."""
        name = name or artifact.stage
        if (artifact.path, name) not in self._arrays:
            self._arrays[artifact.path, name] = read_finished(self.root / artifact.path, name)
        return self._arrays[artifact.path, name]

    def with_scores(self, runs: Runs) -> Runs:
        """Return the runs whose scores are there and undamaged."""
        scored = {}
        for result, run in runs.items():
            with suppress(SimonError, FileNotFoundError):
                read_record(self.root / run.path, only="scores.json")
                scored[result] = run
        return scored

    @cached_property
    def runs_by_method(self) -> dict[str, Runs]:
        """The runs of params.yaml's own settings and of each method, less those that cannot be planned."""
        by_method: dict[str, Runs] = {}
        for method in (None, *self.plan.params.methods):
            with suppress(SimonError):
                by_method[method or PARAMS_FILE] = _plannable_runs(self.plan.variant(method))
        return by_method

    @cached_property
    def runs_by_cell(self) -> dict[str, Runs]:
        """The runs of each cell of the paper's grids, under its first seed."""
        by_cell: dict[str, Runs] = {}
        paper = Paper(self.plan)
        for experiment in paper.experiments:
            with suppress(SimonError):  # An experiment that cannot be built here has no runs.
                exhibit = paper.exhibit(experiment)
                runs_by_path = {run.path: run for run in exhibit.needs}
                for cell in exhibit.cells:
                    runs = by_cell.setdefault(_cell_name(experiment, cell.labels), {})
                    for subject, paths_by_seed in cell.runs.items():
                        runs[f"{cell.labels['protocol']}/{subject}"] = runs_by_path[paths_by_seed[0]]
        return by_cell


class WorkspaceWatcher:
    """Plans a workspace again when params.yaml or the record of the inputs has changed."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._lock = Lock()
        self._planned_stamp = self._present_stamp()
        self._planned = PlannedWorkspace(root)

    def revision(self) -> str:
        """Return a text that changes with params.yaml. An open page asks for it, to know when to reload."""
        return _stamp([self.root / PARAMS_FILE])

    def planned(self, afresh: bool = False) -> PlannedWorkspace:
        """Return the workspace under its present settings. `afresh` plans it even if they are unchanged."""
        with self._lock:
            present_stamp = self._present_stamp()
            if afresh or present_stamp != self._planned_stamp:
                self._planned = PlannedWorkspace(self.root)
                self._planned_stamp = present_stamp
            return self._planned

    def _present_stamp(self) -> str:
        return _stamp(self.root / name for name in (PARAMS_FILE, RECEIPTS, PULLED_RECEIPTS))


def _plannable_runs(plan: Plan) -> Runs:
    runs = {}
    for protocol, subject in plan.results():
        with suppress(SimonError):
            runs[f"{protocol}/{subject}"] = plan.run(protocol, subject)
    return runs


def _cell_name(experiment: str, labels: dict[str, str]) -> str:
    """Return a name such as "figure-5: fixations.count = 1", which a cell has under both protocols."""
    values = [f"{axis} = {value}" for axis, value in labels.items() if axis != "protocol"]
    return f"{experiment}: {', '.join(values) or 'simon'}"


def _stamp(files: Iterable[Path]) -> str:
    return digest([stamp(file) for file in files if file.exists()])
