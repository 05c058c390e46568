"""Checks that this version of the package still makes the inputs that a saved model was trained on."""

from simon.alignment.saved import SavedModel
from simon.artifacts.artifact import Artifact, recipes_from_json, with_ancestors
from simon.core.errors import SimonError
from simon.stages import STAGES


def embedding_recipes(saved: SavedModel) -> list[Artifact]:
    """Return the recipes of a model's embeddings. Raise if this version would make other ones from them."""
    embeddings = recipes_from_json(saved.image_side)
    for key, artifact in with_ancestors(embeddings).items():
        is_same_revision = artifact.stage in STAGES and artifact.revision == STAGES[artifact.stage].revision
        if not is_same_revision or key not in saved.image_side["recipes"]:
            raise _other_version(artifact.stage)
    return embeddings


def check_epochs_revision(saved: SavedModel) -> None:
    if saved.epochs_revision != STAGES["epochs"].revision:
        raise _other_version("epochs")


def _other_version(stage: str) -> SimonError:
    return SimonError(
        f"This version of the package makes other {stage} than those that the model was trained on. "
        "Train the model again, or use it with the version that saved it."
    )
