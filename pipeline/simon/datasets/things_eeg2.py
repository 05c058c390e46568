"""The layout of THINGS-EEG2 under data/inputs/, and where its parts are downloaded from."""

import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Literal, get_args

from simon.datasets.addresses import IMAGE_DOWNLOADS, PUBLISHED_SUBJECTS, eeg_downloads
from simon.errors import SimonError
from simon.inputs.receipts import Receipts
from simon.inputs.sources import Source
from simon.settings import NAME_PATTERN

Split = Literal["train", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)
SIMULATED_MARK = "SIMULATED.txt"

# The published name comes first, and then those that other projects give the same thing.
IMAGE_FOLDERS = {"train": ("training_images", "train_images"), "test": ("test_images",)}
RAW_FILES = {"train": ("raw_eeg_training.npy", "raw_eeg_train.npy"), "test": ("raw_eeg_test.npy",)}
PREPROCESSED_FILES = {
    "train": ("train.pt", "preprocessed_eeg_training.npy"),
    "test": ("test.pt", "preprocessed_eeg_test.npy"),
}
PUBLISHED_IMAGES = {"train": 16_540, "test": 200}
_VISIBLE = r"[^./\\][^/\\]*"


def _either(names: Mapping[str, tuple[str, ...]]) -> str:
    return "(?:" + "|".join(re.escape(name) for split in SPLITS for name in names[split]) + ")"


def image_id(split: Split, path: str) -> str:
    """An image's path as published, from any path that ends in its concept's folder and its name."""
    return "/".join((IMAGE_FOLDERS[split][0], *PurePosixPath(path.replace("\\", "/")).parts[-2:]))


def concept_of(image: str) -> str:
    return re.sub(r"^\d+_", "", image.split("/")[-2])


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


class ThingsEEG2:
    """The sources of one form of the data set, raw or preprocessed."""

    def __init__(self, name: str, receipts: Receipts) -> None:
        self.name, self.receipts, self.root = name, receipts, receipts.root
        self.is_raw = name == "things-eeg2"
        self.folder = f"data/inputs/{name}"
        self.simulated = (self.root / self.folder / SIMULATED_MARK).exists()

    def images(self, split: Split) -> Source:
        names = IMAGE_FOLDERS[split]
        present = [name for name in names if (self.root / self.folder / name).is_dir()]
        download, size = IMAGE_DOWNLOADS[split]
        return Source(
            name=f"{self.name}/{names[0]}",
            path=f"{self.folder}/{(present or names)[0]}",
            pattern=rf"{_VISIBLE}/{_VISIBLE}\.(?i:jpe?g|png)",
            downloads=(download,),
            download_size=size,
            simulated=self.simulated,
        )

    def recordings(self, subject: str) -> Source:
        downloads, size = eeg_downloads(subject, self.is_raw)
        return Source(
            name=f"{self.name}/{subject}",
            path=f"{self.folder}/{subject}",
            pattern=f"ses-{_VISIBLE}/{_either(RAW_FILES)}" if self.is_raw else _either(PREPROCESSED_FILES),
            downloads=downloads,
            download_size=size,
            simulated=self.simulated,
        )

    def subjects(self) -> list[str]:
        """Those that the user brought or, if every one so far was downloaded, all that are published."""
        present = [path.name for path in (self.root / self.folder).glob("sub-*") if path.is_dir()]
        prefix = f"{self.name}/"
        recorded = [
            name.removeprefix(prefix) for name in self.receipts.entries if name.startswith(f"{prefix}sub-")
        ]
        known = sorted(name for name in present or recorded if re.fullmatch(NAME_PATTERN, name))
        return PUBLISHED_SUBJECTS if all(self.receipts.was_downloaded(prefix + s) for s in known) else known

    def needs_download(self, source: Source) -> bool:
        """Whether a source that a job will read is absent. Raises if it is incomplete or cannot be had."""
        folder = self.root / source.path
        if source.files(self.root):
            if source.name.split("/")[1] not in (names[0] for names in IMAGE_FOLDERS.values()):
                _ = raw_sessions(folder) if self.is_raw else split_files(folder, PREPROCESSED_FILES)
            return False
        if folder.is_dir() and any(folder.iterdir()):
            raise SimonError(f"{source.path} has none of the expected files. docs/data.md shows the layout.")
        if source.key != source.download_key:
            raise SimonError(
                f"{source.path} is missing. Put those files back or, to download the published ones "
                f"in their place, delete the entry {source.name} from data/inputs.json."
            )
        if not source.downloads or self.simulated or self._has_other_images():
            raise SimonError(
                f"{source.path} is missing, and THINGS-EEG2 has no download that fits your files."
            )
        return True

    def _has_other_images(self) -> bool:
        return any(
            len(source.files(self.root)) not in (0, count) and not self.receipts.was_downloaded(source.name)
            for source, count in ((self.images(split), PUBLISHED_IMAGES[split]) for split in SPLITS)
        )
