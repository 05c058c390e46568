"""An artifact is the folder data/<stage>/<key>/. This is where its key is made, from its recipe."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from simon.artifacts.code import PluginVersion
from simon.artifacts.records import DONE
from simon.artifacts.sources import Source, Weights
from simon.core.files import digest

KEY_PATTERN = "[0-9a-f]{16}"
PARTIAL = "data/.partial"  # Unfinished work is kept here, so that data/<stage>/ holds only whole artifacts.


class Artifact(BaseModel, frozen=True):
    """One output of a stage, described by all that decides its content. It need not be built yet."""

    stage: str
    revision: int = 1  # of the stage's code; the first release's saved models give none, and had 1
    settings: dict[str, Any] = {}
    inputs: dict[str, "Artifact"] = {}
    sources: dict[str, Source] = {}  # the data set's files
    weights: Weights | None = None
    plugins: dict[str, PluginVersion] = {}  # by their role, such as "view"

    # The key covers neither of these.
    stored: bool = True  # If it is false, the artifact's readers compute it as they go.
    kind: str = ""  # A stage that makes several kinds of artifact says here which one this is.

    @cached_property
    def recipe(self) -> dict[str, Any]:
        """All that the key covers."""
        made_from: dict[str, Artifact | Source | Weights | PluginVersion] = {
            **self.inputs,
            **self.sources,
            **self.plugins,
        }
        if self.weights:
            made_from["weights"] = self.weights
        return {
            "stage": self.stage,
            "revision": self.revision,
            "settings": self.settings,
            "inputs": {name: ingredient.key for name, ingredient in made_from.items()},
        }

    @cached_property
    def key(self) -> str:
        return digest(self.recipe)

    @property
    def path(self) -> str:
        return f"data/{self.stage}/{self.key}"

    @property
    def partial_path(self) -> str:
        return f"{PARTIAL}/{self.stage}-{self.key}"

    @property
    def done(self) -> str:
        """The path of its record, which exists only once the artifact is whole."""
        return f"{self.path}/{DONE}"

    @property
    def simulated(self) -> bool:
        return any(source.simulated for artifact in self.lineage() for source in artifact.sources.values())

    def lineage(self) -> Iterable["Artifact"]:
        """Return everything that it is made from, and then itself."""
        return with_ancestors([self]).values()

    def prerequisites(self) -> Iterator["Artifact"]:
        """Yield the stored artifacts that its job reads."""
        for artifact in self.inputs.values():
            if artifact.stored:
                yield artifact
            else:
                yield from artifact.prerequisites()

    def is_finished(self, root: Path) -> bool:
        return (root / self.done).exists()


def with_ancestors(artifacts: Iterable[Artifact]) -> dict[str, Artifact]:
    """Return the artifacts and all that they are made from, by key. Each comes after its inputs."""
    return _inputs_first(artifacts, lambda artifact: artifact.inputs.values())


def of_stage(stage: str, artifacts: Iterable[Artifact]) -> list[Artifact]:
    """Return those of one stage among the artifacts and all that they are made from."""
    return [artifact for artifact in with_ancestors(artifacts).values() if artifact.stage == stage]


def unbuilt(root: Path, artifacts: Iterable[Artifact]) -> dict[str, Artifact]:
    """Return, by key and in an order that works, all that must be built for these artifacts to exist."""

    def missing(among: Iterable[Artifact]) -> list[Artifact]:
        return [artifact for artifact in among if not artifact.is_finished(root)]

    return _inputs_first(missing(artifacts), lambda artifact: missing(artifact.prerequisites()))


def _inputs_first(
    artifacts: Iterable[Artifact], inputs_of: Callable[[Artifact], Iterable[Artifact]]
) -> dict[str, Artifact]:
    visited: dict[str, Artifact] = {}

    def visit(artifact: Artifact) -> None:
        for upstream in inputs_of(artifact):
            if upstream.key not in visited:
                visit(upstream)
        visited[artifact.key] = artifact

    for artifact in artifacts:
        if artifact.key not in visited:
            visit(artifact)
    return visited


def simulated_mark(simulated: bool) -> str:
    return " (simulated)" if simulated else ""


def recipes_to_json(artifacts: list[Artifact], workspace: Path | None = None) -> dict[str, Any]:
    """Return the artifacts as JSON that has each recipe once.

    Given the `workspace`, files of weights get absolute paths, so that the JSON can be used elsewhere.
    """
    recipes = {}
    for key, artifact in with_ancestors(artifacts).items():
        recipes[key] = artifact.model_dump(exclude={"inputs"})
        recipes[key]["inputs"] = {name: upstream.key for name, upstream in artifact.inputs.items()}
        if workspace and artifact.weights:
            recipes[key]["weights"] = artifact.weights.with_absolute_path(workspace).model_dump()
    return {"build": [artifact.key for artifact in artifacts], "recipes": recipes}


def recipes_from_json(content: dict[str, Any]) -> list[Artifact]:
    """Return the artifacts that `recipes_to_json` was given."""
    artifacts: dict[str, Artifact] = {}
    for key, recipe in content["recipes"].items():
        inputs = {name: artifacts[input_key] for name, input_key in recipe["inputs"].items()}
        artifacts[key] = Artifact.model_validate(recipe | {"inputs": inputs})
    return [artifacts[key] for key in content["build"]]
