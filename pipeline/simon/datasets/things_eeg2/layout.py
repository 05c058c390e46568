"""How THINGS-EEG2's files are named."""

import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from simon.core.errors import SimonError
from simon.datasets.layout import SPLITS, Split

# The published name comes first, and then those that other projects give the same thing.
IMAGE_FOLDERS = {"train": ("training_images", "train_images"), "test": ("test_images",)}
RAW_FILES = {"train": ("raw_eeg_training.npy", "raw_eeg_train.npy"), "test": ("raw_eeg_test.npy",)}
PREPROCESSED_FILES = {
    "train": ("train.pt", "preprocessed_eeg_training.npy", "train.npy"),
    "test": ("test.pt", "preprocessed_eeg_test.npy", "test.npy"),
}
VISIBLE = r"[^./\\][^/\\]*"
IMAGE_PATTERN = rf"{VISIBLE}/{VISIBLE}\.(?i:jpe?g|png)"
PUBLISHED_IMAGES = {"train": 16_540, "test": 200}


def image_id(split: str, path: str) -> str:
    """An image's path as published, from any path that ends in its concept's folder and its name."""
    return "/".join((IMAGE_FOLDERS[split][0], *PurePosixPath(path.replace("\\", "/")).parts[-2:]))


def concept_of(image: str) -> str:
    return re.sub(r"^\d+_", "", image.split("/")[-2])


def concepts_of(images: Mapping[Split, list[str]]) -> dict[str, str]:
    return {image: concept_of(image) for own in images.values() for image in own}


def split_files(folder: Path, names: Mapping[str, tuple[str, ...]]) -> dict[Split, Path]:
    """The training file and the test file in a folder."""
    files = {}
    for split in SPLITS:
        found = [folder / name for name in names[split] if (folder / name).exists()]
        if not found:
            raise SimonError(f"{folder / names[split][0]} is missing.")
        if len(found) > 1:
            raise SimonError(f"{folder} has both {found[0].name} and {found[1].name}. Keep one.")
        files[split] = found[0]
    return files


def raw_sessions(subject: Path) -> dict[str, dict[Split, Path]]:
    sessions = sorted(folder for folder in subject.glob("ses-*") if folder.is_dir())
    return {session.name: split_files(session, RAW_FILES) for session in sessions}
