"""Chooses the tables and figures of the report, and plans each."""

from functools import cached_property

from simon.core.errors import SimonError, suggestion
from simon.results.exhibits import Exhibit, Report
from simon.results.experiments import Experiment, read_experiments
from simon.results.fairness import fair_methods
from simon.results.grid import GridPlanner, PlannedGrid
from simon.results.leave_out import LeaveOut, LeftOutError
from simon.stages.plan import Plan


class Paper:
    """The tables and figures of a workspace.

    Unless it `is_whole`, its report has only the lab's table and the experiments that params.yaml names.
    """

    def __init__(self, plan: Plan, is_whole: bool = True) -> None:
        self.plan = plan
        self.is_whole = is_whole
        self.experiments = read_experiments(plan.settings.experiments)
        self._leave_out = LeaveOut(plan.settings.leave_out, self.experiments, plan.params.methods)
        self._exhibits: dict[str, Exhibit] = {}

    @cached_property
    def report(self) -> Report:
        exhibits = []
        left_out = {}
        for name, experiment in self.experiments.items():
            if not self._is_in_the_report(name):
                continue
            try:
                self._leave_out.check(name)
                if not experiment.lab_only:
                    self._leave_out.check("paper")
                exhibits.append(self._planned(name))
            except LeftOutError as reason:
                left_out[name] = str(reason)
        return Report(
            exhibits=exhibits,
            is_benchmark=self.plan.dataset.is_benchmark,
            left_out=left_out,
            left_out_files=[file for name in left_out for file in self.experiments[name].files(name)],
            simulated=self._simulated,
        )

    @property
    def exhibits(self) -> list[Exhibit]:
        return self.report.exhibits

    def exhibit(self, name: str) -> Exhibit:
        """Return the table or figure of this name, even if the report leaves it out."""
        if name not in self.experiments:
            raise SimonError(f"There is no table or figure {name!r}. {suggestion(name, self.experiments)}")
        try:
            return self._planned(name)
        except LeftOutError as reason:
            raise SimonError(f"{name} cannot be built: {reason}.") from None

    def _is_in_the_report(self, name: str) -> bool:
        if self.experiments[name].lab_only:
            return not self.plan.dataset.is_benchmark
        return self.is_whole or name in self.plan.settings.experiments

    def _planned(self, name: str) -> Exhibit:
        if name not in self._exhibits:
            self._exhibits[name] = self._plan_exhibit(name)
        return self._exhibits[name]

    def _plan_exhibit(self, name: str) -> Exhibit:
        experiment = self._with_methods_listed(self.experiments[name])
        seeds = self._seeds(experiment)
        grid = self._plan_grid(name, experiment, seeds)
        inputs = experiment.kind.inputs(grid)
        if experiment.kind.shows_photographs and not self._has_photographs:
            raise LeftOutError("it shows the photographs, which are not here")
        runs = [run for cell in grid.cells for run in cell.all_runs]
        return Exhibit(
            name=name,
            experiment=experiment,
            cells=[cell.with_paths() for cell in grid.cells],
            seeds=seeds,
            left_out=grid.left_out,
            is_benchmark=self.plan.dataset.is_benchmark,
            simulated=self._simulated,
            inputs={role: artifact.path for role, artifact in inputs.items()},
            details=experiment.kind.details(grid),
            needs=[*runs, *inputs.values()],
        )

    def _with_methods_listed(self, experiment: Experiment) -> Experiment:
        """Return the experiment with `method: [all]` replaced by the methods that it stands for."""
        if experiment.grid.get("method") != ["all"]:
            return experiment
        grid = experiment.grid | {"method": fair_methods(self.plan.params)}
        return experiment.model_copy(update={"grid": grid})

    def _seeds(self, experiment: Experiment) -> list[int]:
        seeds = experiment.seeds or self.plan.settings.seeds
        if isinstance(seeds, list):
            return seeds
        first = self.plan.settings.seed
        return list(range(first, first + seeds))

    def _plan_grid(self, name: str, experiment: Experiment, seeds: list[int]) -> PlannedGrid:
        """Plan the experiment's runs, and name it in the message of any mistake."""
        try:
            return GridPlanner(self.plan, experiment, seeds, self._leave_out).plan_grid()
        except LeftOutError:
            raise
        except SimonError as error:
            raise type(error)(f"{name}: {error}") from None

    @cached_property
    def _simulated(self) -> bool:
        return self.plan.stimuli.simulated

    @cached_property
    def _has_photographs(self) -> bool:
        """Whether the photographs are here, or can be downloaded. A clone of a lab's study has none."""
        try:
            stimuli = self.plan.stimuli
            if not stimuli.is_finished(self.plan.root):
                for source in stimuli.sources.values():
                    self.plan.dataset.needs_download(source)  # This raises if the source cannot be had.
        except SimonError:
            return False
        return True
