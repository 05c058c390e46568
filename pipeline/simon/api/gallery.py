"""Embeds any folder of images through the pipeline's own stages, and remembers each image's embeddings."""

import hashlib
import json
import shutil
from collections.abc import Container, Sequence
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor

from simon.alignment.saved import SavedModel, report_changed_code
from simon.artifacts.artifact import Artifact, unbuilt, with_ancestors
from simon.artifacts.code import PluginVersion, plan_plugin
from simon.artifacts.downloads.weights import cache_folder
from simon.artifacts.receipts import Receipts
from simon.artifacts.sources import Source, Weights, write_listing
from simon.core.errors import SimonError
from simon.core.files import digest, lock_path, locked, replacing, sha256
from simon.core.plugins.source import is_in_workspace
from simon.datasets.common.layout import IMAGE_SUFFIXES, list_images
from simon.networks.catalogue import is_feature_file
from simon.stages import STAGES, stimuli
from simon.stages.common.build import build
from simon.stages.runs.pairing import embedding_arrays
from simon.stages.runs.saved_inputs import embedding_recipes


def gallery_images(folder: Path) -> list[str]:
    if not folder.is_dir():
        raise SimonError(f"There is no folder {folder}.")
    names = list_images(folder)
    if not names:
        raise SimonError(f"{folder} has no images. They must end in {', '.join(IMAGE_SUFFIXES)}.")
    return names


def embed_folder(saved: SavedModel, workspace: Path, folder: Path, names: list[str]) -> list[Tensor]:
    """Return the images' embeddings for each of the model's views and layers.

    Only new or changed images are computed. The model's plug-ins and weights are found from `workspace`.
    """
    root = cache_folder() / "galleries"
    folder = folder.absolute()
    ids = dict(zip(names, _image_ids(saved, folder, names), strict=True))
    with locked(lock_path(root, "galleries")):
        image_side = _ImageSide(saved, workspace, root)
        hashes = Receipts(root).hashes(_source(root, folder, ids))
        # Copies of an image share their embeddings, unless their ids matter.
        keys = [digest(hashes[name], ids[name] if image_side.depends_on_ids else None) for name in names]
        cache = _EmbeddingCache(root / image_side.key)
        embeddings = cache.read(set(keys))
        new_images = {key: name for key, name in zip(keys, names, strict=True) if key not in embeddings}
        if new_images:
            source = _source(root, folder, {name: ids[name] for name in new_images.values()})
            cache.write(list(new_images), image_side.embed(Receipts(root).identify(source)))
            embeddings = cache.read(set(keys))
    return [torch.stack(of_view) for of_view in zip(*(embeddings[key] for key in keys), strict=True)]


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


def _source(root: Path, folder: Path, ids: dict[str, str]) -> Source:
    """Return the images as a lab's data set would list them. `ids` has each file's id."""
    listing = write_listing(root, list(ids), ids=list(ids.values()), concepts=dict.fromkeys(ids, ""))
    return Source(name=f"gallery/{folder}", path=str(folder), dataset="recordings", listing=listing)


class _ImageSide:
    """The stages that made a model's embeddings, ready to run on other images under `root`."""

    def __init__(self, saved: SavedModel, workspace: Path, root: Path) -> None:
        self._workspace, self._root, self._layers = workspace, root, saved.layers
        self._recipes = embedding_recipes(saved)
        artifacts = with_ancestors(self._recipes).values()
        self.depends_on_ids = any(
            STAGES[artifact.stage].depends_on_image_ids(artifact) for artifact in artifacts
        )
        self._plugins = {
            trained: self._present_version(trained)
            for artifact in artifacts
            for trained in artifact.plugins.values()
        }
        without_images = [self._for_images(recipe, stimuli.STAGE.artifact()) for recipe in self._recipes]
        self.key = digest([artifact.key for artifact in without_images], saved.layers)

    def embed(self, images: Source) -> list[Tensor]:
        from simon.workflow.prepare import prepare

        new_stimuli = stimuli.STAGE.artifact(sources={"gallery": images})
        embeddings = [self._for_images(recipe, new_stimuli) for recipe in self._recipes]
        missing = unbuilt(self._root, embeddings).values()
        prepare(self._root, missing)
        for artifact in missing:
            if artifact.weights:
                self._require_same_file(artifact.weights)
        for artifact in missing:
            build(self._root, artifact)
        arrays = embedding_arrays(self._root, embeddings, self._layers)
        tensors = [torch.from_numpy(array.values) for array in arrays]
        # Stimuli and maps take a hundred times the room of the embeddings.
        for artifact in with_ancestors(embeddings).values():
            shutil.rmtree(self._root / artifact.path, ignore_errors=True)
        return tensors

    def _for_images(self, recipe: Artifact, new_stimuli: Artifact) -> Artifact:
        """Return the same recipe, made from other stimuli."""
        if recipe.stage == "stimuli":
            return new_stimuli
        return STAGES[recipe.stage].artifact(
            settings=recipe.settings,
            inputs={
                name: self._for_images(upstream, new_stimuli) for name, upstream in recipe.inputs.items()
            },
            weights=recipe.weights.with_absolute_path(self._workspace) if recipe.weights else None,
            plugins={role: self._plugins[trained] for role, trained in recipe.plugins.items()},
            stored=recipe.stage != "views",
        )

    def _present_version(self, trained: PluginVersion) -> PluginVersion:
        present = plan_plugin(self._workspace, trained.name, self._root)
        if present != trained:
            report_changed_code(trained.name, is_in_workspace(self._workspace, trained.name))
        return present

    def _require_same_file(self, weights: Weights) -> None:
        file = weights.origin
        if isinstance(file, Source) and Receipts(self._root).identify(file).key != file.key:
            raise SimonError(f"{file.path} has changed since the model was trained. Put that version back.")


class _EmbeddingCache:
    """A folder of files that each hold some images' embeddings, and are named by their own checksums."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def read(self, wanted: set[str]) -> dict[str, list[Tensor]]:
        """Return the embeddings of each wanted image that is here, by its key."""
        embeddings = {}
        for path in self._folder.glob("[!.]*.safetensors"):
            if sha256(path) != path.stem:  # It is damaged, so its images are computed again.
                path.unlink()
                continue
            with safe_open(path, "pt") as file:
                keys = json.loads(file.metadata()["images"])
                if wanted.isdisjoint(keys):
                    continue
                views = [file.get_tensor(name) for name in sorted(file.keys(), key=int)]
            for key, *of_image in zip(keys, *views, strict=True):
                if key in wanted:
                    embeddings[key] = of_image
        return embeddings

    def write(self, keys: list[str], views: list[Tensor]) -> None:
        content = save({str(number): view for number, view in enumerate(views)}, {"images": json.dumps(keys)})
        with replacing(self._folder / f"{hashlib.sha256(content).hexdigest()}.safetensors") as temporary:
            temporary.write_bytes(content)
