"""A lab's own data set under data/inputs/: a table of events, or BIDS."""

import hashlib
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simon.artifacts.receipts import Receipts
from simon.artifacts.sources import LISTINGS, Source
from simon.config.settings import DatasetSettings, Epochs, Settings
from simon.core.errors import MissingInputError, SimonError, join_names
from simon.core.files import digest, stamp
from simon.datasets import memory
from simon.datasets.dataset import Dataset, Stimulus
from simon.datasets.lab.bids import STIMULI, event_files, read_bids_events
from simon.datasets.lab.design import BOTH, Design
from simon.datasets.lab.events import Event, Study
from simon.datasets.lab.folds import fold_problems, split_by_fold
from simon.datasets.lab.listings import Listings, list_study, list_study_images, recall
from simon.datasets.lab.memory import recordings_bytes
from simon.datasets.lab.table import TABLE, read_event_table
from simon.datasets.layout import SPLITS
from simon.datasets.things_eeg2.layout import PUBLISHED_IMAGES

if TYPE_CHECKING:
    from simon.datasets.findings import Findings
    from simon.datasets.subject import Subject

_SHOWN_PROBLEMS = 10
_READING_SETTINGS = {"montage", "ignore_channels", "reader_options"}
_NO_FILE = "(?!)"
_EMPTY_FILE = hashlib.sha256().hexdigest()


class _LabDataset(Dataset):
    """Its keys follow from the events and files, and not from how the table was saved."""

    assumed_images = PUBLISHED_IMAGES  # few labs show more
    is_bids: bool
    expected_events: str  # what a data set without events lacks

    def __init__(self, settings: DatasetSettings, receipts: Receipts) -> None:
        super().__init__(settings, receipts)
        # Other columns or rows are another study, whose keys are recorded under other names.
        of_the_tables = settings.model_dump(include={"columns", "select"}, exclude_defaults=True)
        self._label = f"{self.name}-{digest(of_the_tables)}" if of_the_tables else self.name

    @abstractmethod
    def tables(self) -> list[Path]:
        """Return the tables of events that are present."""

    @abstractmethod
    def read_events(self, study: Study) -> None: ...

    @cached_property
    def study(self) -> Study:
        """The events, read afresh, with all their problems."""
        study = Study(self.root / self.folder, self.settings, STIMULI if self.is_bids else "")
        try:
            if self.tables():
                self.read_events(study)
        except SimonError as error:
            study.report(str(error))
        study.finish()
        if not study.events and not study.problems:
            study.report(f"There is no {self.folder}/{self.expected_events}.")
        if not study.has_split and not study.problems:
            for problem in fold_problems(study, self.settings.folds):
                study.report(problem)
        for copy, original in self._copies(list_study_images(self.root, study), study.has_split):
            risk = (
                "and so in both splits"
                if study.has_split
                else "but of another concept, so folds would share it"
            )
            study.report(f"{study.place_of(copy)}: {copy} is a copy of {original}, {risk}.")
        return study

    @property
    def folds(self) -> int | None:
        return self.settings.folds if self._design and not self._design.has_split else None

    def subjects(self) -> list[str]:
        return self.receipts.subjects(
            self._label, sorted(self._listings.image_counts) if self._listings else None
        )

    def image_sources(self) -> dict[str, Source]:
        listed = self._listings.images if self._listings else {}
        labels = self._design.image_labels if self._design else SPLITS
        return {label: self._source(f"{label}_images", listed.get(label, "")) for label in labels}

    def eeg_sources(self, subject: str) -> dict[str, Source]:
        if not self._listings:
            return {"recordings": self._source(f"eeg/{subject}")}
        if messages := self._listings.missing.get(subject):
            raise MissingInputError("\n".join(messages[:_SHOWN_PROBLEMS]))
        if subject not in self._listings.eeg:
            raise SimonError(f"{self.folder} has no events of {subject}.")
        listed, counts = self._listings.eeg[subject], self._listings.image_counts[subject]
        return {"recordings": self._source(f"eeg/{subject}", listed, counts)}

    def inter_obstacle(self, subject: str, others: Sequence[str]) -> str | None:
        counterbalanced = self._design.counterbalanced.get(subject, []) if self._design else []
        if names := [name for name in counterbalanced if name in others]:
            return f"some test images of {subject} are training images of {join_names(names)}"
        return None

    def count_training_images(self) -> int | None:
        return self._design.training_images if self._design else None

    def epoch_settings(self, epochs: Epochs) -> dict[str, Any]:
        return self._epoch_settings(epochs, cleans_by_default=self._design is not None)

    def _epoch_settings(self, epochs: Epochs, cleans_by_default: bool) -> dict[str, Any]:
        """A setting that changes nothing stays out, and so out of the key."""
        return {
            "repetitions": epochs.repetitions(usual_train=None, usual_test=None),
            **self.settings.model_dump(include=_READING_SETTINGS, exclude_defaults=True),
            **epochs.model_dump(include={"overlapping"}, exclude_defaults=True),
            **epochs.cleaning(is_automatic=cleans_by_default),
        }

    def validate(self, settings: Settings, findings: "Findings") -> None:
        from simon.datasets.lab.validation import validate_study

        epoch_settings = self._epoch_settings(settings.epochs, cleans_by_default=True)
        validate_study(self.study, self.is_bids, settings, epoch_settings, findings)

    @staticmethod
    def list_stimuli(root: Path, split: str, source: Source) -> list[Stimulus]:
        files, listed = source.files(root), source.listed(root)
        columns = zip(listed.get("ids", files), listed["concepts"].values(), files.values(), strict=True)
        return [Stimulus(image, split, concept, path) for image, concept, path in columns]

    @staticmethod
    def open_subject(root: Path, sources: Mapping[str, Source], settings: dict[str, Any]) -> "Subject":
        from simon.datasets.lab.subject import LabSubject, open_recording

        source = sources["recordings"]
        listed, name = source.listed(root), source.name.rpartition("/")[2]
        events = [Event(*event) for event in listed["events"]]
        if order := listed.get("dealing_order"):
            events = split_by_fold(events, order, settings.get("fold"), settings.get("folds", 1))
        counts = listed.get("epoch_counts", {})
        recordings = {
            file: open_recording(root / source.path, file, counts.get(file), listed["is_bids"], settings)
            for file in sorted({event.recording for event in events})
        }
        return LabSubject(name, events, recordings, settings)

    @staticmethod
    def cutting_bytes(root: Path, sources: Mapping[str, Source], settings: dict[str, Any]) -> float:
        return memory.LIBRARIES_BYTES + recordings_bytes(root, sources["recordings"], settings["window"])

    def needs_download(self, source: Source) -> bool:
        if not source.listing:
            raise SimonError(f"{self.folder} is missing. Put those files back.")
        return False

    @cached_property
    def _design(self) -> Design | None:
        """It is recorded, for when the inputs are absent.

        None means that only the first release has seen them. Its artifacts are then all that can be had,
        so every `auto` stands for what that release did.
        """
        name = f"{self._label}/design"
        if self._listings:
            self.receipts.remember(name, self._listings.design.model_dump())
        recorded = self.receipts.entries.get(name)
        return Design.model_validate(recorded) if recorded else None

    @cached_property
    def _listings(self) -> Listings | None:
        """None means that the inputs are absent, as in a clone, which plans from the recorded keys."""
        folder = self.root / self.folder
        if not folder.exists() and any(name.startswith(f"{self._label}/") for name in self.receipts.entries):
            return None
        saved = self.root / LISTINGS / f"{self._label}-{self.settings.folds}.json"
        tables = {str(path.relative_to(folder)): stamp(path) for path in self.tables()}
        known = recall(saved, folder, tables)
        if known and not any(self._copies(known.images, known.design.has_split)):
            return known
        if problems := self.study.problems:
            heading = f"{self.folder} has faults, of which `simon validate` finds all."
            if len(problems) > _SHOWN_PROBLEMS:
                heading += f" These are the first {_SHOWN_PROBLEMS}."
            raise SimonError("\n".join([heading, *problems[:_SHOWN_PROBLEMS]]))
        listings = list_study(self.root, self.study, self.is_bids, tables)
        listings.save(saved)
        return listings

    def _source(self, name: str, listed: str = "", image_counts: tuple[int, ...] = ()) -> Source:
        return Source(
            name=f"{self._label}/{name}",
            path=self.folder,
            dataset=self.name,
            simulated=self.simulated,
            pattern=_NO_FILE,
            listing=listed,
            image_counts=image_counts,
        )

    def _copies(self, image_listings: Mapping[str, str], has_split: bool) -> Iterator[tuple[str, str]]:
        """Yield each image with one that has its bytes, where one could be trained on and one tested."""
        alike = defaultdict(list)
        for label in filter(image_listings.get, (*SPLITS, BOTH)):
            source = self._source(f"{label}_images", image_listings[label])
            hashes = self.receipts.hashes(source)
            # Images on one side are always trained on together, or tested together.
            sides = dict.fromkeys(hashes, label)
            if label == BOTH:
                sides = (
                    {image: image for image in hashes} if has_split else source.listed(self.root)["concepts"]
                )
            for image, content in hashes.items():
                alike[content].append((image, sides[image]))
        alike.pop(_EMPTY_FILE, None)  # these are reported as unreadable
        for (original, its_side), *others in alike.values():
            yield from ((copy, original) for copy, side in others if side != its_side)


class TableDataset(_LabDataset):
    """A study whose events are in one table."""

    is_bids = False
    expected_events = f"{TABLE} with a row of a trial"

    def tables(self) -> list[Path]:
        return list((self.root / self.folder).glob(TABLE))

    def read_events(self, study: Study) -> None:
        read_event_table(study)


class BidsDataset(_LabDataset):
    """A study in BIDS."""

    is_bids = True
    expected_events = "sub-*/eeg/*_events.tsv with a trial whose stim_file is an image"

    def tables(self) -> list[Path]:
        return event_files(self.root / self.folder)

    def read_events(self, study: Study) -> None:
        read_bids_events(study)
