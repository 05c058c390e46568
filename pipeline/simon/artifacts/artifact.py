"""An artifact is data/<stage>/<key>/, and its key says what it is."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from simon.artifacts.records import DONE
from simon.artifacts.sources import Source, Weights
from simon.core.files import digest

# Raise a stage's revision whenever its output changes, or users will go on reading the old output.
REVISIONS = {
    "epochs": 2,
    "trials": 2,
    "stimuli": 1,
    "patches": 1,
    "mattes": 1,
    "saliency": 1,
    "fixations": 1,
    "views": 1,
    "embeddings": 1,
    "captions": 1,
    "runs": 1,
}


class Artifact(BaseModel, frozen=True):
    """The recipe: a stage, the settings that it reads, and what it is made from."""

    stage: str
    settings: dict[str, Any] = {}
    inputs: dict[str, "Artifact"] = {}
    sources: dict[str, Source] = {}
    weights: Weights | None = None
    stored: bool = True  # if not, its readers compute it as they go, under the same key

    @cached_property
    def recipe(self) -> dict[str, Any]:
        made_from: dict[str, Artifact | Source | Weights] = {**self.inputs, **self.sources}
        if self.weights:
            made_from["weights"] = self.weights
        return {
            "stage": self.stage,
            "revision": REVISIONS[self.stage],
            "settings": self.settings,
            "inputs": {name: part.key for name, part in made_from.items()},
        }

    @cached_property
    def key(self) -> str:
        return digest(self.recipe)

    @property
    def path(self) -> str:
        return f"data/{self.stage}/{self.key}"

    @property
    def done(self) -> str:
        return f"{self.path}/{DONE}"

    @property
    def simulated(self) -> bool:
        return any(source.simulated for part in self.lineage() for source in part.sources.values())

    @property
    def data_sources(self) -> list[Source]:
        """Those of the data set. A run's source is its encoder's code."""
        return [] if self.inputs else list(self.sources.values())

    def lineage(self) -> Iterable["Artifact"]:
        """Everything that it is made from, and then itself."""
        return with_ancestors([self]).values()

    def prerequisites(self) -> Iterator["Artifact"]:
        """The stored artifacts that its job reads."""
        for part in self.inputs.values():
            yield from [part] if part.stored else part.prerequisites()

    def is_finished(self, root: Path) -> bool:
        return (root / self.done).exists()


def with_ancestors(artifacts: Iterable[Artifact]) -> dict[str, Artifact]:
    """By key, each after all that it is made from."""
    return _walk(artifacts, lambda artifact: artifact.inputs.values(), {})


def unbuilt(root: Path, artifacts: Iterable[Artifact]) -> dict[str, Artifact]:
    """By key, those whose jobs must run for the artifacts to exist, in an order that works."""

    def missing(among: Iterable[Artifact]) -> Iterable[Artifact]:
        return (artifact for artifact in among if not artifact.is_finished(root))

    return _walk(missing(artifacts), lambda artifact: missing(artifact.prerequisites()), {})


def _walk(
    artifacts: Iterable[Artifact],
    parents: Callable[[Artifact], Iterable[Artifact]],
    found: dict[str, Artifact],
) -> dict[str, Artifact]:
    for artifact in artifacts:
        if artifact.key not in found:
            _walk(parents(artifact), parents, found)[artifact.key] = artifact
    return found


def simulated_mark(simulated: bool) -> str:
    return " (simulated)" if simulated else ""


def recipes_to_json(artifacts: list[Artifact], workspace: Path | None = None) -> dict[str, Any]:
    """As JSON that has each recipe once. Given the `workspace`, files of weights get full paths."""
    recipes = {}
    for key, artifact in with_ancestors(artifacts).items():
        recipes[key] = artifact.model_dump(exclude={"inputs"})
        recipes[key]["inputs"] = {name: part.key for name, part in artifact.inputs.items()}
        if workspace and artifact.weights:
            recipes[key]["weights"] = artifact.weights.with_absolute_path(workspace).model_dump()
    return {"build": [artifact.key for artifact in artifacts], "recipes": recipes}


def recipes_from_json(order: dict[str, Any]) -> list[Artifact]:
    artifacts: dict[str, Artifact] = {}
    for key, recipe in order["recipes"].items():
        inputs = {name: artifacts[part] for name, part in recipe["inputs"].items()}
        artifacts[key] = Artifact.model_validate(recipe | {"inputs": inputs})
    return [artifacts[key] for key in order["build"]]
