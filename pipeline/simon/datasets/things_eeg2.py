"""THINGS-EEG2 under data/inputs/: its sources, and which of them may be downloaded."""

import re
from collections.abc import Mapping
from pathlib import Path

from simon.datasets.addresses import IMAGE_DOWNLOADS, PUBLISHED_SUBJECTS, eeg_downloads
from simon.datasets.layout import (
    IMAGE_FOLDERS,
    IMAGE_PATTERN,
    PREPROCESSED_FILES,
    PUBLISHED_IMAGES,
    RAW_FILES,
    SIMULATED_MARK,
    SPLITS,
    VISIBLE,
    Split,
    raw_sessions,
    split_files,
)
from simon.errors import SimonError
from simon.inputs.receipts import PULLED_RECEIPTS, RECEIPTS, Receipts
from simon.inputs.sources import Source
from simon.schema import NAME_PATTERN


def _either(names: Mapping[str, tuple[str, ...]]) -> str:
    return "(?:" + "|".join(re.escape(name) for split in SPLITS for name in names[split]) + ")"


class ThingsEEG2:
    """The sources of one form of the data set, raw or preprocessed."""

    def __init__(self, name: str, receipts: Receipts) -> None:
        self.name, self.receipts, self.root = name, receipts, receipts.root
        self.is_raw = name == "things-eeg2"
        self.folder = f"data/inputs/{name}"
        self.simulated = (self.root / self.folder / SIMULATED_MARK).exists()
        if (self.root / "dvc.lock").exists() and not any(
            (self.root / path).exists() for path in (RECEIPTS, PULLED_RECEIPTS, self.folder)
        ):
            raise SimonError(
                "This clone has no artifacts yet. Run `dvc pull`, or delete dvc.lock to start afresh."
            )

    def image_sources(self) -> dict[str, Source]:
        return {split: self.images(split) for split in SPLITS}

    def eeg_sources(self, subject: str) -> dict[str, Source]:
        """An event's code is a position among the images' names."""
        names = {
            split: each.model_copy(update={"names_only": True})
            for split, each in self.image_sources().items()
        }
        return names | {"recordings": self.recordings(subject)}

    def images(self, split: Split) -> Source:
        names = IMAGE_FOLDERS[split]
        present = [name for name in names if (self.root / self.folder / name).is_dir()]
        download, size = IMAGE_DOWNLOADS[split]
        return Source(
            name=f"{self.name}/{names[0]}",
            path=f"{self.folder}/{(present or names)[0]}",
            pattern=IMAGE_PATTERN,
            downloads=(download,),
            download_size=size,
            simulated=self.simulated,
        )

    def recordings(self, subject: str) -> Source:
        downloads, size = eeg_downloads(subject, self.is_raw)
        return Source(
            name=f"{self.name}/{subject}",
            path=f"{self.folder}/{subject}",
            pattern=f"ses-{VISIBLE}/{_either(RAW_FILES)}" if self.is_raw else _either(PREPROCESSED_FILES),
            downloads=downloads,
            download_size=size,
            simulated=self.simulated,
        )

    def subjects(self) -> list[str]:
        """Those that the user brought or, if every one so far was downloaded, all that are published."""
        prefix = f"{self.name}/"
        present = [
            path for path in (self.root / self.folder).glob("sub-*") if path.is_dir() or path.is_symlink()
        ]
        if not present and (last := self.receipts.subjects(self.name)):
            return last
        recorded = self.receipts.only_pulled() if present else self.receipts.entries
        names = {path.name for path in present} | {name.removeprefix(prefix) for name in recorded}
        known = sorted(name for name in names if re.fullmatch(f"sub-{NAME_PATTERN}", name))
        found = PUBLISHED_SUBJECTS if all(self.receipts.was_downloaded(prefix + s) for s in known) else known
        return self.receipts.subjects(self.name, found) if present else found

    def needs_download(self, source: Source) -> bool:
        """Whether a source that a job will read is absent. Raises if it is incomplete or cannot be had."""
        folder = self.root / source.path
        if source.files(self.root):
            if source.pattern != IMAGE_PATTERN:
                _ = raw_sessions(folder) if self.is_raw else split_files(folder, PREPROCESSED_FILES)
            return False
        for path in (folder.parent.parent, folder.parent, folder):
            if path.is_symlink() and not path.exists():
                raise SimonError(f"{path} links to {path.readlink()}, which is not there.")
        if folder.is_dir() and any(folder.iterdir()):
            raise SimonError(f"{source.path} has no file like {self._example(source)}.")
        if source.key != source.download_key:
            raise SimonError(
                f"{source.path} is missing. Put those files back or, to download the published ones in their "
                f"place, delete the entry {source.name} from {RECEIPTS} and {PULLED_RECEIPTS}."
            )
        if not source.downloads or self.simulated or self._has_other_images():
            raise SimonError(
                f"{source.path} is missing, and THINGS-EEG2 has no download that fits your files."
            )
        if misplaced := self._elsewhere(folder):
            raise SimonError(
                f"{source.path} is missing, but there is {misplaced.relative_to(self.root)}. "
                "Move or unpack it there, or check `dataset.name`. "
                f"To download all the same, make the empty folder {source.path}."
            )
        return True

    def _example(self, source: Source) -> str:
        if source.pattern == IMAGE_PATTERN:
            return "00001_aardvark/aardvark_01b.jpg"
        return f"ses-01/{RAW_FILES['train'][0]}" if self.is_raw else PREPROCESSED_FILES["train"][0]

    def _elsewhere(self, folder: Path) -> Path | None:
        """Something of this name that the user put elsewhere under data/inputs/."""
        inputs = self.root / "data/inputs"
        patterns = (f"{'*/' * depth}{folder.name}{suffix}" for depth in range(3) for suffix in ("", ".zip"))
        for path in (path for pattern in patterns for path in inputs.glob(pattern) if not folder.exists()):
            name = path.relative_to(inputs).as_posix()
            if "/." not in name and not self.receipts.was_downloaded(name):
                return path
        return None

    def _has_other_images(self) -> bool:
        return any(
            len(source.files(self.root)) not in (0, count) and not self.receipts.was_downloaded(source.name)
            for source, count in ((self.images(split), PUBLISHED_IMAGES[split]) for split in SPLITS)
        )
