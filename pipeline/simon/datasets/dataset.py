"""The interface of a data set. Planning uses it, so it imports neither NumPy nor MNE."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from simon.artifacts.receipts import Receipts
from simon.artifacts.sources import Source
from simon.config.settings import DatasetSettings, Epochs, Settings
from simon.core.errors import SimonError
from simon.datasets.common import memory
from simon.datasets.common.layout import INPUTS, RECORDINGS, SIMULATED_MARK, SPLITS

if TYPE_CHECKING:
    from simon.datasets.common.findings import Findings
    from simon.datasets.subject import Subject

# The settings under `dataset` that say how a recording's file is read.
READING_SETTINGS = {"montage", "ignore_channels", "reader_options"}


class Stimulus(NamedTuple):
    image: str  # its id, by which trials name it
    split: str
    concept: str
    path: str


class Dataset(ABC):
    """The files under data/inputs/<name>/, and how they are read.

    A subclass gives its `name` and the five abstract methods, and has a line in `registry.py`. Everything
    else has a default. `FolderDataset` supplies those five for files that lie in the usual folders.

    An instance serves planning: it describes its files as sources, whose content becomes the keys of the
    stimuli and the epochs. A job never reads params.yaml, so it calls only the class's own methods, with the
    sources and settings that were planned for it.
    """

    name: ClassVar[str]  # what `dataset.name` calls it, in lower case
    is_benchmark = False  # whether the paper's published figures are of this data set
    is_whitened = False  # whether its files were cut and whitened by others
    # The settings under `dataset`, beside `name`, that apply to it. Any other is refused.
    accepted_settings: ClassVar[frozenset[str]] = frozenset()
    # How many images the estimates assume for a split whose files are absent.
    assumed_images: ClassVar[Mapping[str, int]] = {}

    def __init__(self, settings: DatasetSettings, receipts: Receipts) -> None:
        self.settings = settings
        self.receipts = receipts
        self.root = receipts.root
        self.folder = f"{INPUTS}/{self.name}"  # from the workspace
        self.simulated = (self.root / self.folder / SIMULATED_MARK).exists()

    # What every data set must say.

    @abstractmethod
    def subjects(self) -> list[str]:
        """Return the subjects' names, in order."""

    @abstractmethod
    def image_sources(self) -> dict[str, Source]:
        """Return the sources of the stimuli, by the split that their images are labelled with."""

    @abstractmethod
    def eeg_sources(self, subject: str) -> dict[str, Source]:
        """Return the sources of a subject's epochs.

        The one called `recordings` holds the EEG. Any other holds images, and is called by their split.
        """

    @classmethod
    @abstractmethod
    def list_stimuli(cls, root: Path, split: str, source: Source) -> list[Stimulus]:
        """Return the images of one of `image_sources`."""

    @classmethod
    @abstractmethod
    def open_subject(cls, root: Path, sources: Mapping[str, Source], settings: dict[str, Any]) -> "Subject":
        """Return the reader of one subject's trials.

        `sources` are the subject's `eeg_sources`. `settings` has the `window` and the `epoch_settings`.
        """

    # Its settings and its design.

    @classmethod
    def check_settings(cls, settings: Settings) -> None:
        """Raise if a setting does not apply to this data set."""
        refused = settings.dataset.model_dump(exclude={"name", *cls.accepted_settings}, exclude_defaults=True)
        if refused:
            raise SimonError(f"dataset: {min(refused)} is for your own recordings, and not for {cls.name}.")

    def epoch_settings(self, epochs: Epochs) -> dict[str, Any]:
        """Return what, beside the channels and the window, decides a subject's epochs and their key.

        By default every repetition is kept, and `auto` turns the filter and the rejection on. A setting at
        its default stays out, so that adding one changes no key.
        """
        return {
            "repetitions": epochs.repetitions(usual_train=None, usual_test=None),
            **self.settings.model_dump(include=READING_SETTINGS, exclude_defaults=True),
            **epochs.model_dump(include={"overlapping"}, exclude_defaults=True),
            **epochs.cleaning(is_automatic=True),
        }

    @property
    def folds(self) -> int | None:
        """The number of folds that it is cross-validated over, or None if it has a split of its own."""
        return None

    def inter_obstacle(self, subject: str, others: Sequence[str]) -> str | None:
        """Return why a model of the others cannot be tested on this subject, if it cannot."""
        return None

    def window_obstacle(self, window: Sequence[float]) -> str | None:
        """Return why no epochs of this window can be had, if that is known without reading them."""
        return None

    # Its files.

    def needs_download(self, source: Source) -> bool:
        """Return whether a source that a job will read is absent. Raise if it cannot be had."""
        if source.files(self.root):
            return False
        # A source with another key was the user's own files, which a download would not bring back.
        if not source.downloads or source.key != source.download_key:
            raise SimonError(f"{source.path} is missing, or has no file that {self.name} reads.")
        return True

    def validate(self, settings: Settings, findings: "Findings") -> None:
        """Add what the data set holds, and all that is wrong with it, to the findings.

        By default, each source must be there or have a download, and each image must be readable and no copy.
        """
        image_sources = self.image_sources()
        recordings = [self.eeg_sources(name)[RECORDINGS] for name in settings.subjects or self.subjects()]
        for source in [*image_sources.values(), *recordings]:
            identified = self.receipts.identify(source)
            with findings.noting_errors():
                if self.needs_download(identified):
                    findings.found.append(f"{source.path}: to be downloaded")
                else:
                    findings.found.append(f"{source.path}: {len(source.files(self.root)):,} files")
        stimuli = []
        for split, source in image_sources.items():
            stimuli += self.list_stimuli(self.root, split, source)
        findings.check_images(stimuli, places={})

    # Its size.

    def count_training_images(self) -> int | None:
        """Return how many images can be trained on, or None if that is not known.

        Downloaded images are not counted, so that a run has one key before and after their download.
        """
        images = self.receipts.identify(self.image_sources()["train"])
        if images.key == images.download_key:
            return None
        return self.receipts.count_files(images)

    @classmethod
    def count_images(cls, root: Path, sources: Mapping[str, Source]) -> dict[str, int]:
        """Return the number of images in each split, given `image_sources` or a subject's `eeg_sources`."""
        counts: dict[str, int] = {}
        for label, source in sources.items():
            if label == RECORDINGS:
                for split, count in zip(SPLITS, source.image_counts or (0, 0), strict=True):
                    counts.setdefault(split, count)
            else:
                counts[label] = _count_files(root, source) or cls.assumed_images.get(label, 0)
        return counts

    @classmethod
    def cutting_bytes(cls, root: Path, sources: Mapping[str, Source], settings: dict[str, Any]) -> float:
        """Return an upper bound on the memory of the job that cuts a subject's trials.

        By default, one file at a time is read whole.
        """
        sizes = memory.file_sizes(root, sources[RECORDINGS])
        return memory.LIBRARIES_BYTES + memory.COPIES_OF_A_FILE * memory.largest_file_bytes(sizes)


@cache
def _count_files(root: Path, source: Source) -> int:
    return len(source.files(root))
