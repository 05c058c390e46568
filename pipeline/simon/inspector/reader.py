"""What one request reads. Whatever is missing is noted for the page to list, and is no error."""

import shlex
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any, NoReturn

import numpy as np
import xarray as xr
from flask import abort, g, request

from simon.artifacts.artifact import Artifact, with_ancestors
from simon.artifacts.records import read_record
from simon.core.errors import SimonError, join_names, suggestion
from simon.inspector.study import Runs, Study
from simon.results.result_files import plan_result
from simon.stages.runs.scores import read_scores

_MOST_LISTED = 3


class Reader:
    def __init__(self, study: Study, method: str | None) -> None:
        self.study, self.root, self.plan = study, study.root, study.plan.variant(method)
        # What is not built, with the Snakemake targets that build it.
        self.missing: dict[str, list[str]] = {}
        self.problems: set[str] = set()

    @property
    def command(self) -> str:
        """The one that builds all that is missing."""
        targets = dict.fromkeys(target for each in self.missing.values() for target in each)
        return shlex.join(["snakemake", "--cores", "8", *targets]) if targets else ""

    @property
    def simulated(self) -> bool:
        """What `attrs["simulated"]` says of the arrays, known before they are built."""
        runs = self.runs(self.plan.subjects[:1], note=False).values()
        return any(artifact.simulated for artifact in (self.plan.stimuli, *runs))

    def array(
        self, artifact: Artifact, name: str | None = None, title: str | None = None
    ) -> xr.DataArray | None:
        try:
            if artifact.is_finished(self.root):
                return self.study.array(artifact, name)
            self.missing[title or artifact.stage] = self._targets(artifact)
        except SimonError as damage:
            self.problems.add(str(damage))
        return None

    def require(self, artifact: Artifact, name: str | None = None) -> xr.DataArray:
        """For a picture, which cannot do without it."""
        return array if (array := self.array(artifact, name)) is not None else self.give_up()

    def give_up(self) -> NoReturn:
        advice = f" Run `{self.command}`." if self.command else ""
        abort(404, " ".join(self.problems) or f"Not built: {', '.join(self.missing)}.{advice}")

    def epochs(self, subject: str, split: str) -> xr.DataArray | None:
        """A study that is cross-validated has all its trials in the training split."""
        if split == "test" and self.plan.folds:
            return None
        return self.array(self.plan.epochs(subject), split, f"epochs of {subject}")

    def images(self) -> xr.DataArray | None:
        """Every image's id and labels. A clone has no stimuli, but has what was made of them."""
        plan = self.plan
        self.array(plan.stimuli)  # notes it, if it is missing
        for artifact in (plan.stimuli, plan.fixations, plan.mattes, plan.saliency):
            if artifact.is_finished(self.root) and (array := self.array(artifact)) is not None:
                return array["image"]
        return None

    def runs(self, subjects: Collection[str] | None = None, note: bool = True) -> Runs:
        """Those that are built and whole."""
        found, missing = {}, {}
        for protocol, subject in self.plan.results():
            if subjects is None or subject in subjects:
                try:
                    run, result = self.plan.run(protocol, subject), f"{protocol}/{subject}"
                    if run.is_finished(self.root):
                        read_record(self.root / run.path)
                        found[result] = run
                    elif note:
                        missing[result] = plan_result(self.plan, protocol, subject).path
                except SimonError as error:
                    self.problems |= {str(error)} if note else set()
        if missing:
            is_study = subjects is None and self.plan.method is None and len(missing) > _MOST_LISTED
            title = f"the run{'s' * (len(missing) > 1)} {join_names(missing, _MOST_LISTED)}"
            self.missing[title] = ["all"] if is_study else list(missing.values())
        return found

    def scores(self, run: Artifact) -> dict[str, Any]:
        return read_scores(self.root / run.path)

    def gallery_size(self, run: Artifact, image: str) -> int:
        """Return how many images this one was ranked among."""
        return int(self.study.array(run, "distances").sel(image=image).count())

    def top_five(self, run: Artifact, image: str) -> list[dict[str, Any]]:
        row = self.study.array(run, "distances").sel(image=image).load()
        row = row.dropna("candidate")  # those of other folds
        candidates = row.candidate.values
        nearest = np.lexsort((candidates == image, row.values))[:5]  # a tie counts against the model
        return [{"id": str(candidates[n]), "distance": float(row.values[n])} for n in nearest]

    def _targets(self, artifact: Artifact) -> list[str]:
        """A stage's name builds only what params.yaml's own settings need."""
        with suppress(SimonError):
            if artifact.key in [own.key for own in self.study.plan.stage(artifact.stage)]:
                return [artifact.stage]
            for result in self.plan.results():
                if artifact.key in with_ancestors([self.plan.run(*result)]):
                    return [plan_result(self.plan, *result).path]
        return []


def reader() -> Reader:
    """The current request's."""
    current: Reader = g.reader
    return current


def chosen(name: str, choices: Iterable[str], default: str | None = None) -> str:
    """A query value that must be one of the choices. Without a default, the first will do."""
    choices = list(choices)
    given = request.args.get(name, default if default is not None else next(iter(choices), ""))
    if given not in choices:
        abort(404, f"There is no {name} {given!r}. {suggestion(given, choices) if choices else ''}")
    return given


def chosen_image(array: xr.DataArray) -> str:
    """The query's image, which the array must have."""
    if (image := request.args.get("image")) is None:
        abort(400, "Name an image by its id, as `?image=`.")
    if image not in array.indexes["image"]:
        abort(404, f"There is no image {image!r}.")
    return image


def label_of(images: xr.DataArray, name: str) -> Any:
    """A label of one image or of many, blank where a data set has none."""
    return (images[name].values if name in images.coords else np.full(images.shape, "")).tolist()
