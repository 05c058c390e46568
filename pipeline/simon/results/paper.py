"""From an experiment's grid to the runs of each cell."""

from contextlib import suppress
from functools import cached_property, reduce
from typing import Any, get_args

from simon.alignment.settings import EncoderName
from simon.artifacts.artifact import Artifact
from simon.config.params import overrides_of, place_of, stack
from simon.config.settings import PROTOCOLS, Protocol, Settings
from simon.core.errors import SimonError, join_names, suggestion
from simon.networks.catalogue import BACKBONES
from simon.results.exhibits import Cell, Exhibit, Report
from simon.results.experiments import Experiment, label, matches, read_experiments
from simon.stages.plan import Plan, of_stage

_VERDICTS = "verdicts"
_IMAGE_STAGES = {
    "thresholds": ("mattes",),
    "offsets": ("fixations",),
    "off-centre": ("stimuli", "mattes", "saliency", "fixations"),
}


class _LeftOutError(SimonError):
    """A cell, or a whole exhibit, that the paper does without. The message says why."""


class Paper:
    """The tables and figures of the report. A lab's has its own, and the paper's only if `is_whole`."""

    def __init__(self, plan: Plan, is_whole: bool = True) -> None:
        self.plan, self.is_whole = plan, is_whole
        self.experiments = read_experiments(plan.settings.experiments)
        self._exhibits: dict[str, Exhibit] = {}
        names = [
            "paper",
            *self.experiments,
            *plan.params.methods,
            *BACKBONES,
            *get_args(EncoderName),
        ]
        self._unwanted = {name.strip().casefold() for name in plan.settings.leave_out}
        known = {name.casefold() for name in names} | {
            name for name in self._unwanted if {"/", ":"} & set(name)
        }
        if unknown := sorted(self._unwanted - known):
            raise SimonError(
                f"params.yaml: leave_out: there is no {unknown[0]!r}. {suggestion(unknown[0], names)}"
            )

    @cached_property
    def report(self) -> Report:
        exhibits, left_out = [], {}
        for name in filter(self._is_in_the_report, self.experiments):
            try:
                self._require_wanted(name)
                if name != _VERDICTS:
                    self._require_wanted("paper")
                exhibits.append(self._plan_exhibit(name))
            except _LeftOutError as reason:
                left_out[name] = str(reason)
        return Report(
            exhibits=exhibits,
            is_benchmark=self.plan.dataset.is_benchmark,
            left_out=left_out,
            simulated=self._simulated,
        )

    @property
    def exhibits(self) -> list[Exhibit]:
        return self.report.exhibits

    def exhibit(self, name: str) -> Exhibit:
        """One that is asked for by name, even if the paper leaves it out."""
        if name not in self.experiments:
            raise SimonError(f"There is no table or figure {name!r}. {suggestion(name, self.experiments)}")
        try:
            return self._plan_exhibit(name)
        except _LeftOutError as reason:
            raise SimonError(f"{name} cannot be built: {reason}.") from None

    @cached_property
    def _simulated(self) -> bool:
        return self.plan.stimuli.simulated

    def _is_in_the_report(self, name: str) -> bool:
        if name == _VERDICTS:
            return not self.plan.dataset.is_benchmark
        return self.is_whole or name in self.plan.settings.experiments

    def _require_wanted(self, *names: str) -> None:
        if unwanted := [name for name in names if name.casefold() in self._unwanted]:
            raise _LeftOutError(f"{unwanted[0]} is in leave_out")

    def _plan_exhibit(self, name: str) -> Exhibit:
        if name in self._exhibits:
            return self._exhibits[name]
        experiment, own = self.experiments[name], self.plan.settings
        if experiment.grid.get("method") == ["all"]:
            experiment = experiment.model_copy(
                update={"grid": experiment.grid | {"method": self._fair_methods()}}
            )
        seeds = experiment.seeds or own.seeds
        seeds = list(range(own.seed, own.seed + seeds)) if isinstance(seeds, int) else seeds
        try:
            planned, left_out = self._cells(experiment, seeds) if experiment.has_runs else ([], [])
        except SimonError as error:
            raise type(error)(error if isinstance(error, _LeftOutError) else f"{name}: {error}") from None
        simon = self.plan.variant("simon", experiment.settings or None)
        stages = _IMAGE_STAGES.get(experiment.show, ("stimuli",) if experiment.shows_photographs else ())
        images: dict[str, Artifact] = {stage: getattr(simon, stage) for stage in stages}
        if experiment.show == "offsets":  # by the fixations that the gain is of
            studied = next(runs for cell, runs in planned if not matches(cell.labels, experiment.against))
            images = {"fixations": next(iter(of_stage("fixations", studied)), simon.fixations)}
        if experiment.shows_photographs and not self._has_photographs:
            raise _LeftOutError("it shows the photographs, which are not here")
        settings = {
            "views": simon.views.settings,
            "threshold": simon.settings.fixations.threshold,
            "models": f"{simon.settings.matte.model} mattes and {simon.settings.saliency.model} saliency",
        }
        self._exhibits[name] = Exhibit(
            name=name,
            experiment=experiment,
            cells=[cell for cell, _ in planned],
            seeds=seeds,
            left_out=left_out,
            is_benchmark=self.plan.dataset.is_benchmark,
            simulated=self._simulated,
            images={stage: artifact.path for stage, artifact in images.items()},
            image_settings=settings if experiment.show in _IMAGE_STAGES else {},
            needs=[*(run for _, runs in planned for run in runs), *images.values()],
        )
        return self._exhibits[name]

    @cached_property
    def _has_photographs(self) -> bool:
        """A clone of a study with its own photographs can draw everything else."""
        plan = self.plan
        with suppress(SimonError):
            for source in () if plan.stimuli.is_finished(plan.root) else plan.stimuli.sources.values():
                plan.dataset.needs_download(source)
            return True
        return False

    def _cells(
        self, experiment: Experiment, seeds: list[int]
    ) -> tuple[list[tuple[Cell, list[Artifact]]], list[str]]:
        planned, reasons = [], dict[str, None]()
        for point in experiment.points():
            try:
                planned.append(self._cell(experiment, point, seeds))
            except _LeftOutError as reason:
                reasons[str(reason)] = None
        baselines = sum(matches(cell.labels, experiment.against) for cell, _ in planned)
        if experiment.compares_two or experiment.show == "gains":
            is_whole = 0 < baselines < len(planned) and (len(planned) == 2 or not experiment.compares_two)
            if not is_whole and not reasons:
                raise SimonError(f"`show: {experiment.show}` needs the cell of `against`, and one other.")
            planned = planned if is_whole else []
        if not planned:
            raise _LeftOutError(join_names(reasons) or "its grid is empty")
        return planned, list(reasons)

    def _cell(
        self, experiment: Experiment, point: dict[str, Any], seeds: list[int]
    ) -> tuple[Cell, list[Artifact]]:
        protocol, method = point["protocol"], str(point.get("method", "simon"))
        varied = {axis: value for axis, value in point.items() if axis not in ("protocol", "method")}
        on_axes = overrides_of(varied)
        overrides = stack(experiment.settings, on_axes) or None
        self._require_wanted(method)
        if experiment.show == "verdicts" and method != "simon":
            self._require_wanted("paper")  # which asks for no runs but those of params.yaml itself
        try:
            plan = self.plan.variant(method, overrides)
            leaves = plan.runs.leaves(protocol)
            windows = [leaf.settings.window(protocol) for leaf in leaves]
            for leaf in leaves:
                leaf.settings.check_closed_form(protocol)
        except SimonError as error:
            self.plan.params.published(method, overrides)  # a mistake in the grid itself is an error
            raise _LeftOutError(f"{method} does not fit the settings ({str(error).rstrip('.')})") from None
        for leaf in leaves:
            self._require_wanted(
                leaf.method or "", leaf.settings.embedding.backbone, leaf.settings.training(protocol).encoder
            )
            if experiment.show == "leaderboard" and (advantage := _unfairness(leaf.settings, protocol)):
                raise _LeftOutError(f"some {protocol}-subject runs {advantage}")
        unforced = (
            plan.params.settings(method, overrides, forced=False) if plan.settings.force else plan.settings
        )
        labels = {axis: label(point[axis]) for axis in point}
        for axis in varied:
            # A cell that held another value than its heading would be a wrong result.
            if (used := _value(plan.settings, protocol, axis)) != _value(unforced, protocol, axis):
                raise _LeftOutError(f"force sets {axis} to {label(used)}")
            labels[axis] = label(used)
        if protocol == "inter" and plan.inter_obstacle:
            raise _LeftOutError(plan.inter_obstacle)
        if experiment.show == "real-use" and plan.folds:
            raise _LeftOutError("it needs a test split that the saved model was not trained on")
        for window in windows:
            if obstacle := plan.dataset.window_obstacle(window):
                raise _LeftOutError(obstacle)
        if plan.subjects != self.plan.subjects or plan.dataset is not self.plan.dataset:
            raise _LeftOutError(f"{method} has other subjects or data")
        runs = {
            subject: [plan.run(protocol, subject, plan.seed_for(seed, self.plan)) for seed in seeds]
            for subject in plan.subjects
        }
        departures = plan.departures(protocol, on_axes)
        cell = Cell(
            labels=labels,
            runs={subject: [run.path for run in own] for subject, own in runs.items()},
            departures=[
                f"{name} = {label(values['used'])}"
                for name, values in departures.items()
                if not name.endswith("seed")
            ],
        )
        needs = [run for own in runs.values() for run in own]
        if experiment.show == "real-use":
            if not all(run.settings["keeps_weights"] for run in needs):
                raise SimonError(
                    "`show: real-use` needs the weights, which only a method's own results keep."
                )
            trials = {subject: plan.epochs(subject, protocol, average=False) for subject in runs}
            cell.trials = {subject: artifact.path for subject, artifact in trials.items()}
            needs += [*trials.values(), *of_stage("embeddings", needs)]
        if experiment.show == "leaderboard":
            cell.trainings, cell.embeddings = (
                [part.path for part in of_stage(s, needs)] for s in ("runs", "embeddings")
            )
        return cell, needs

    def _fair_methods(self) -> list[str]:
        params = self.plan.params
        return [
            name
            for name in params.methods
            if not any(_unfairness(params.published(name), p) for p in PROTOCOLS)
        ]


def _unfairness(settings: Settings, protocol: Protocol) -> str:
    if settings.training(protocol).shuffle_labels:
        return "shuffle their labels"
    if protocol == "inter" and settings.inter.selection == "released":
        return "stop on the test images"
    return "are calibrated on the new subject" * (protocol == "inter" and settings.calibration.share > 0)


def _value(settings: Settings, protocol: Protocol, axis: str) -> Any:
    return reduce(getattr, place_of(axis, protocol), settings)
