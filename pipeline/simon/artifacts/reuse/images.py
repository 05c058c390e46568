"""Says which image each row of an artifact is of."""

import hashlib
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from simon.artifacts.artifact import KEY_PATTERN
from simon.artifacts.records import IMAGES, read_notes, read_record
from simon.core.errors import SimonError
from simon.core.files import digest, read_json, write_json

# The first release listed no images. The lists of its stimuli are made once, and kept here.
_LATE_LISTS = "data/.hashes"
_HASH_DIGITS = 32


class ImageList(NamedTuple):
    """Each field has an entry for each row. A hash that is not known is empty."""

    ids: list[str]
    concepts: list[str]
    files: list[str]  # a hash of the photograph's file, and of the revision of the code that read it
    pixels: list[str]  # a hash of the stimulus


def short_hash(content: Any) -> str:
    """Return a hash of some bytes, or of an array's values."""
    return hashlib.sha256(content).hexdigest()[:_HASH_DIGITS]


def finished_folders(root: Path, stage: str) -> list[Path]:
    """Return the folders of a stage's artifacts, without checking them."""
    return [
        folder for folder in sorted(root.glob(f"data/{stage}/*")) if re.fullmatch(KEY_PATTERN, folder.name)
    ]


def write_images(folder: Path, images: ImageList) -> None:
    write_json(folder / IMAGES, images._asdict())


def read_images(folder: Path) -> ImageList | None:
    """Return a finished artifact's own list, checked against the record, or None if it has none."""
    if IMAGES not in read_record(folder, only=IMAGES)["files"]:
        return None
    return ImageList(**read_json(folder / IMAGES))


def images_of_stimuli(root: Path, folder: Path) -> ImageList | None:
    """Return the list of some stimuli, or None if they are absent, damaged or not yet listed."""
    with suppress(SimonError, OSError):
        if images := read_images(folder):
            return images
        late_list = read_json(_late_list(root, folder))
        if late_list.get("digest") == digest(late_list.get("images")):
            return ImageList(*late_list["images"])
    return None


def list_old_stimuli(root: Path, workspace: Path) -> None:
    """List those of a workspace's stimuli that the first release stored, and keep the lists under `root`."""
    for folder in finished_folders(workspace, "stimuli"):
        if images_of_stimuli(root, folder):
            continue
        with suppress(SimonError, OSError):  # Damaged stimuli say nothing safe about their rows.
            read_record(folder)
            images = hash_stimuli(folder)
            read_record(folder)  # A shard that has vanished meanwhile was read as zeros.
            write_json(_late_list(root, folder), {"digest": digest(images), "images": images})


def hash_stimuli(folder: Path) -> ImageList:
    """Return the list of the stimuli in a folder, whose files are not known from them."""
    from simon.artifacts import store

    array = store.read(folder / "stimuli.zarr")
    pixels = []
    for start in range(0, len(array), store.SHARD_ROWS):
        pixels += [short_hash(image.tobytes()) for image in array[start : start + store.SHARD_ROWS].values]
    return ImageList(array.image.values.tolist(), array.concept.values.tolist(), [""] * len(pixels), pixels)


def _late_list(root: Path, stimuli: Path) -> Path:
    """The name follows the content, since another version of Pillow can give other pixels under one key."""
    return root / _LATE_LISTS / f"stimuli-{digest(read_notes(stimuli)['files'])}.json"
