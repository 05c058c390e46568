"""How THINGS-EEG2's files are named."""

import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from simon.core.errors import SimonError
from simon.datasets.common.layout import SPLITS, VISIBLE, Split

# The published name comes first, and then those that other projects give the same thing.
IMAGE_FOLDERS = {"train": ("training_images", "train_images"), "test": ("test_images",)}
RAW_FILES = {"train": ("raw_eeg_training.npy", "raw_eeg_train.npy"), "test": ("raw_eeg_test.npy",)}
PREPROCESSED_FILES = {
    "train": ("train.pt", "preprocessed_eeg_training.npy", "train.npy"),
    "test": ("test.pt", "preprocessed_eeg_test.npy", "test.npy"),
}
IMAGE_PATTERN = rf"{VISIBLE}/{VISIBLE}\.(?i:jpe?g|png)"
PUBLISHED_IMAGES = {"train": 16_540, "test": 200}


def image_id(split: str, path: str) -> str:
    """Return an image's path as published, from any path that ends in its concept's folder and its name."""
    published_folder = IMAGE_FOLDERS[split][0]
    concept_and_name = PurePosixPath(path.replace("\\", "/")).parts[-2:]
    return "/".join((published_folder, *concept_and_name))


def concept_of(image: str) -> str:
    """Return the name of an image's folder without its number, such as aardvark for 00001_aardvark."""
    *_, folder, _name = image.split("/")
    return re.sub(r"^\d+_", "", folder)


def concepts_of(images: Mapping[Split, list[str]]) -> dict[str, str]:
    return {image: concept_of(image) for of_split in images.values() for image in of_split}


def split_files(folder: Path, names: Mapping[str, tuple[str, ...]]) -> dict[Split, Path]:
    """Return the file of each split in a folder. Raise unless just one of its possible names is there."""
    files = {}
    for split in SPLITS:
        present = [folder / name for name in names[split] if (folder / name).exists()]
        if not present:
            raise SimonError(f"{folder / names[split][0]} is missing.")
        if len(present) > 1:
            raise SimonError(f"{folder} has both {present[0].name} and {present[1].name}. Keep one.")
        files[split] = present[0]
    return files


def raw_sessions(subject: Path) -> dict[str, dict[Split, Path]]:
    """Return the files in a subject's folder, by session and split."""
    sessions = sorted(folder for folder in subject.glob("ses-*") if folder.is_dir())
    return {session.name: split_files(session, RAW_FILES) for session in sessions}
