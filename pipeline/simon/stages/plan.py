"""The graph of artifacts that some settings stand for. Nothing here computes, or imports torch."""

from functools import cached_property
from pathlib import Path
from typing import Any

from simon.artifacts.artifact import Artifact
from simon.config.settings import PROTOCOLS, Protocol
from simon.core.errors import SimonError, join_names
from simon.core.files import digest
from simon.stages import (
    STAGES,
    captions,
    embeddings,
    epochs,
    fixations,
    mattes,
    saliency,
    stimuli,
    trials,
    views,
)
from simon.stages.common.inputs import Inputs
from simon.stages.common.stage import ImageStage
from simon.stages.runs.planning import RunPlan


class Plan:
    """A workspace's params.yaml, under a method and under the overrides of a table's cell.

    Each artifact is planned when it is first asked for, so only the inputs that a target needs are hashed.
    """

    def __init__(
        self, root: Path, method: str | None = None, cell: Any = None, sibling: "Plan | None" = None
    ) -> None:
        self.root, self.method, self.cell = root, method, cell
        self.inputs: Inputs = sibling.inputs if sibling else Inputs(root)
        self._variants: dict[str, Plan] = sibling._variants if sibling else {}
        self._epochs: dict[str, Artifact] = sibling._epochs if sibling else {}
        self._image_artifacts: dict[str, Artifact] = {}
        self.params, self.receipts = self.inputs.params, self.inputs.receipts
        self.settings = self.params.settings(method, cell)
        self.dataset = self.inputs.dataset(self.settings.dataset)
        self.runs = RunPlan(self)

    def variant(self, method: str | None = None, cell: Any = None) -> "Plan":
        """Return the plan of the same params.yaml under another method and cell."""
        name = digest(method, cell)
        if name not in self._variants:
            self._variants[name] = Plan(self.root, method, cell, sibling=self)
        return self._variants[name]

    @property
    def subjects(self) -> list[str]:
        return self.settings.subjects or list(self.inputs.subjects(self.dataset))

    def subject(self, typed: str) -> str:
        """Return a subject's name as the data set spells it."""
        if typed in self.subjects:
            return typed
        matches = [name for name in self.subjects if name.casefold() == typed.casefold()]
        if not matches:
            raise SimonError(
                f"{typed} is not among the subjects, which are {join_names(self.subjects, most=10)}. "
                "To add it, list them all under `subjects` in params.yaml."
            )
        return matches[0]

    @property
    def folds(self) -> list[int]:
        """The numbers of the folds. A study with a split of its own has none."""
        return list(range(1, (self.dataset.folds or 0) + 1))

    @cached_property
    def inter_obstacle(self) -> str | None:
        """Why the study cannot be run across subjects, or None if it can."""
        if len(self.subjects) < 2:
            return "the inter-subject protocol needs two subjects"
        for subject in self.subjects:
            if obstacle := self.dataset.inter_obstacle(subject, self.subjects):
                return obstacle
        return None

    def results(self) -> list[tuple[Protocol, str]]:
        """Return the protocol and the subject of each result that the study can have."""
        protocols: tuple[Protocol, ...] = ("intra",) if self.inter_obstacle else PROTOCOLS
        return [(protocol, subject) for protocol in protocols for subject in self.subjects]

    def stage(self, name: str) -> list[Artifact]:
        """Return the artifacts that `snakemake <name>` builds."""
        return STAGES[name].wanted(self)

    def artifact(self, stage: ImageStage) -> Artifact:
        """Return the one artifact that a stage of the image side has under these settings."""
        if stage.name not in self._image_artifacts:
            self._image_artifacts[stage.name] = stage.plan(self)
        return self._image_artifacts[stage.name]

    def epochs(
        self,
        subject: str,
        protocol: Protocol = "intra",
        average: bool = True,
        fold: int | None = None,
        calibration: dict[str, Any] | None = None,
    ) -> Artifact:
        """Return a subject's epochs or, without `average`, their single trials.

        Under cross-validation, `fold` is the one that is tested, and with None no trial is. `calibration`
        has the share of the training images that may be used at all, and its seed.
        """
        stage = epochs.STAGE if average else trials.STAGE
        subject = self.subject(subject)
        settings = stage.settings(self, protocol, fold, calibration)
        name = str((self.dataset, subject, stage.name, settings))
        if name not in self._epochs:
            sources = self.inputs.eeg_sources(self.dataset, subject)
            self._epochs[name] = stage.artifact(settings=settings, sources=sources)
        return self._epochs[name]

    @property
    def stimuli(self) -> Artifact:
        return self.artifact(stimuli.STAGE)

    @property
    def mattes(self) -> Artifact:
        return self.artifact(mattes.STAGE)

    @property
    def saliency(self) -> Artifact:
        return self.artifact(saliency.STAGE)

    @property
    def fixations(self) -> Artifact:
        return self.artifact(fixations.STAGE)

    @property
    def views(self) -> Artifact:
        return self.artifact(views.STAGE)

    @cached_property
    def embeddings(self) -> list[Artifact]:
        """An artifact for each view, so that methods share those that they have in common."""
        return [embeddings.STAGE.plan(self, view) for view in self.settings.embedding.views]

    @property
    def captions(self) -> Artifact:
        return self.artifact(captions.STAGE)

    @property
    def is_foveated(self) -> bool:
        return embeddings.FOVEATED in self.settings.embedding.views

    def run(self, protocol: Protocol, subject: str, seed: int | None = None) -> Artifact:
        return self.runs.run(protocol, self.subject(subject), seed)
