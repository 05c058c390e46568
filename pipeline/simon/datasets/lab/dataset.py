"""A lab's own data set under data/inputs/: a table of events, or BIDS."""

from abc import abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simon.datasets.companions import recording_files
from simon.datasets.dataset import Dataset, Stimulus
from simon.datasets.lab.bids import STIMULI, event_files, inherited_sidecars, read_bids_events
from simon.datasets.lab.design import Design, design_of
from simon.datasets.lab.events import Event, Study
from simon.datasets.lab.table import TABLE, read_event_table
from simon.datasets.layout import SPLITS
from simon.errors import SimonError
from simon.files import digest, read_json, stamp, write_json
from simon.inputs.receipts import Receipts
from simon.inputs.sources import LISTINGS, Source, write_listing
from simon.settings import DatasetSettings, Epochs, Settings

if TYPE_CHECKING:
    from simon.datasets.findings import Findings
    from simon.datasets.subject import Subject

_SHOWN_PROBLEMS = 10
_READING_SETTINGS = {"montage", "ignore_channels", "reader_options"}
_MEMORY_VERSION = 2  # raise it when the same tables come to give other listings
_DESIGN = "design"
_NO_FILE = "(?!)"
_Listings = dict[str, dict[str, Any]]  # by a source's name, its fields that follow from the events


class _LabDataset(Dataset):
    """Its keys follow from the events and files, and not from how the table was saved."""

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
        for copy, original in self._copies(self._image_listings(study)):
            study.report(f"{study.place_of(copy)}: {copy} is a copy of {original}, and so in both splits.")
        return study

    def subjects(self) -> list[str]:
        present = sorted(name.removeprefix("eeg/") for name in self._listings if name.startswith("eeg/"))
        return self.receipts.subjects(self._label, present)

    def image_sources(self) -> dict[str, Source]:
        return {split: self._source(f"{split}_images", self._listings) for split in SPLITS}

    def eeg_sources(self, subject: str) -> dict[str, Source]:
        if not self._is_absent and f"eeg/{subject}" not in self._listings:
            raise SimonError(f"{self.folder} has no events of {subject}.")
        return {"recordings": self._source(f"eeg/{subject}", self._listings)}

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
        counts = listed.get("epoch_counts", {})
        recordings = {
            file: open_recording(root / source.path, file, counts.get(file), listed["is_bids"], settings)
            for file in sorted({event.recording for event in events})
        }
        return LabSubject(name, events, recordings, settings)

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
        if not self._is_absent:
            self.receipts.remember(name, self._listings[_DESIGN])
        recorded = self.receipts.entries.get(name)
        return Design.model_validate(recorded) if recorded else None

    @cached_property
    def _is_absent(self) -> bool:
        """As in a clone, which plans from the keys that were recorded."""
        return (
            not (self.root / self.folder).exists() and f"{self._label}/test_images" in self.receipts.entries
        )

    def _source(self, name: str, listings: _Listings) -> Source:
        fields = {
            "name": f"{self._label}/{name}",
            "path": self.folder,
            "dataset": self.name,
            "simulated": self.simulated,
        }
        return Source.model_validate({**fields, "pattern": _NO_FILE, **listings.get(name, {})})

    @cached_property
    def _listings(self) -> _Listings:
        """A million events take seconds to read, so they are remembered until a table or folder changes."""
        if self._is_absent:
            return {}
        memory, folder = self.root / LISTINGS / f"{self._label}.json", self.root / self.folder
        tables = {str(path.relative_to(folder)): stamp(path) for path in self.tables()}
        with suppress(OSError, SimonError):
            known = read_json(memory)
            is_same = (
                known.get("version") == _MEMORY_VERSION
                and known["tables"] == tables
                and all(stamp(folder / n) == s for n, s in known["watched"].items())
            )
            if is_same and not self._copies(known["listings"]):
                return dict(known["listings"])
        if problems := self.study.problems:
            more = f" These are the first {_SHOWN_PROBLEMS}." * (len(problems) > _SHOWN_PROBLEMS)
            heading = f"{self.folder} has faults, of which `simon validate` finds all.{more}"
            raise SimonError("\n".join([heading, *problems[:_SHOWN_PROBLEMS]]))
        listings = self._image_listings(self.study)
        listings[_DESIGN] = design_of(self.study).model_dump()
        listings |= {f"eeg/{name}": self._eeg_listing(sorted(own)) for name, own in self.study.events.items()}
        files = [*self.study.images, *self.study.recordings]
        watched = {str(parent) for name in files for parent in Path(name).parents}
        watched |= set(self.study.recordings)
        stamps = {name: stamp(folder / name) for name in sorted(watched)}
        write_json(
            memory, {"version": _MEMORY_VERSION, "tables": tables, "watched": stamps, "listings": listings}
        )
        return listings

    def _image_listings(self, study: Study) -> _Listings:
        listings = {}
        for split in SPLITS:
            events = (event for own in study.events.values() for event in own if event.split == split)
            concepts = dict(sorted({event.image: event.concept for event in events}.items()))
            listings[f"{split}_images"] = {
                "listing": write_listing(self.root, list(concepts), concepts=concepts)
            }
        return dict(listings)

    def _eeg_listing(self, events: list[Event]) -> dict[str, Any]:
        recordings = {event.recording for event in events}
        finders = (recording_files, *[inherited_sidecars] * (self.is_bids))
        files = sorted(
            {file for name in recordings for find in finders for file in find(self.study.folder, name)}
        )
        content: dict[str, Any] = {"events": events, "is_bids": self.is_bids}
        if counts := {name: count for name, count in self.study.epoch_counts.items() if name in recordings}:
            content["epoch_counts"] = counts
        return {
            "listing": write_listing(self.root, files, **content),
            "image_counts": [
                len({event.image for event in events if event.split == split}) for split in SPLITS
            ],
        }

    def _copies(self, listings: _Listings) -> list[tuple[str, str]]:
        """Each test image that has the bytes of a training image, and that image."""
        train, test = (self.receipts.hashes(self._source(f"{split}_images", listings)) for split in SPLITS)
        originals = {content: name for name, content in train.items()}
        return [
            (name, originals[own]) for name, own in test.items() if own in originals and name not in train
        ]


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
