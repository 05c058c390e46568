"""Plans the runs of each cell of an experiment's grid, and finds the cells that must be left out."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

from simon.artifacts.artifact import Artifact
from simon.config.layers import overrides_of, place_of, stack
from simon.config.settings import Protocol, Settings
from simon.core.errors import SimonError, join_names
from simon.results.departures import departures
from simon.results.exhibits import Cell
from simon.results.experiments import Experiment, label
from simon.results.leave_out import LeaveOut, LeftOutError
from simon.stages.plan import Plan


@dataclass(frozen=True)
class CellSettings:
    """A cell whose settings are worked out, and whose runs are not planned yet."""

    protocol: Protocol
    method: str
    varied: dict[str, Any]  # its value on each axis other than the protocol and the method
    overrides: dict[str, Any] | None  # those values and the experiment's `settings`, as one layer
    plan: Plan
    models: list[Plan]  # those that are trained: itself, or else its candidates or its ensemble's members
    leave_out: LeaveOut


@dataclass(frozen=True)
class PlannedCell:
    protocol: Protocol
    plan: Plan
    labels: dict[str, str]
    runs: dict[str, list[Artifact]]  # each subject's, one for each seed
    departures: list[str]

    @property
    def all_runs(self) -> list[Artifact]:
        return [run for runs in self.runs.values() for run in runs]

    def with_paths(self) -> Cell:
        """Return the cell as an exhibit holds it, with a path in place of each run."""
        paths = {subject: [run.path for run in runs] for subject, runs in self.runs.items()}
        return Cell(labels=self.labels, runs=paths, departures=self.departures)


@dataclass(frozen=True)
class PlannedGrid:
    experiment: Experiment
    plan: Plan  # of the method `simon`, under the experiment's `settings`
    cells: list[PlannedCell]
    left_out: list[str]  # the reasons why some cells are missing


class GridPlanner:
    """Plans one experiment, given the plan of params.yaml's own settings."""

    def __init__(self, plan: Plan, experiment: Experiment, seeds: list[int], leave_out: LeaveOut) -> None:
        self._plan = plan
        self._experiment = experiment
        self._seeds = seeds
        self._leave_out = leave_out

    def plan_grid(self) -> PlannedGrid:
        """Return the cells that can be run. If the kind cannot make do with them, raise a LeftOutError."""
        experiment = self._experiment
        points = experiment.points() if experiment.kind.has_runs else []
        cells = []
        reasons = []
        for point in points:
            try:
                cells.append(self._plan_cell(point))
            except LeftOutError as reason:
                if str(reason) not in reasons:
                    reasons.append(str(reason))
        simon = self._plan.variant("simon", experiment.settings or None)
        grid = PlannedGrid(experiment, simon, cells, reasons)
        experiment.kind.check_grid(grid)
        if experiment.kind.has_runs and not cells:
            raise LeftOutError(join_names(reasons) or "its grid is empty")
        return grid

    def _plan_cell(self, point: dict[str, Any]) -> PlannedCell:
        cell = self._settings_at(point)
        for model in cell.models:
            self._leave_out.check(model.method or "simon")
            self._leave_out.check_model(model.settings, cell.protocol)
        self._experiment.kind.check_cell(cell)
        _check_force(cell)
        self._check_data(cell)
        return PlannedCell(
            cell.protocol, cell.plan, _labels(cell, point), self._runs(cell), _departures(cell)
        )

    def _settings_at(self, point: dict[str, Any]) -> CellSettings:
        protocol = point["protocol"]
        method = str(point.get("method", "simon"))
        varied = {axis: value for axis, value in point.items() if axis not in ("protocol", "method")}
        overrides = stack(self._experiment.settings, overrides_of(varied)) or None
        self._leave_out.check(method)
        try:
            plan = self._plan.variant(method, overrides)
            models = plan.runs.leaves(protocol)
            for model in models:
                model.settings.window(protocol)  # This raises if the window is too short for the encoder.
                model.settings.check_closed_form(protocol)
        except SimonError as error:
            # If the cell does not fit the method as defined either, the grid has a mistake, and this raises.
            self._plan.params.published(method, overrides)
            raise LeftOutError(f"{method} does not fit the settings ({str(error).rstrip('.')})") from None
        return CellSettings(protocol, method, varied, overrides, plan, models, self._leave_out)

    def _check_data(self, cell: CellSettings) -> None:
        """Raise a LeftOutError if the recordings cannot give this cell, or are not those of the others."""
        plan = cell.plan
        if cell.protocol == "inter" and plan.inter_obstacle:
            raise LeftOutError(plan.inter_obstacle)
        for model in cell.models:
            obstacle = plan.dataset.window_obstacle(model.settings.window(cell.protocol))
            if obstacle:
                raise LeftOutError(obstacle)
        if plan.subjects != self._plan.subjects or plan.dataset is not self._plan.dataset:
            raise LeftOutError(f"{cell.method} has other subjects or data")

    def _runs(self, cell: CellSettings) -> dict[str, list[Artifact]]:
        plan = cell.plan
        seeds = [plan.runs.shifted_seed(seed, self._plan) for seed in self._seeds]
        return {
            subject: [plan.run(cell.protocol, subject, seed) for seed in seeds] for subject in plan.subjects
        }


def _check_force(cell: CellSettings) -> None:
    """Raise a LeftOutError if `force` gives the cell another value than the one in its heading."""
    if not cell.plan.settings.force:
        return
    unforced = cell.plan.params.settings(cell.method, cell.overrides, forced=False)
    for axis in cell.varied:
        used = _value_on(axis, cell.plan.settings, cell.protocol)
        if used != _value_on(axis, unforced, cell.protocol):
            raise LeftOutError(f"force sets {axis} to {label(used)}")


def _labels(cell: CellSettings, point: dict[str, Any]) -> dict[str, str]:
    """Return the cell's heading on each axis. A setting is spelled as the settings have it, not as typed."""
    used = {axis: _value_on(axis, cell.plan.settings, cell.protocol) for axis in cell.varied}
    return {axis: label(value) for axis, value in (point | used).items()}


def _departures(cell: CellSettings) -> list[str]:
    """Return the settings that differ from the method as defined, less the seed, which a caption states."""
    descriptions = []
    for name, values in departures(cell.plan, cell.protocol, overrides_of(cell.varied)).items():
        setting = name.rpartition(": ")[2]  # In an ensemble, the member's name comes first.
        if setting != "seed":
            descriptions.append(f"{name} = {label(values['used'])}")
    return descriptions


def _value_on(axis: str, settings: Settings, protocol: Protocol) -> Any:
    return reduce(getattr, place_of(axis, protocol), settings)
