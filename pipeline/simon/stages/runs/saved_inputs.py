"""Checks that this version of the package still makes the inputs that a saved model was trained on."""

from simon.alignment.saved import SavedModel
from simon.artifacts.artifact import REVISIONS, Artifact, recipes_from_json, with_ancestors
from simon.core.errors import SimonError


def embedding_recipes(saved: SavedModel) -> list[Artifact]:
    """Return the recipes of its embeddings. Raise if this version would make other ones from them."""
    recipes = recipes_from_json(saved.image_side)
    for key, artifact in zip(saved.image_side["recipes"], with_ancestors(recipes).values(), strict=False):
        if key != artifact.key:
            raise _other_version(artifact.stage)
    return recipes


def check_epochs_revision(saved: SavedModel) -> None:
    if saved.epochs_revision != REVISIONS["epochs"]:
        raise _other_version("epochs")


def _other_version(stage: str) -> SimonError:
    return SimonError(
        f"This version of the package makes other {stage} than those that the model was trained on. "
        "Train the model again, or use it with the version that saved it."
    )
