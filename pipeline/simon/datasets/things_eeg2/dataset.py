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
from simon.datasets.common import memory
from simon.datasets.common.layout import INPUTS, RECORDINGS, SPLITS, VISIBLE, Split
from simon.datasets.dataset import Dataset, Stimulus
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
    concept_of,
    image_id,
    raw_sessions,
    split_files,
)
from simon.eeg.channels import ORDER

if TYPE_CHECKING:
    from simon.datasets.common.findings import Findings
    from simon.datasets.subject import Subject

_IMAGE_EXAMPLE = "00001_aardvark/aardvark_01b.jpg"
# Under torch.save's default protocol an array is stored as text, which is decoded beside the file's bytes.
_COPIES_OF_A_TORCH_FILE = 2.1


def _any_of(names: Mapping[str, tuple[str, ...]]) -> str:
    """Return a regular expression for any of the file names of either split."""
    return "(?:" + "|".join(re.escape(name) for split in SPLITS for name in names[split]) + ")"


class _ThingsEEG2(Dataset):
    """What the raw and the preprocessed form share."""

    is_benchmark = True
    assumed_images = PUBLISHED_IMAGES
    eeg_pattern: str  # of the files in a subject's folder
    eeg_example: str  # one such file, for a message
    eeg_download_size: str  # of one subject

    def __init__(self, settings: DatasetSettings, receipts: Receipts) -> None:
        super().__init__(settings, receipts)
        knows_its_inputs = any(
            (self.root / path).exists() for path in (RECEIPTS, PULLED_RECEIPTS, self.folder)
        )
        if (self.root / "dvc.lock").exists() and not knows_its_inputs:
            raise SimonError(
                "This clone has no artifacts yet. Run `dvc pull`, or delete dvc.lock to start afresh."
            )

    @abstractmethod
    def eeg_downloads(self, subject: str) -> tuple[Download, ...]:
        """Return a published subject's files."""

    @abstractmethod
    def check_eeg_files(self, folder: Path) -> None:
        """Raise if a subject's folder lacks one of its files."""

    def subjects(self) -> list[str]:
        """Return the subjects that the user brought or, if all so far were downloaded, all the published."""
        folders = (self.root / self.folder).glob("sub-*")
        present = {path.name for path in folders if path.is_dir() or path.is_symlink()}
        if present:
            return self.receipts.subjects(
                self.name, self._subjects_among(present, self.receipts.only_pulled())
            )
        last_present = self.receipts.subjects(self.name)
        return last_present or self._subjects_among(set(), set(self.receipts.entries))

    def _subjects_among(self, folder_names: set[str], source_names: set[str]) -> list[str]:
        """Return the subjects that have a folder or a recorded source, or else all the published ones."""
        names = folder_names | {name.removeprefix(f"{self.name}/") for name in source_names}
        subjects = sorted(name for name in names if re.fullmatch(f"sub-{NAME_PATTERN}", name))
        if all(self.receipts.was_downloaded(f"{self.name}/{subject}") for subject in subjects):
            return PUBLISHED_SUBJECTS
        return subjects

    def image_sources(self) -> dict[str, Source]:
        return {split: self.images(split) for split in SPLITS}

    def eeg_sources(self, subject: str) -> dict[str, Source]:
        # An event's code is a position among the images' names, so the epochs depend on those names.
        image_names = {
            split: source.model_copy(update={"names_only": True})
            for split, source in self.image_sources().items()
        }
        return image_names | {RECORDINGS: self.recordings(subject)}

    def images(self, split: Split) -> Source:
        """Return the source of a split's images, in whichever of its possible folders is there."""
        published_name = IMAGE_FOLDERS[split][0]
        present = (name for name in IMAGE_FOLDERS[split] if (self.root / self.folder / name).is_dir())
        download, size = IMAGE_DOWNLOADS[split]
        return Source(
            name=f"{self.name}/{published_name}",
            dataset=self.name,
            path=f"{self.folder}/{next(present, published_name)}",
            pattern=IMAGE_PATTERN,
            downloads=(download,),
            download_size=size,
            simulated=self.simulated,
        )

    def recordings(self, subject: str) -> Source:
        """Return the source of a subject's EEG."""
        is_published = subject in PUBLISHED_SUBJECTS
        return Source(
            name=f"{self.name}/{subject}",
            dataset=self.name,
            path=f"{self.folder}/{subject}",
            pattern=self.eeg_pattern,
            downloads=self.eeg_downloads(subject) if is_published else (),
            download_size=self.eeg_download_size if is_published else "",
            simulated=self.simulated,
        )

    @classmethod
    def list_stimuli(cls, root: Path, split: str, source: Source) -> list[Stimulus]:
        paths = {image_id(split, name): path for name, path in source.files(root).items()}
        return [Stimulus(image, split, concept_of(image), path) for image, path in paths.items()]

    @classmethod
    def check_settings(cls, settings: Settings) -> None:
        super().check_settings(settings)
        for channels in (settings.intra.channels, settings.inter.channels):
            if isinstance(channels, list):
                for name in channels:
                    spelled(name, ORDER)  # It raises for a channel that the cap lacks.

    def validate(self, settings: Settings, findings: "Findings") -> None:
        super().validate(settings, findings)
        findings.found.append("The recordings' content is checked when their epochs are cut.")

    def needs_download(self, source: Source) -> bool:
        folder = self.root / source.path
        holds_eeg = source.pattern == self.eeg_pattern
        if source.files(self.root):
            if holds_eeg:
                self.check_eeg_files(folder)
            return False
        for path in (folder.parent.parent, folder.parent, folder):
            if path.is_symlink() and not path.exists():
                raise SimonError(f"{path} links to {path.readlink()}, which is not there.")
        if folder.is_dir() and any(folder.iterdir()):
            example = self.eeg_example if holds_eeg else _IMAGE_EXAMPLE
            raise SimonError(f"{source.path} has no file like {example}.")
        self._refuse_a_needless_download(source)
        return True

    def _refuse_a_needless_download(self, source: Source) -> None:
        """Raise if the published files are not the ones that are missing, or if the user has them already."""
        if source.key != source.download_key:
            raise SimonError(
                f"{source.path} is missing. Put those files back or, to download the published ones in their "
                f"place, delete the entry {source.name} from {RECEIPTS} and {PULLED_RECEIPTS}."
            )
        if not source.downloads or self.simulated or self._has_other_images():
            raise SimonError(
                f"{source.path} is missing, and THINGS-EEG2 has no download that fits your files."
            )
        if misplaced := self._find_misplaced(self.root / source.path):
            raise SimonError(
                f"{source.path} is missing, but there is {misplaced.relative_to(self.root)}. "
                "Move or unpack it there, or check `dataset.name`. "
                f"To download all the same, make the empty folder {source.path}."
            )

    def _find_misplaced(self, folder: Path) -> Path | None:
        """Return a folder or archive of an absent folder's name that the user put elsewhere in the inputs."""
        if folder.exists():  # An empty folder asks for the download.
            return None
        inputs = self.root / INPUTS
        for parents in ("", "*/", "*/*/"):
            for suffix in ("", ".zip"):
                for path in inputs.glob(f"{parents}{folder.name}{suffix}"):
                    name = path.relative_to(inputs).as_posix()
                    if "/." not in name and not self.receipts.was_downloaded(name):
                        return path
        return None

    def _has_other_images(self) -> bool:
        """Return whether the user brought another number of images than was published."""
        for split, source in self.image_sources().items():
            count = len(source.files(self.root))
            if count not in (0, PUBLISHED_IMAGES[split]) and not self.receipts.was_downloaded(source.name):
                return True
        return False


def _image_ids(root: Path, sources: Mapping[str, Source]) -> dict[Split, list[str]]:
    return {split: [image_id(split, name) for name in sources[split].files(root)] for split in SPLITS}


class RawThingsEEG2(_ThingsEEG2):
    """The continuous recordings, as their authors published them."""

    name = "things-eeg2"
    eeg_pattern = f"ses-{VISIBLE}/{_any_of(RAW_FILES)}"
    eeg_example = f"ses-01/{RAW_FILES['train'][0]}"
    eeg_download_size = "10 GB, 15 GB unpacked"

    def eeg_downloads(self, subject: str) -> tuple[Download, ...]:
        return raw_downloads(subject)

    def check_eeg_files(self, folder: Path) -> None:
        raw_sessions(folder)

    def epoch_settings(self, epochs: Epochs) -> dict[str, Any]:
        return {
            "repetitions": epochs.repetitions(usual_train=2, usual_test=20),
            **epochs.cleaning(is_automatic=False),
        }

    @classmethod
    def open_subject(cls, root: Path, sources: Mapping[str, Source], settings: dict[str, Any]) -> "Subject":
        from simon.datasets.things_eeg2.raw import RawSubject

        return RawSubject(root / sources[RECORDINGS].path, _image_ids(root, sources), settings)


class PreprocessedThingsEEG2(_ThingsEEG2):
    """The trials as other projects have cut and whitened them."""

    name = "things-eeg2-preprocessed"
    is_whitened = True
    eeg_pattern = _any_of(PREPROCESSED_FILES)
    eeg_example = PREPROCESSED_FILES["train"][0]
    eeg_download_size = "2.6 GB"

    def eeg_downloads(self, subject: str) -> tuple[Download, ...]:
        return preprocessed_downloads(subject)

    def check_eeg_files(self, folder: Path) -> None:
        split_files(folder, PREPROCESSED_FILES)

    @classmethod
    def check_settings(cls, settings: Settings) -> None:
        super().check_settings(settings)
        if settings.epochs.changes_the_eeg:
            raise SimonError(f"{cls.name} is already cut and whitened, so `epochs` cannot change.")

    def epoch_settings(self, epochs: Epochs) -> dict[str, Any]:
        return {}

    def window_obstacle(self, window: Sequence[float]) -> str | None:
        start, stop = window
        if start < 0 or stop > 1:
            return "the preprocessed recordings hold only 0 to 1 s"
        return None

    @classmethod
    def open_subject(cls, root: Path, sources: Mapping[str, Source], settings: dict[str, Any]) -> "Subject":
        from simon.datasets.things_eeg2.preprocessed import PreprocessedSubject

        return PreprocessedSubject(root / sources[RECORDINGS].path, _image_ids(root, sources))

    @classmethod
    def cutting_bytes(cls, root: Path, sources: Mapping[str, Source], settings: dict[str, Any]) -> float:
        sizes = memory.file_sizes(root, sources[RECORDINGS])
        if any(name.endswith(".pt") for name in sizes):
            return memory.LIBRARIES_BYTES + _COPIES_OF_A_TORCH_FILE * memory.largest_file_bytes(sizes)
        return super().cutting_bytes(root, sources, settings)
