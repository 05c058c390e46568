"""The schema of experiments.yaml, where a table or a figure is a short grid of settings."""

from itertools import product
from math import prod
from typing import Any, Literal, Self

from pydantic import model_validator

from simon.config.params import built_in, merge, validate
from simon.config.settings import PROTOCOLS, STUDY_KEYS, Grid, Seeds, axes
from simon.core.errors import SimonError, suggestion
from simon.core.schema import Section, spelled

_MOST_CELLS = 10_000
_TABLES = ("table", "thresholds", "leaderboard", "verdicts")
_SHOWING_TWO_RUNS = ("offsets", "disagreements")
Show = Literal[
    "table", "bars", "lines", "heatmap", "gains", "offsets", "disagreements", "successes", "failures",
    "off-centre", "thresholds", "real-use", "leaderboard", "verdicts",
]  # fmt: skip


def label(value: Any) -> str:
    """A setting's value as a row or column is headed by it."""
    if isinstance(value, list):
        return (", " if all(isinstance(item, str) for item in value) else " to ").join(map(label, value))
    return f"{value:g}" if isinstance(value, float) else str(value)


def matches(labels: dict[str, str], wanted: dict[str, Any]) -> bool:
    return all(labels[axis].casefold() == label(value).casefold() for axis, value in wanted.items())


class Experiment(Section):
    title: str = ""
    note: str = ""
    show: Show = "table"
    like: str | None = None
    grid: Grid = {}
    without: list[dict[str, Any]] = []
    settings: dict[str, Any] = {}
    across: list[str] = []
    against: dict[str, Any] = {}
    by_subject: bool = False
    seeds: Seeds | None = None
    quoted: list[str] = []
    published: list[str] = []

    @property
    def has_runs(self) -> bool:
        return self.show not in ("off-centre", "thresholds")

    @property
    def shows_photographs(self) -> bool:
        return self.show in ("off-centre", "disagreements", "successes", "failures")

    @property
    def compares_two(self) -> bool:
        return self.show in _SHOWING_TWO_RUNS

    @property
    def axes(self) -> dict[str, list[Any]]:
        protocols = [spelled(name, PROTOCOLS) for name in self.grid.get("protocol", PROTOCOLS)]
        return {"protocol": protocols} | self.grid | {"protocol": protocols}

    def points(self) -> list[dict[str, Any]]:
        """Each cell's value on each axis."""
        every = (dict(zip(self.axes, values, strict=True)) for values in product(*self.axes.values()))
        return [
            point
            for point in every
            if not any(matches({axis: label(v) for axis, v in point.items()}, gap) for gap in self.without)
        ]

    @model_validator(mode="after")
    def _axes_exist(self) -> Self:
        known = ["protocol", "method", *axes()]
        for axis in self.grid:
            if axis not in known:
                raise ValueError(f"a grid cannot vary {axis!r}. {suggestion(axis, known)}")
        for axis in (*self.across, *self.against, *(name for gap in self.without for name in gap)):
            if axis not in self.axes:
                raise ValueError(f"{axis!r} is not in the grid. {suggestion(axis, self.axes)}")
        if misplaced := (STUDY_KEYS | {"dataset"}).intersection(self.settings):
            raise ValueError(f"its settings cannot include {min(misplaced)}.")
        if (size := prod(map(len, self.axes.values()))) > _MOST_CELLS:
            raise ValueError(f"the grid has {size:,} cells, and the limit is {_MOST_CELLS:,}.")
        if self.show == "leaderboard" and self.axes.keys() != {"protocol", "method"}:
            raise ValueError("a leaderboard's grid varies the method, and nothing else.")
        if (self.compares_two or self.show == "gains") and not self.against:
            raise ValueError(f"`show: {self.show}` needs a baseline, as `against`.")
        varied = [axis for axis, values in self.axes.items() if len(values) > 1 and axis != "protocol"]
        if self.show not in _TABLES and len(varied) > (most := 2 + (self.show == "gains")):
            raise ValueError(f"`show: {self.show}` can vary {most} settings, not {len(varied)}.")
        return self


def read_experiments(own: dict[str, Any]) -> dict[str, Experiment]:
    """The paper's, merged with those of params.yaml. One that is `like` another follows changes to it."""
    given = merge(built_in("experiments"), own)
    given |= {
        name: given[name] | {"against": part["against"]} for name, part in own.items() if "against" in part
    }

    def content(name: str, visited: tuple[str, ...] = ()) -> Any:
        if (like := given[name].get("like")) is None:
            return given[name]
        if not isinstance(like, str) or like not in given or like in visited:
            raise SimonError(f"params.yaml: the experiment {name} cannot be like {like!r}.")
        inherited = content(like, (*visited, name))
        return inherited | given[name] | {"grid": merge(inherited.get("grid", {}), given[name].get("grid"))}

    experiments = {}
    for name in given:
        experiments[name] = found = validate(Experiment, f"params.yaml: the experiment {name}", content(name))
        if name.startswith("figure-") == (found.show in _TABLES):
            raise SimonError(
                f"params.yaml: the experiment {name} has `show: {found.show}`, but the names that start "
                "with figure- are those of figures, and no others."
            )
    return experiments
