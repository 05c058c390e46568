"""A lab's own data set under data/inputs/: a table of events, or BIDS."""

import hashlib
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from simon.artifacts.receipts import Receipts
from simon.artifacts.sources import LISTINGS, Source
from simon.config.settings import DatasetSettings, Epochs, Settings
from simon.core.errors import MissingInputError, SimonError, join_names
from simon.core.files import digest, stamp
from simon.datasets.common import memory
from simon.datasets.common.layout import BOTH, RECORDINGS, SPLITS
from simon.datasets.dataset import READING_SETTINGS, Dataset, Stimulus
from simon.datasets.lab.bids import STIMULI, event_files, read_bids_events
from simon.datasets.lab.design import Design
from simon.datasets.lab.folds import fold_problems, split_by_fold
from simon.datasets.lab.listings import Listings, SubjectListing, list_study, list_study_images
from simon.datasets.lab.memory import recordings_bytes
from simon.datasets.lab.study import Study
from simon.datasets.lab.table import TABLE, read_event_table
from simon.datasets.things_eeg2.layout import PUBLISHED_IMAGES

if TYPE_CHECKING:
    from simon.datasets.common.findings import Findings
    from simon.datasets.subject import Subject

_SHOWN_PROBLEMS = 10
_MATCHES_NO_FILE = "(?!)"  # A source without a listing then has no files.
_EMPTY_FILE_HASH = hashlib.sha256().hexdigest()


class _LabDataset(Dataset):
    """What the two forms share. Keys follow from the events and files, and not from how a table was saved."""

    accepted_settings = frozenset({"folds", "columns", "select", *READING_SETTINGS})
    assumed_images = PUBLISHED_IMAGES  # Few labs show more.
    is_bids: bool
    image_folder: str  # where an image's path starts from, within the data set's folder
    expected_events: str  # what a data set without events lacks, for a message

    def __init__(self, settings: DatasetSettings, receipts: Receipts) -> None:
        super().__init__(settings, receipts)
        # Other columns or rows are another study, whose keys are recorded under other names.
        self._study_name = self.name
        if table_settings := settings.model_dump(include={"columns", "select"}, exclude_defaults=True):
            self._study_name = f"{self.name}-{digest(table_settings)}"

    @abstractmethod
    def tables(self) -> list[Path]:
        """Return the tables of events that are present."""

    @abstractmethod
    def read_events(self, study: Study) -> None:
        """Add the events of every table to the study."""

    def subjects(self) -> list[str]:
        present = sorted(self._listings.image_counts) if self._listings else None
        return self.receipts.subjects(self._study_name, present)

    def image_sources(self) -> dict[str, Source]:
        listings = self._listings.images if self._listings else {}
        labels = self._design.image_labels if self._design else SPLITS
        return {label: self._image_source(label, listings.get(label, "")) for label in labels}

    def eeg_sources(self, subject: str) -> dict[str, Source]:
        name = f"eeg/{subject}"
        if not self._listings:
            return {RECORDINGS: self._source(name)}
        if messages := self._listings.missing.get(subject):
            raise MissingInputError("\n".join(messages[:_SHOWN_PROBLEMS]))
        if subject not in self._listings.eeg:
            raise SimonError(f"{self.folder} has no events of {subject}.")
        return {
            RECORDINGS: self._source(name, self._listings.eeg[subject], self._listings.image_counts[subject])
        }

    @classmethod
    def list_stimuli(cls, root: Path, split: str, source: Source) -> list[Stimulus]:
        listed = source.listed(root)
        files = source.files(root)
        # An image's id is its path, except in a gallery, whose listing gives ids of its own.
        ids = listed.get("ids", list(files))
        columns = zip(ids, listed["concepts"].values(), files.values(), strict=True)
        return [Stimulus(image, split, concept, path) for image, concept, path in columns]

    @classmethod
    def open_subject(cls, root: Path, sources: Mapping[str, Source], settings: dict[str, Any]) -> "Subject":
        from simon.datasets.lab.subject import LabSubject, open_recording

        source = sources[RECORDINGS]
        listing = SubjectListing.read(root, source)
        events = listing.events
        if listing.dealing_order:
            # The model that is saved has no fold, and is trained on every event.
            fold, folds = settings.get("fold"), settings.get("folds", 1)
            events = split_by_fold(events, listing.dealing_order, fold, folds)
        recordings = {
            file: open_recording(
                root / source.path, file, listing.epoch_counts.get(file), listing.is_bids, settings
            )
            for file in sorted({event.recording for event in events})
        }
        subject = PurePosixPath(source.name).name
        return LabSubject(subject, events, recordings, settings)

    def epoch_settings(self, epochs: Epochs) -> dict[str, Any]:
        settings = super().epoch_settings(epochs)
        if self._design is None:
            # Only the first release has seen the inputs, and `auto` stands for no cleaning, as it did there.
            return {name: value for name, value in settings.items() if value != "auto"}
        return settings

    @property
    def folds(self) -> int | None:
        if self._design is None or self._design.has_split:
            return None
        return self.settings.folds

    def inter_obstacle(self, subject: str, others: Sequence[str]) -> str | None:
        counterbalanced = self._design.counterbalanced.get(subject, []) if self._design else []
        if names := [name for name in counterbalanced if name in others]:
            return f"some test images of {subject} are training images of {join_names(names)}"
        return None

    def needs_download(self, source: Source) -> bool:
        if not source.listing:
            raise SimonError(f"{self.folder} is missing. Put those files back.")
        return False

    def validate(self, settings: Settings, findings: "Findings") -> None:
        from simon.datasets.lab.validation import validate_study

        # This class's own `epoch_settings` reads the design, which would raise at the first fault.
        epoch_settings = super().epoch_settings(settings.epochs)
        validate_study(self.study, self.is_bids, settings, epoch_settings, findings)

    def count_training_images(self) -> int | None:
        return self._design.training_images if self._design else None

    @classmethod
    def cutting_bytes(cls, root: Path, sources: Mapping[str, Source], settings: dict[str, Any]) -> float:
        return memory.LIBRARIES_BYTES + recordings_bytes(root, sources[RECORDINGS], settings["window"])

    @cached_property
    def study(self) -> Study:
        """The events, read afresh, with all their problems."""
        study = Study(self.root / self.folder, self.settings, self.image_folder)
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
        risk = (
            "and so in both splits" if study.has_split else "but of another concept, so folds would share it"
        )
        for copy, original in self._copies(list_study_images(self.root, study), study.has_split):
            study.report(f"{study.place_of(copy)}: {copy} is a copy of {original}, {risk}.")
        return study

    @cached_property
    def _design(self) -> Design | None:
        """The study's design, which is recorded for when the inputs are absent.

        It is None if they are absent and only the first release, which recorded no design, has seen them.
        """
        name = f"{self._study_name}/design"
        if self._listings:
            self.receipts.remember(name, self._listings.design.model_dump())
        recorded = self.receipts.entries.get(name)
        return Design.model_validate(recorded) if recorded else None

    @cached_property
    def _listings(self) -> Listings | None:
        """The study's listings, or None in a clone without the inputs, which plans from the recorded keys."""
        folder = self.root / self.folder
        if not folder.exists() and self._was_recorded():
            return None
        path = self.root / LISTINGS / f"{self._study_name}-{self.settings.folds}.json"
        table_stamps = {str(table.relative_to(folder)): stamp(table) for table in self.tables()}
        saved = Listings.load_if_current(path, folder, table_stamps)
        # An image can be overwritten with a copy while its folder's stamp stays the same.
        if saved and not any(self._copies(saved.images, saved.design.has_split)):
            return saved
        self._refuse_a_faulty_study()
        listings = list_study(self.root, self.study, self.is_bids, table_stamps)
        listings.save(path)
        return listings

    def _was_recorded(self) -> bool:
        """Return whether data/inputs.json knows of any of this study's sources."""
        return any(name.startswith(f"{self._study_name}/") for name in self.receipts.entries)

    def _refuse_a_faulty_study(self) -> None:
        if problems := self.study.problems:
            heading = f"{self.folder} has faults, of which `simon validate` finds all."
            if len(problems) > _SHOWN_PROBLEMS:
                heading += f" These are the first {_SHOWN_PROBLEMS}."
            raise SimonError("\n".join([heading, *problems[:_SHOWN_PROBLEMS]]))

    def _image_source(self, label: str, listing: str) -> Source:
        return self._source(f"{label}_images", listing)

    def _source(self, name: str, listing: str = "", image_counts: tuple[int, ...] = ()) -> Source:
        return Source(
            name=f"{self._study_name}/{name}",
            path=self.folder,
            dataset=self.name,
            simulated=self.simulated,
            pattern=_MATCHES_NO_FILE,
            listing=listing,
            image_counts=image_counts,
        )

    def _copies(self, image_listings: Mapping[str, str], has_split: bool) -> Iterator[tuple[str, str]]:
        """Yield each image with one that has its bytes, where one could be trained on and one tested."""
        images_by_hash = defaultdict(list)
        groups: dict[str, str] = {}  # The images of a group are always trained on, or tested, together.
        for label in (*SPLITS, BOTH):
            if label not in image_listings:
                continue
            source = self._image_source(label, image_listings[label])
            hashes = self.receipts.hashes(source)
            for image, checksum in hashes.items():
                images_by_hash[checksum].append(image)
            if label != BOTH:
                groups |= dict.fromkeys(hashes, label)
            elif has_split:  # Each subject has a split of its own, so each image is a group.
                groups |= {image: image for image in hashes}
            else:  # Folds keep a concept together.
                groups |= source.listed(self.root)["concepts"]
        images_by_hash.pop(_EMPTY_FILE_HASH, None)  # Those are reported as unreadable.
        for original, *copies in images_by_hash.values():
            for copy in copies:
                if groups[copy] != groups[original]:
                    yield copy, original


class TableDataset(_LabDataset):
    """A study whose events are in one table."""

    name = "recordings"
    is_bids = False
    image_folder = ""
    expected_events = f"{TABLE} with a row of a trial"

    def tables(self) -> list[Path]:
        return list((self.root / self.folder).glob(TABLE))

    def read_events(self, study: Study) -> None:
        read_event_table(study)


class BidsDataset(_LabDataset):
    """A study in BIDS."""

    name = "bids"
    is_bids = True
    image_folder = STIMULI
    expected_events = "sub-*/eeg/*_events.tsv with a trial whose stim_file is an image"

    def tables(self) -> list[Path]:
        return event_files(self.root / self.folder)

    def read_events(self, study: Study) -> None:
        read_bids_events(study)
