"""The interface of a data set. Planning uses it, so it imports neither NumPy nor MNE."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from simon.artifacts.receipts import Receipts
from simon.artifacts.sources import Source
from simon.config.settings import DatasetSettings, Epochs, Settings
from simon.datasets import memory
from simon.datasets.layout import SIMULATED_MARK, SPLITS

if TYPE_CHECKING:
    from simon.datasets.findings import Findings
    from simon.datasets.subject import Subject


class Stimulus(NamedTuple):
    image: str  # its id
    split: str
    concept: str
    path: str


class Dataset(ABC):
    """The files under data/inputs/<name>/, and how they are read.

    An instance serves planning. A job never reads params.yaml, so it calls only the static methods, with
    the sources and settings that its order holds.
    """

    is_benchmark = False  # whether the paper's published figures are of this data set
    is_whitened = False  # whether its files were cut and whitened by others
    # How many images the estimates assume for a split whose files are absent.
    assumed_images: ClassVar[Mapping[str, int]] = {}

    def __init__(self, settings: DatasetSettings, receipts: Receipts) -> None:
        self.settings, self.name = settings, settings.name
        self.receipts, self.root = receipts, receipts.root
        self.folder = f"data/inputs/{self.name}"
        self.simulated = (self.root / self.folder / SIMULATED_MARK).exists()

    @classmethod  # noqa: B027 - Most data sets take any settings.
    def check_settings(cls, settings: Settings) -> None:
        """Raise if a setting does not apply to this data set."""

    @abstractmethod
    def subjects(self) -> list[str]: ...

    @abstractmethod
    def image_sources(self) -> dict[str, Source]:
        """Return the sources of the stimuli, by the split that their images are labelled with."""

    @abstractmethod
    def eeg_sources(self, subject: str) -> dict[str, Source]:
        """Return the sources of a subject's epochs. The one called `recordings` holds the EEG."""

    @abstractmethod
    def needs_download(self, source: Source) -> bool:
        """Return whether a source that a job will read is absent. Raise if it cannot be had."""

    @abstractmethod
    def count_training_images(self) -> int | None:
        """Return how many images can be trained on, or None if that is not known."""

    @abstractmethod
    def epoch_settings(self, epochs: Epochs) -> dict[str, Any]:
        """Return what, beside the channels and the window, decides a subject's epochs and their key."""

    @property
    def folds(self) -> int | None:
        """How many folds it is cross-validated over, or None if it has a split of its own."""
        return None

    def inter_obstacle(self, subject: str, others: Sequence[str]) -> str | None:
        """Return why a model of the others cannot be tested on this subject, if it cannot."""
        return None

    def window_obstacle(self, window: Sequence[float]) -> str | None:
        """Return why no epochs of this window can be had, if that is known without reading them."""
        return None

    @abstractmethod
    def validate(self, settings: Settings, findings: "Findings") -> None:
        """Add what the data set holds, and all that is wrong with it, to the findings."""

    @staticmethod
    @abstractmethod
    def list_stimuli(root: Path, split: str, source: Source) -> list[Stimulus]:
        """Return the images of one of `image_sources`."""

    @staticmethod
    @abstractmethod
    def open_subject(root: Path, sources: Mapping[str, Source], settings: dict[str, Any]) -> "Subject":
        """Return the reader of the trials behind one artifact of epochs."""

    @classmethod
    def count_images(cls, root: Path, sources: Mapping[str, Source]) -> dict[str, int]:
        """Return the number of images in each split, given `image_sources` or a subject's `eeg_sources`."""
        counts: dict[str, int] = {}
        for label, source in sources.items():
            if label == "recordings":
                for split, count in zip(SPLITS, source.image_counts or (0, 0), strict=True):
                    counts.setdefault(split, count)
            else:
                counts[label] = _count_files(root, source) or cls.assumed_images.get(label, 0)
        return counts

    @staticmethod
    def cutting_bytes(root: Path, sources: Mapping[str, Source], settings: dict[str, Any]) -> float:
        """Return an upper bound on the memory of the job that cuts a subject's trials.

        By default, one file at a time is read whole.
        """
        sizes = memory.file_sizes(root, sources["recordings"])
        return memory.LIBRARIES_BYTES + memory.COPIES_OF_A_FILE * memory.largest_file_bytes(sizes)


@cache
def _count_files(root: Path, source: Source) -> int:
    return len(source.files(root))
