"""Embeds any folder of images through the pipeline's own stages, which compute no image twice."""

from collections.abc import Container, Sequence
from pathlib import Path

import torch
from torch import Tensor

from simon.alignment.saved import SavedModel, report_changed_code
from simon.api.gallery_cache import GalleryCache, open_cache
from simon.artifacts.artifact import Artifact, with_ancestors
from simon.artifacts.code import PluginVersion, plan_plugin
from simon.core.errors import SimonError
from simon.core.plugins.source import is_in_workspace
from simon.datasets.common.layout import IMAGE_SUFFIXES, list_images
from simon.networks.catalogue import is_feature_file
from simon.stages import STAGES
from simon.stages.runs.saved_inputs import embedding_recipes


def gallery_images(folder: Path) -> list[str]:
    if not folder.is_dir():
        raise SimonError(f"There is no folder {folder}.")
    names = list_images(folder)
    if not names:
        raise SimonError(f"{folder} has no images. They must end in {', '.join(IMAGE_SUFFIXES)}.")
    return names


def embed_folder(
    models: Sequence[SavedModel], workspace: Path, folder: Path, names: list[str]
) -> list[list[Tensor]]:
    """Return, for each model, the images' embeddings for each of its views and layers.

    Only images that neither the cache nor the workspace has are computed. The models' plug-ins and weights
    are found from `workspace`.
    """
    folder = folder.absolute()
    embeddings = []
    with open_cache(workspace) as cache:
        for saved in models:
            ids = dict(zip(names, _image_ids(saved, folder, names), strict=True))
            arrays = cache.embed(_recipes(saved, cache), saved.layers, folder, ids)
            embeddings.append([torch.from_numpy(array) for array in arrays])
    return embeddings


def known_ending(path: Sequence[str], known: Container[str]) -> str | None:
    """Return the longest end of a split path that is among the known names."""
    for start in range(len(path)):
        ending = "/".join(path[start:])
        if ending in known:
            return ending
    return None


def _image_ids(saved: SavedModel, folder: Path, names: list[str]) -> list[str]:
    """Return an id for each image. Ids seed the random views, so the run's own test images keep theirs."""
    test_images = set(saved.test_images)
    # A file of features is joined by id. With the whole path, dog/1.png cannot be taken for another 1.png.
    is_joined = is_feature_file(saved.blueprint.backbone)
    usual_ids = [(folder / name).as_posix() for name in names] if is_joined else names
    ids = [
        known_ending((folder / name).parts, test_images) or usual_id
        for name, usual_id in zip(names, usual_ids, strict=True)
    ]
    return ids if len(set(ids)) == len(ids) else usual_ids


def _recipes(saved: SavedModel, cache: GalleryCache) -> list[Artifact]:
    """Return the recipes of a model's embeddings, ready to be built in the cache."""
    trained_recipes = embedding_recipes(saved)
    plugins = {
        trained: _present_version(trained, cache)
        for artifact in with_ancestors(trained_recipes).values()
        for trained in artifact.plugins.values()
    }

    def for_the_cache(recipe: Artifact) -> Artifact:
        return STAGES[recipe.stage].artifact(
            settings=recipe.settings,
            inputs={name: for_the_cache(upstream) for name, upstream in recipe.inputs.items()},
            weights=recipe.weights.with_absolute_path(cache.workspace) if recipe.weights else None,
            plugins={role: plugins[trained] for role, trained in recipe.plugins.items()},
            stored=recipe.stage != "views",
        )

    return [for_the_cache(recipe) for recipe in trained_recipes]


def _present_version(trained: PluginVersion, cache: GalleryCache) -> PluginVersion:
    present = plan_plugin(cache.workspace, trained.name, cache.root)
    if present != trained:
        report_changed_code(trained.name, is_in_workspace(cache.workspace, trained.name))
    return present
