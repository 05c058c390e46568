"""The galleries' embeddings, which are artifacts in a workspace of their own within the user's cache.

A folder's images have one artifact for each view. When they change, the stages build only the new images,
and the new artifact copies its rows from that and from the other donors.
"""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np

from simon.artifacts.artifact import KEY_PATTERN, PARTIAL, Artifact, unbuilt, with_ancestors
from simon.artifacts.downloads.weights import cache_folder
from simon.artifacts.jobs.job import Job
from simon.artifacts.receipts import Receipts
from simon.artifacts.records import DamagedError
from simon.artifacts.reuse.choosing import UnusableDonorError, find_origins
from simon.artifacts.reuse.copying import copy_rows
from simon.artifacts.reuse.donors import Donor, find_donors
from simon.artifacts.reuse.images import ImageList, finished_folders
from simon.artifacts.sources import LISTINGS, Source, write_listing
from simon.core.errors import SimonError
from simon.core.files import lock_path, locked
from simon.networks.backbones.layer_names import Layer
from simon.stages import STAGES, stimuli
from simon.stages.common.build import build
from simon.stages.common.reuse import build_with_reuse, offer_for_reuse, row_keys, stimuli_of
from simon.stages.runs.pairing import embedding_arrays

_MOST_BYTES = 2 * 10**9  # of the galleries that are kept besides the one in use
_MOST_ARTIFACTS = 200  # Each new image is looked for in all that have its recipe.
_SPLIT = "gallery"
_LOCK = "galleries"


@contextmanager
def open_cache(workspace: Path) -> Iterator["GalleryCache"]:
    """Yield the cache, for this process alone. It is tidied unless the block fails, so that work resumes."""
    cache = GalleryCache(cache_folder() / "galleries", workspace)
    with locked(lock_path(cache.root, _LOCK)):
        yield cache
        cache.tidy()


class GalleryCache:
    def __init__(self, root: Path, workspace: Path) -> None:
        self.root = root
        self.workspace = workspace  # Its artifacts are donors too, and are only read.
        self._in_use: set[Path] = set()
        self._intermediates: set[Path] = set()
        self._failed_donors: set[Path] = set()
        self._has_grown = False

    def embed(
        self, recipes: list[Artifact], layers: Sequence[Layer], folder: Path, ids: dict[str, str]
    ) -> list[np.ndarray]:
        """Return the embeddings of each recipe and layer. `ids` has the id of each file within the folder."""
        embeddings = self._of_images(recipes, folder, ids)
        with suppress(DamagedError):  # That is the error for an absent artifact too.
            return self._read(embeddings, layers)
        for artifact in embeddings:
            try:
                self._read([artifact], layers)
            except DamagedError:
                _delete(self.root / artifact.path)
        self._complete(embeddings, folder, ids)
        return self._read(embeddings, layers)

    def tidy(self) -> None:
        """Delete what new embeddings were made from, and then the oldest until the cache is small."""
        if not self._has_grown:
            return
        for folder in self._intermediates:  # Stimuli and maps take a hundred times the room.
            _delete(folder)
        _delete(self.root / LISTINGS)
        for lock in lock_path(self.root, _LOCK).parent.iterdir():
            if re.fullmatch(KEY_PATTERN, lock.name):
                lock.unlink()

        # Unfinished work counts too, since its folder may never be opened again.
        folders = [folder for stage in STAGES for folder in finished_folders(self.root, stage)]
        # The first release kept its galleries in another form, in folders at the top.
        folders += [folder for folder in self.root.iterdir() if re.fullmatch(KEY_PATTERN, folder.name)]
        spare = {*folders, *self.root.glob(f"{PARTIAL}/*")} - self._in_use
        kept_bytes = 0
        for number, folder in enumerate(sorted(spare, key=lambda folder: -folder.stat().st_mtime)):
            kept_bytes += _size(folder)
            if kept_bytes > _MOST_BYTES or number >= _MOST_ARTIFACTS:
                _delete(folder)

    def _of_images(self, recipes: list[Artifact], folder: Path, ids: dict[str, str]) -> list[Artifact]:
        """Return the same recipes, made from these images. They are listed as a lab's data set would be."""
        listing = write_listing(self.root, list(ids), ids=list(ids.values()), concepts=dict.fromkeys(ids, ""))
        source = Source(name=f"gallery/{folder}", path=str(folder), dataset="recordings", listing=listing)
        new_stimuli = stimuli.STAGE.artifact(sources={_SPLIT: Receipts(self.root).identify(source)})
        return [_made_from(recipe, new_stimuli) for recipe in recipes]

    def _read(self, embeddings: list[Artifact], layers: Sequence[Layer]) -> list[np.ndarray]:
        arrays = [array.values for array in embedding_arrays(self.root, embeddings, layers)]
        for artifact in embeddings:
            (self.root / artifact.path).touch()  # This time says when it was last used.
            self._in_use.add(self.root / artifact.path)
        return arrays

    def _complete(self, embeddings: list[Artifact], folder: Path, ids: dict[str, str]) -> None:
        """Build the unfinished artifacts of a whole folder."""
        images = stimuli.list_photographs(self.root, stimuli_of(embeddings[0]))
        names = list(ids)
        self._has_grown = True
        # A further round follows the building of new images, and the failure of a donor.
        while unfinished := {artifact.key: artifact for artifact in embeddings if not self._has(artifact)}:
            lacking, new_rows = [], set()
            for artifact in unfinished.values():
                donors = self._donors(artifact)
                if rows := _rows_without_donor(artifact, images, donors):
                    lacking.append(artifact)
                    new_rows |= rows
                else:
                    self._join(artifact, images, donors)
            if lacking:
                new_ids = {names[row]: ids[names[row]] for row in sorted(new_rows)}
                self._run_stages(self._of_images(lacking, folder, new_ids))
                # The rows of a file that has changed since it was listed would never get a donor.
                if stimuli.list_photographs(self.root, stimuli_of(embeddings[0])).files != images.files:
                    raise SimonError(f"An image in {folder} changed while it was embedded. Try again.")

    def _has(self, artifact: Artifact) -> bool:
        return artifact.is_finished(self.root)

    def _donors(self, artifact: Artifact) -> list[Donor]:
        keys_of = row_keys(artifact, knows_pixels=False)
        donors = find_donors(self.root, artifact, keys_of, [self.workspace])
        # One of the cache's own that failed was deleted, so this one has been built since.
        return [
            donor for donor in donors if self._is_own(donor.folder) or donor.folder not in self._failed_donors
        ]

    def _run_stages(self, embeddings: list[Artifact]) -> None:
        from simon.workflow.prepare import prepare

        for artifact in embeddings:
            _delete(self.root / artifact.path)  # If it is there, it is damaged, or it would be a donor.
        missing = unbuilt(self.root, embeddings).values()
        prepare(self.root, missing)
        for artifact in with_ancestors(embeddings).values():
            if artifact.stage != "embeddings":
                self._intermediates.add(self.root / artifact.path)
            self._require_same_weights(artifact)
        for artifact in missing:
            build(self.root, artifact, partial(build_with_reuse, other_workspaces=[self.workspace]))

    def _require_same_weights(self, artifact: Artifact) -> None:
        file = artifact.weights.origin if artifact.weights else None
        if isinstance(file, Source) and Receipts(self.root).identify(file).key != file.key:
            raise SimonError(f"{file.path} has changed since the model was trained. Put that version back.")

    def _join(self, artifact: Artifact, images: ImageList, donors: list[Donor]) -> None:
        """Build the artifact from its donors' rows, and delete those of the cache that it makes needless."""
        keys = set(row_keys(artifact, knows_pixels=False)(images))
        try:
            build(self.root, artifact, partial(_copy_from_donors, images=images, donors=donors))
        except UnusableDonorError as error:
            if error.folder in self._failed_donors:
                raise SimonError(
                    f"The cache of galleries cannot read what it has written. {error}"
                ) from error
            self._failed_donors.add(error.folder)
            if self._is_own(error.folder):
                _delete(error.folder)
            return
        for donor in donors:
            is_spare = self._is_own(donor.folder) and donor.folder not in self._in_use
            if is_spare and donor.rows.keys() <= keys:
                _delete(donor.folder)

    def _is_own(self, folder: Path) -> bool:
        return folder.parent == self.root / "data/embeddings"


def _made_from(recipe: Artifact, new_stimuli: Artifact) -> Artifact:
    if recipe.stage == "stimuli":
        return new_stimuli
    inputs = {name: _made_from(upstream, new_stimuli) for name, upstream in recipe.inputs.items()}
    fields = {name: getattr(recipe, name) for name in Artifact.model_fields}
    return Artifact.model_validate(fields | {"inputs": inputs})  # `model_copy` would keep the cached key.


def _rows_without_donor(artifact: Artifact, images: ImageList, donors: list[Donor]) -> set[int]:
    keys = row_keys(artifact, knows_pixels=False)(images)
    return {row for row, key in enumerate(keys) if not any(key in donor.rows for donor in donors)}


def _copy_from_donors(job: Job, images: ImageList, donors: list[Donor]) -> None:
    """Fill an artifact whose inputs were never built. A gallery is only scored, so any number format does."""
    origins = find_origins(row_keys(job.artifact, knows_pixels=False)(images), donors)
    labels = {
        "image": ("image", images.ids),
        "split": ("image", [_SPLIT] * len(images.ids)),
        "concept": ("image", images.concepts),
    }
    job.notes |= {"images_computed": 0, "seconds_computing": 0.0}
    copy_rows(job, origins, labels)

    pixels = [donor.images.pixels[row] for donor, row in origins.values() if donor]
    arithmetic = {donor.arithmetic for donor, _ in origins.values() if donor}
    of_inputs = arithmetic.pop().of_inputs if len(arithmetic) == 1 else "mixed"
    offer_for_reuse(job, images._replace(pixels=pixels), of_inputs)


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def _delete(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
