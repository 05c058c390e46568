"""THINGS-EEG2 under data/inputs/: its sources, and which of them may be downloaded."""

import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simon.artifacts.receipts import PULLED_RECEIPTS, RECEIPTS, Receipts
from simon.artifacts.sources import Download, Source
from simon.config.settings import DatasetSettings, Epochs, Settings
from simon.core.errors import SimonError
from simon.core.schema import NAME_PATTERN, spelled
from simon.datasets import memory
from simon.datasets.dataset import Dataset, Stimulus
from simon.datasets.layout import SPLITS, Split
from simon.datasets.things_eeg2.addresses import (
    IMAGE_DOWNLOADS,
    PUBLISHED_SUBJECTS,
    preprocessed_downloads,
    raw_downloads,
)
from simon.datasets.things_eeg2.layout import (
    IMAGE_FOLDERS,
    IMAGE_PATTERN,
    PREPROCESSED_FILES,
    PUBLISHED_IMAGES,
    RAW_FILES,
    VISIBLE,
    concept_of,
    image_id,
    raw_sessions,
    split_files,
)
from simon.eeg.channels import ORDER

if TYPE_CHECKING:
    from simon.datasets.findings import Findings
    from simon.datasets.subject import Subject

# Under torch.save's default protocol an array is stored as text, which is decoded beside the file's bytes.
_COPIES_OF_A_TORCH_FILE = 2.1


def _either(names: Mapping[str, tuple[str, ...]]) -> str:
    return "(?:" + "|".join(re.escape(name) for split in SPLITS for name in names[split]) + ")"


class _ThingsEEG2(Dataset):
    """What the raw and the preprocessed form share."""

    is_benchmark = True
    assumed_images = PUBLISHED_IMAGES
    eeg_pattern: str  # of the files in a subject's folder
    eeg_example: str

    def __init__(self, settings: DatasetSettings, receipts: Receipts) -> None:
        super().__init__(settings, receipts)
        if (self.root / "dvc.lock").exists() and not any(
            (self.root / path).exists() for path in (RECEIPTS, PULLED_RECEIPTS, self.folder)
        ):
            raise SimonError(
                "This clone has no artifacts yet. Run `dvc pull`, or delete dvc.lock to start afresh."
            )

    @classmethod
    def check_settings(cls, settings: Settings) -> None:
        if changed := settings.dataset.model_dump(exclude={"name"}, exclude_defaults=True):
            raise SimonError(
                f"dataset: {min(changed)} is for your own recordings, and not for {settings.dataset.name}."
            )
        for channels in (settings.intra.channels, settings.inter.channels):
            if isinstance(channels, list):
                for name in channels:
                    spelled(name, ORDER)

    @abstractmethod
    def eeg_downloads(self, subject: str) -> tuple[tuple[Download, ...], str]:
        """Return a published subject's files, and their size in words."""

    @abstractmethod
    def check_eeg_files(self, folder: Path) -> None:
        """Raise if a subject's folder lacks one of its files."""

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
            dataset=self.name,
            path=f"{self.folder}/{(present or names)[0]}",
            pattern=IMAGE_PATTERN,
            downloads=(download,),
            download_size=size,
            simulated=self.simulated,
        )

    def recordings(self, subject: str) -> Source:
        downloads, size = self.eeg_downloads(subject) if subject in PUBLISHED_SUBJECTS else ((), "")
        return Source(
            name=f"{self.name}/{subject}",
            dataset=self.name,
            path=f"{self.folder}/{subject}",
            pattern=self.eeg_pattern,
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
        folder = self.root / source.path
        if source.files(self.root):
            if source.pattern != IMAGE_PATTERN:
                self.check_eeg_files(folder)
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

    def count_training_images(self) -> int | None:
        """The published images are not counted, so that a run has one key before and after their download."""
        images = self.receipts.identify(self.images("train"))
        return None if images.key == images.download_key else self.receipts.count_files(images)

    def validate(self, settings: Settings, findings: "Findings") -> None:
        images = list(self.image_sources().values())
        recordings = [self.recordings(subject) for subject in settings.subjects or self.subjects()]
        for source in map(self.receipts.identify, images + recordings):
            with findings.noting_errors():
                if self.needs_download(source):
                    findings.found.append(f"{source.path}: to be downloaded")
                else:
                    findings.found.append(f"{source.path}: {len(source.files(self.root)):,} files")
        findings.check_images(
            [each for split in SPLITS for each in self.list_stimuli(self.root, split, self.images(split))], {}
        )
        findings.found.append("The recordings' content is checked when their epochs are cut.")

    @staticmethod
    def list_stimuli(root: Path, split: str, source: Source) -> list[Stimulus]:
        paths = {image_id(split, name): path for name, path in source.files(root).items()}
        return [Stimulus(image, split, concept_of(image), path) for image, path in paths.items()]

    def _example(self, source: Source) -> str:
        if source.pattern == IMAGE_PATTERN:
            return "00001_aardvark/aardvark_01b.jpg"
        return self.eeg_example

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


def _image_ids(root: Path, sources: Mapping[str, Source]) -> dict[Split, list[str]]:
    return {split: [image_id(split, name) for name in sources[split].files(root)] for split in SPLITS}


class RawThingsEEG2(_ThingsEEG2):
    eeg_pattern = f"ses-{VISIBLE}/{_either(RAW_FILES)}"
    eeg_example = f"ses-01/{RAW_FILES['train'][0]}"

    def eeg_downloads(self, subject: str) -> tuple[tuple[Download, ...], str]:
        return raw_downloads(subject), "10 GB, 15 GB unpacked"

    def check_eeg_files(self, folder: Path) -> None:
        raw_sessions(folder)

    def epoch_settings(self, epochs: Epochs) -> dict[str, Any]:
        return {
            "repetitions": epochs.repetitions(usual_train=2, usual_test=20),
            **epochs.cleaning(is_automatic=False),
        }

    @staticmethod
    def open_subject(root: Path, sources: Mapping[str, Source], settings: dict[str, Any]) -> "Subject":
        from simon.datasets.things_eeg2.raw import RawSubject

        return RawSubject(root / sources["recordings"].path, _image_ids(root, sources), settings)


class PreprocessedThingsEEG2(_ThingsEEG2):
    eeg_pattern = _either(PREPROCESSED_FILES)
    eeg_example = PREPROCESSED_FILES["train"][0]
    is_whitened = True

    @classmethod
    def check_settings(cls, settings: Settings) -> None:
        super().check_settings(settings)
        if settings.epochs.changes_the_eeg:
            raise SimonError(
                f"{settings.dataset.name} is already cut and whitened, so `epochs` cannot change."
            )

    def eeg_downloads(self, subject: str) -> tuple[tuple[Download, ...], str]:
        return preprocessed_downloads(subject), "2.6 GB"

    def check_eeg_files(self, folder: Path) -> None:
        split_files(folder, PREPROCESSED_FILES)

    def epoch_settings(self, epochs: Epochs) -> dict[str, Any]:
        return {}

    def window_obstacle(self, window: Sequence[float]) -> str | None:
        if window[0] < 0 or window[1] > 1:
            return "the preprocessed recordings hold only 0 to 1 s"
        return None

    @staticmethod
    def open_subject(root: Path, sources: Mapping[str, Source], settings: dict[str, Any]) -> "Subject":
        from simon.datasets.things_eeg2.preprocessed import PreprocessedSubject

        return PreprocessedSubject(root / sources["recordings"].path, _image_ids(root, sources))

    @staticmethod
    def cutting_bytes(root: Path, sources: Mapping[str, Source], settings: dict[str, Any]) -> float:
        sizes = memory.file_sizes(root, sources["recordings"])
        if any(name.endswith(".pt") for name in sizes):
            return memory.LIBRARIES_BYTES + _COPIES_OF_A_TORCH_FILE * memory.largest_file_bytes(sizes)
        return Dataset.cutting_bytes(root, sources, settings)
