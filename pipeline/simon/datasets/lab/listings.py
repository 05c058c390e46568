"""A study as the lists of files, with their events or concepts, that its sources are keyed by."""

from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import BaseModel, ValidationError

from simon.artifacts.sources import Source, write_listing
from simon.core.files import package_digest, replacing, stamp
from simon.datasets.common.companions import recording_files
from simon.datasets.common.layout import SPLITS
from simon.datasets.lab.bids import inherited_sidecars
from simon.datasets.lab.design import Design, design_of, label_images
from simon.datasets.lab.events import Event, images_of
from simon.datasets.lab.folds import dealing_order
from simon.datasets.lab.study import Study


class SubjectListing(NamedTuple):
    """What a job must know of a subject's recordings, beside their files."""

    events: list[Event]
    is_bids: bool
    epoch_counts: dict[str, int]  # how many rows the table has of each file of epochs
    dealing_order: dict[str, int]  # each concept's position; empty if the events give a split

    def write(self, root: Path, files: list[str]) -> str:
        """Save it with these files, and return the listing's key."""
        content: dict[str, Any] = {"events": self.events, "is_bids": self.is_bids}
        # These two are left out where they are empty, and so leave the keys of other studies as they were.
        if self.epoch_counts:
            content["epoch_counts"] = self.epoch_counts
        if self.dealing_order:
            content["dealing_order"] = self.dealing_order
        return write_listing(root, files, **content)

    @classmethod
    def read(cls, root: Path, recordings: Source) -> Self:
        content = recordings.listed(root)
        return cls(
            events=[Event(*event) for event in content["events"]],
            is_bids=content["is_bids"],
            epoch_counts=content.get("epoch_counts", {}),
            dealing_order=content.get("dealing_order", {}),
        )


class Listings(BaseModel):
    """All that planning needs of a study.

    A million events take seconds to read, so this is saved, and used until a table or a folder changes.
    """

    version: str  # of the code that read the tables
    design: Design
    images: dict[str, str]  # the key of each listing of images, by their label
    eeg: dict[str, str]  # the key of each listing of recordings, by subject
    missing: dict[str, list[str]]  # the messages of the subjects that lack a recording, and so a listing
    image_counts: dict[str, tuple[int, ...]]  # of each subject's splits, for estimates
    tables: dict[str, str]  # each one's stamp
    watched: dict[str, str]  # the stamp of each recording, and of each folder above a file

    def save(self, path: Path) -> None:
        with replacing(path) as aside:
            aside.write_text(self.model_dump_json(), "utf-8")

    @classmethod
    def load_if_current(cls, path: Path, folder: Path, table_stamps: dict[str, str]) -> Self | None:
        """Return the saved listings, unless the code, a table or anything that they name has changed."""
        try:
            saved = cls.model_validate_json(path.read_bytes())
            stamps = {name: stamp(folder / name) for name in saved.watched}
        except (OSError, ValidationError):
            return None
        if saved.watched == stamps and saved.tables == table_stamps and saved.version == package_digest():
            return saved
        return None


def list_study(root: Path, study: Study, is_bids: bool, table_stamps: dict[str, str]) -> Listings:
    """Write every listing of a study, and return their keys with what planning needs beside them."""
    order = dealing_order(study)
    return Listings(
        version=package_digest(),
        design=design_of(study),
        images=list_study_images(root, study),
        eeg={
            subject: _list_subject(root, study, events, order, is_bids)
            for subject, events in study.events.items()
            if subject not in study.missing_recordings
        },
        missing={subject: list(messages.values()) for subject, messages in study.missing_recordings.items()},
        image_counts={subject: _count_images(study, events) for subject, events in study.events.items()},
        tables=table_stamps,
        watched=_watched_stamps(study),
    )


def list_study_images(root: Path, study: Study) -> dict[str, str]:
    """Write a listing of the images of each label, with their concepts, and return the keys by label."""
    labels = label_images(study)
    listings = {}
    for label in set(labels.values()):
        concepts = {image: study.concepts[image] for image in labels if labels[image] == label}
        listings[label] = write_listing(root, list(concepts), concepts=concepts)
    return listings


def _list_subject(root: Path, study: Study, events: list[Event], order: dict[str, int], is_bids: bool) -> str:
    """Write the listing of the subject who has these events, and return its key."""
    recordings = {event.recording for event in events}
    files = set()
    for name in recordings:
        files.update(recording_files(study.folder, name))
        if is_bids:
            files.update(inherited_sidecars(study.folder, name))
    epoch_counts = {name: count for name, count in study.epoch_counts.items() if name in recordings}
    subject_order = {event.concept: order[event.concept] for event in events} if order else {}
    return SubjectListing(events, is_bids, epoch_counts, subject_order).write(root, sorted(files))


def _watched_stamps(study: Study) -> dict[str, str]:
    """Return the stamps that change when a recording does, or when a file is added, removed or renamed."""
    names = set(study.recordings)
    for file in (*study.images, *study.recordings):
        names.update(str(folder) for folder in Path(file).parents)
    return {name: stamp(study.folder / name) for name in sorted(names) if (study.folder / name).exists()}


def _count_images(study: Study, events: list[Event]) -> tuple[int, ...]:
    """Return how many images one subject has in each split or, about, in those of one fold."""
    if study.has_split:
        return tuple(len(images_of(events, split)) for split in SPLITS)
    total = len({event.image for event in events})
    tested = total // study.settings.folds
    return total - tested, tested
