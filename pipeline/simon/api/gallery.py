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

from simon.alignment.saved import SavedModel
from simon.artifacts.artifact import Artifact, unbuilt, with_ancestors
from simon.artifacts.downloads.weights import cache_folder
from simon.artifacts.receipts import Receipts
from simon.artifacts.sources import Source, write_listing
from simon.core.errors import SimonError
from simon.core.files import digest, lock_path, locked, replacing, sha256
from simon.datasets.layout import IMAGE_SUFFIXES, list_images
from simon.stages import STAGES
from simon.stages.common.build import build
from simon.stages.runs.pairing import embedding_arrays
from simon.stages.runs.saved_inputs import embedding_recipes


def gallery_images(folder: Path) -> list[str]:
    if not folder.is_dir():
        raise SimonError(f"There is no folder {folder}.")
    if not (names := list_images(folder)):
        raise SimonError(f"{folder} has no images. They must end in {', '.join(IMAGE_SUFFIXES)}.")
    return names


def embed_folder(saved: SavedModel, workspace: Path, folder: Path, names: list[str]) -> list[Tensor]:
    """The embeddings of each of the model's views and layers. Only new or changed images are computed."""
    root, folder = cache_folder() / "galleries", folder.absolute()
    ids = dict(zip(names, _ids(saved, folder, names), strict=True))

    def source(listed: list[str]) -> Source:
        listing = write_listing(
            root, listed, ids=[ids[name] for name in listed], concepts=dict.fromkeys(listed, "")
        )
        return Source(name=f"gallery/{folder}", path=str(folder), dataset="recordings", listing=listing)

    def recipes(stimuli: Artifact) -> list[Artifact]:
        return [_rerooted(part, stimuli, workspace) for part in embedding_recipes(saved)]

    with locked(lock_path(root, "galleries")):
        hashes = Receipts(root).hashes(source(names))
        # Copies of an image share their embeddings, unless their ids seed something.
        is_seeded = any(
            STAGES[artifact.stage].depends_on_image_ids(artifact)
            for artifact in with_ancestors(embedding_recipes(saved)).values()
        )
        wanted = [digest(hashes[name], ids[name] if is_seeded else None) for name in names]
        kept = root / digest([part.key for part in recipes(STAGES["stimuli"].artifact())], saved.layers)
        rows = _remembered(kept, set(wanted))
        if new := {key: name for key, name in zip(wanted, names, strict=True) if key not in rows}:
            images = Receipts(root).identify(source(list(new.values())))
            _compute(
                root, recipes(STAGES["stimuli"].artifact(sources={"gallery": images})), saved, kept, list(new)
            )
            rows = _remembered(kept, set(wanted))
    return [torch.stack(column) for column in zip(*(rows[key] for key in wanted), strict=True)]


def known_ending(parts: Sequence[str], known: Container[str]) -> str | None:
    """The longest end of a path that is among the known names."""
    return next((end for start in range(len(parts)) if (end := "/".join(parts[start:])) in known), None)


def _ids(saved: SavedModel, folder: Path, names: list[str]) -> list[str]:
    """Random views are seeded by an image's id, so the run's own test images keep theirs."""
    known = set(saved.test_images)
    ids = [known_ending((folder / name).parts, known) or name for name in names]
    return ids if len(set(ids)) == len(ids) else names


def _rerooted(artifact: Artifact, stimuli: Artifact, workspace: Path) -> Artifact:
    if artifact.stage == "stimuli":
        return stimuli
    return STAGES[artifact.stage].artifact(
        settings=artifact.settings,
        inputs={name: _rerooted(part, stimuli, workspace) for name, part in artifact.inputs.items()},
        weights=artifact.weights and artifact.weights.with_absolute_path(workspace),
        stored=artifact.stage != "views",
    )


def _remembered(kept: Path, wanted: set[str]) -> dict[str, list[Tensor]]:
    rows: dict[str, list[Tensor]] = {}
    for path in kept.glob("[!.]*.safetensors"):
        if sha256(path) != path.stem:  # damaged, so its images are computed again
            path.unlink()
            continue
        with safe_open(path, "pt") as file:
            if wanted.intersection(keys := json.loads(file.metadata()["images"])):
                columns = [file.get_tensor(name) for name in sorted(file.keys(), key=int)]
                rows |= {key: own for key, *own in zip(keys, *columns, strict=True) if key in wanted}
    return rows


def _compute(root: Path, embeddings: list[Artifact], saved: SavedModel, kept: Path, keys: list[str]) -> None:
    from simon.workflow.prepare import prepare

    prepare(root, (missing := unbuilt(root, embeddings)).values())
    for artifact in missing.values():
        build(root, artifact)
    arrays = embedding_arrays(root, embeddings, saved.layers)
    tensors = {str(number): torch.from_numpy(array.values) for number, array in enumerate(arrays)}
    content = save(tensors, {"images": json.dumps(keys)})
    with replacing(kept / f"{hashlib.sha256(content).hexdigest()}.safetensors") as aside:
        aside.write_bytes(content)
    # Stimuli and maps take a hundred times the room of the embeddings.
    for artifact in with_ancestors(embeddings).values():
        shutil.rmtree(root / artifact.path, ignore_errors=True)
