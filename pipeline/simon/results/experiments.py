"""The schema of experiments.yaml, where a table or a figure is a short grid of settings."""

from itertools import product
from math import prod
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from simon.config.layers import merge
from simon.config.params import built_in, validate
from simon.config.settings import PROTOCOLS, STUDY_KEYS, Grid, Seeds, axes
from simon.core.errors import SimonError, suggestion
from simon.core.schema import Section, spelled
from simon.results.kind import Kind
from simon.results.kinds import find_kind, kind_names

_MOST_CELLS = 10_000
# Only experiments.yaml sets these keys, and `like` does not pass them on.
_RESERVED_KEYS = {"folder", "lab_only"}


def label(value: Any) -> str:
    """Return a setting's value as the heading of a row or a column."""
    if isinstance(value, dict):
        pairs = [f"{key} {label(value[key])}" for key in sorted(value, key=str)]
        return ", ".join(pairs) or "none"
    if isinstance(value, list):
        is_list_of_names = all(isinstance(item, str) for item in value)
        separator = ", " if is_list_of_names else " to "
        return separator.join(label(item) for item in value)
    if isinstance(value, float):
        return f"{value:g}"
    return str(value)


def matches(labels: dict[str, str], wanted: dict[str, Any]) -> bool:
    """Return whether the cell with these labels has the wanted value on each of some axes."""
    return all(labels[axis].casefold() == label(value).casefold() for axis, value in wanted.items())


class Experiment(Section):
    """One entry of experiments.yaml. docs/paper.md explains the keys."""

    title: str = ""
    note: str = ""
    show: Annotated[str, BeforeValidator(lambda typed: spelled(typed, kind_names()))] = "table"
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
    folder: str = "results/paper"
    lab_only: bool = False  # It is in the report of a lab's own recordings, and is no part of the paper.

    @property
    def kind(self) -> Kind:
        return find_kind(self.show)

    @property
    def axes(self) -> dict[str, list[Any]]:
        """The values on each axis of the grid. The protocol is always an axis, and the first."""
        protocols = [spelled(name, PROTOCOLS) for name in self.grid.get("protocol", PROTOCOLS)]
        others = {axis: values for axis, values in self.grid.items() if axis != "protocol"}
        return {"protocol": protocols, **others}

    def file(self, name: str, suffix: str) -> str:
        return f"{self.folder}/{name}.{suffix}"

    def files(self, name: str) -> list[str]:
        """Return the files that it is written to under this name, with the CSV file first."""
        return [self.file(name, suffix) for suffix in self.kind.suffixes]

    def points(self) -> list[dict[str, Any]]:
        """Return each cell's value on each axis, less the cells that `without` skips."""
        grid = self.axes
        points = []
        for values in product(*grid.values()):
            point = dict(zip(grid, values, strict=True))
            labels = {axis: label(value) for axis, value in point.items()}
            if not any(matches(labels, skipped) for skipped in self.without):
                points.append(point)
        return points

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._check_axes()
        misplaced = (STUDY_KEYS | {"dataset"}).intersection(self.settings)
        if misplaced:
            raise ValueError(f"its settings cannot include {min(misplaced)}.")
        size = prod(len(values) for values in self.axes.values())
        if size > _MOST_CELLS:
            raise ValueError(f"the grid has {size:,} cells, and the limit is {_MOST_CELLS:,}.")
        self.kind.check_experiment(self)
        varied = [axis for axis, values in self.grid.items() if len(values) > 1 and axis != "protocol"]
        most = self.kind.most_varied_settings
        if most is not None and len(varied) > most:
            raise ValueError(f"`show: {self.show}` can vary {most} settings, not {len(varied)}.")
        return self

    def _check_axes(self) -> None:
        known = ["protocol", "method", *axes()]
        for axis in self.grid:
            if axis not in known:
                raise ValueError(f"a grid cannot vary {axis!r}. {suggestion(axis, known)}")
        for named_axes in (self.across, self.against, *self.without):
            for axis in named_axes:
                if axis not in self.axes:
                    raise ValueError(f"{axis!r} is not in the grid. {suggestion(axis, self.axes)}")


def read_experiments(users_entries: dict[str, Any]) -> dict[str, Experiment]:
    """Return the experiments of the paper, merged with the entries under `experiments` in params.yaml."""
    entries = merge(built_in("experiments"), users_entries)
    for name, entry in users_entries.items():
        reserved = _RESERVED_KEYS.intersection(entry)
        if reserved:
            raise SimonError(f"params.yaml: the experiment {name} cannot set {min(reserved)}.")
        # A baseline is one cell, so it replaces the paper's and does not merge with it.
        if "against" in entry:
            entries[name] = entries[name] | {"against": entry["against"]}

    experiments = {}
    for name in entries:
        where = f"params.yaml: the experiment {name}"
        experiment = validate(Experiment, where, _with_inherited_keys(entries, name))
        # Snakemake's rules tell a figure's files from a table's by the name alone.
        if name.startswith("figure-") != experiment.kind.is_figure:
            raise SimonError(
                f"{where} has `show: {experiment.show}`, but the names that start "
                "with figure- are those of figures, and no others."
            )
        experiments[name] = experiment
    return experiments


def _with_inherited_keys(entries: dict[str, Any], name: str, heirs: tuple[str, ...] = ()) -> dict[str, Any]:
    """Return an entry, with the keys that it lacks taken from the one that it is `like`."""
    entry: dict[str, Any] = entries[name]
    like = entry.get("like")
    if like is None:
        return entry
    if not isinstance(like, str) or like not in entries or like in heirs:
        raise SimonError(f"params.yaml: the experiment {name} cannot be like {like!r}.")
    parent = _with_inherited_keys(entries, like, (*heirs, name))
    inherited = {key: value for key, value in parent.items() if key not in _RESERVED_KEYS}
    return inherited | entry | {"grid": merge(parent.get("grid", {}), entry.get("grid"))}
