"""Reads the artifacts that one request needs. Whatever is missing is noted for the page to list."""

import shlex
from collections.abc import Collection
from contextlib import suppress
from typing import Any, NoReturn

import numpy as np
import xarray as xr
from flask import abort, g

from simon.artifacts.artifact import Artifact, with_ancestors
from simon.artifacts.records import read_record
from simon.core.errors import SimonError, join_names
from simon.inspector.planned import PlannedWorkspace, Runs
from simon.results.result_files import plan_result
from simon.stages.runs.scores import read_scores

_MOST_LISTED = 3


class PageData:
    """The artifacts of one method, with notes of those that were asked for and could not be read."""

    def __init__(self, workspace: PlannedWorkspace, method: str | None) -> None:
        self.workspace = workspace
        self.root = workspace.root
        self.plan = workspace.plan.variant(method)
        # The title of each thing that is not built leads to the Snakemake targets that build it.
        self.missing: dict[str, list[str]] = {}
        self.problems: set[str] = set()

    @property
    def build_command(self) -> str:
        """The command that builds all that is missing, or an empty text if there is none."""
        targets = [target for targets in self.missing.values() for target in targets]
        if not targets:
            return ""
        return shlex.join(["snakemake", "--cores", "8", *dict.fromkeys(targets)])

    @property
    def simulated(self) -> bool:
        """Whether the images or the first subject's runs are simulated."""
        runs = self.runs(self.plan.subjects[:1], take_notes=False).values()
        return any(artifact.simulated for artifact in (self.plan.stimuli, *runs))

    def array(
        self, artifact: Artifact, name: str | None = None, title: str | None = None
    ) -> xr.DataArray | None:
        """Return an artifact's array, or note that it is damaged or, under `title`, that it is missing."""
        try:
            if artifact.is_finished(self.root):
                return self.workspace.array(artifact, name)
            self.missing[title or artifact.stage] = self._targets(artifact)
        except SimonError as damage:
            self.problems.add(str(damage))
        return None

    def require(self, artifact: Artifact, name: str | None = None) -> xr.DataArray:
        """Return an array that the request cannot do without, or else end the request."""
        array = self.array(artifact, name)
        if array is None:
            self.give_up()
        return array

    def give_up(self) -> NoReturn:
        """End the request with a 404 that says what is damaged or missing."""
        if self.problems:
            abort(404, " ".join(self.problems))
        advice = f" Run `{self.build_command}`." if self.build_command else ""
        abort(404, f"Not built: {', '.join(self.missing)}.{advice}")

    def epochs(self, subject: str, split: str) -> xr.DataArray | None:
        """Return (image, channel, time). Under cross-validation, all trials are in the training split."""
        if split == "test" and self.plan.folds:
            return None
        return self.array(self.plan.epochs(subject), split, title=f"epochs of {subject}")

    def images(self) -> xr.DataArray | None:
        """Return every image's id, with its labels."""
        stimuli = self.array(self.plan.stimuli)
        if stimuli is not None:
            return stimuli["image"]
        # A clone has no stimuli, but it has what was made of them.
        for artifact in (self.plan.fixations, self.plan.mattes, self.plan.saliency):
            if artifact.is_finished(self.root):
                array = self.array(artifact)
                if array is not None:
                    return array["image"]
        return None

    def runs(self, subjects: Collection[str] | None = None, take_notes: bool = True) -> Runs:
        """Return the runs that are built and undamaged, of these subjects or else of all."""
        built = {}
        missing_paths = {}
        for protocol, subject in self.plan.results():
            if subjects is not None and subject not in subjects:
                continue
            result = f"{protocol}/{subject}"
            try:
                run = self.plan.run(protocol, subject)
                if run.is_finished(self.root):
                    read_record(self.root / run.path)  # This raises if the run is damaged.
                    built[result] = run
                elif take_notes:
                    missing_paths[result] = plan_result(self.plan, protocol, subject).path
            except SimonError as error:
                if take_notes:
                    self.problems.add(str(error))
        if missing_paths:
            self._note_missing_runs(missing_paths, of_all_subjects=subjects is None)
        return built

    def scores(self, run: Artifact) -> dict[str, Any]:
        return read_scores(self.root / run.path)

    def gallery_size(self, run: Artifact, image: str) -> int:
        """Return how many images this one was ranked among."""
        return int(self.workspace.array(run, "distances").sel(image=image).count())

    def top_five(self, run: Artifact, image: str) -> list[dict[str, Any]]:
        """Return the id and distance of the five candidates that are nearest to this image's response."""
        distances = self.workspace.array(run, "distances").sel(image=image).load()
        distances = distances.dropna("candidate")  # The candidates of other folds are NaN.
        candidates = distances.candidate.values
        # A tie counts against the model, so the right image comes last among those at its distance.
        order = np.lexsort((candidates == image, distances.values))
        return [
            {"id": str(candidates[column]), "distance": float(distances.values[column])}
            for column in order[:5]
        ]

    def _note_missing_runs(self, paths: dict[str, str], of_all_subjects: bool) -> None:
        """Note the runs that are not built. `paths` has the path of each one's result, by its name."""
        noun = "run" if len(paths) == 1 else "runs"
        title = f"the {noun} {join_names(paths, _MOST_LISTED)}"
        if of_all_subjects and self.plan.method is None and len(paths) > _MOST_LISTED:
            self.missing[title] = ["all"]
        else:
            self.missing[title] = list(paths.values())

    def _targets(self, artifact: Artifact) -> list[str]:
        """Return a Snakemake target that builds the artifact, if there is one.

        A stage's name builds only what params.yaml's own settings need. A method's artifact needs a result.
        """
        with suppress(SimonError):
            built_by_name = self.workspace.plan.stage(artifact.stage)
            if any(other.key == artifact.key for other in built_by_name):
                return [artifact.stage]
            for protocol, subject in self.plan.results():
                if artifact.key in with_ancestors([self.plan.run(protocol, subject)]):
                    return [plan_result(self.plan, protocol, subject).path]
        return []


def page_data() -> PageData:
    """Return the current request's data."""
    data: PageData = g.data
    return data


def image_labels(images: xr.DataArray, name: str) -> Any:
    """Return a label, such as the concept, of one image or of many. It is blank if the data set has none."""
    if name in images.coords:
        return images[name].values.tolist()
    return np.full(images.shape, "").tolist()
