"""The interface of a data set. Planning uses it, so it imports neither NumPy nor MNE."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from simon.artifacts.receipts import Receipts
from simon.artifacts.sources import Source
from simon.config.settings import DatasetSettings, Epochs, Settings
from simon.datasets.layout import SIMULATED_MARK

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
