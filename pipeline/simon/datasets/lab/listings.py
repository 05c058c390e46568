"""A study as the lists of files, with their events or concepts, that its sources are keyed by."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from simon.artifacts.sources import write_listing
from simon.core.files import package_digest, replacing, stamp
from simon.datasets.companions import recording_files
from simon.datasets.lab.bids import inherited_sidecars
from simon.datasets.lab.design import Design, design_of, label_images
from simon.datasets.lab.events import Event, Study
from simon.datasets.lab.folds import dealing_order
from simon.datasets.layout import SPLITS


class Listings(BaseModel):
    """A million events take seconds to read, so this is remembered until a table or a folder changes."""

    version: str  # of the code that read the tables
    design: Design
    images: dict[str, str]  # the key of each listing, by its images' label
    eeg: dict[str, str]  # and by subject
    missing: dict[str, list[str]]  # the messages of the subjects that lack a recording, and so a listing
    image_counts: dict[str, tuple[int, ...]]  # of each subject's splits, for estimates
    tables: dict[str, str]  # each one's stamp
    watched: dict[str, str]  # the stamp of each recording, and of each folder above a file

    def save(self, path: Path) -> None:
        with replacing(path) as aside:
            aside.write_text(self.model_dump_json(), "utf-8")


def recall(path: Path, folder: Path, tables: dict[str, str]) -> Listings | None:
    """Return the saved listings, if these are still their tables and nothing that they name has changed."""
    with suppress(OSError, ValidationError):
        known = Listings.model_validate_json(path.read_bytes())
        is_current = all(stamp(folder / name) == before for name, before in known.watched.items())
        if is_current and (known.version, known.tables) == (package_digest(), tables):
            return known
    return None


def list_study(root: Path, study: Study, is_bids: bool, tables: dict[str, str]) -> Listings:
    order = {} if study.has_split else dealing_order(study)
    folders = {str(parent) for name in (*study.images, *study.recordings) for parent in Path(name).parents}
    return Listings(
        version=package_digest(),
        design=design_of(study),
        images=list_study_images(root, study),
        eeg={
            name: _list_subject(root, study, own, order, is_bids)
            for name, own in study.events.items()
            if name not in study.missing_recordings
        },
        missing={name: list(messages.values()) for name, messages in study.missing_recordings.items()},
        image_counts={name: _count_images(study, events) for name, events in study.events.items()},
        tables=tables,
        watched={
            name: stamp(study.folder / name)
            for name in sorted({*folders, *study.recordings})
            if (study.folder / name).exists()
        },
    )


def list_study_images(root: Path, study: Study) -> dict[str, str]:
    labels, listings = label_images(study), {}
    for label in set(labels.values()):
        concepts = {image: study.concepts[image] for image in labels if labels[image] == label}
        listings[label] = write_listing(root, list(concepts), concepts=concepts)
    return listings


def _list_subject(root: Path, study: Study, events: list[Event], order: dict[str, int], is_bids: bool) -> str:
    recordings, files = {event.recording for event in events}, set()
    for name in recordings:
        files.update(recording_files(study.folder, name))
        if is_bids:
            files.update(inherited_sidecars(study.folder, name))
    content: dict[str, Any] = {"events": events, "is_bids": is_bids}
    # These two are left out where they are empty, and so leave the keys of other studies as they were.
    if counts := {name: count for name, count in study.epoch_counts.items() if name in recordings}:
        content["epoch_counts"] = counts
    if order:
        content["dealing_order"] = {event.concept: order[event.concept] for event in events}
    return write_listing(root, sorted(files), **content)


def _count_images(study: Study, events: list[Event]) -> tuple[int, ...]:
    if study.has_split:
        return tuple(len({event.image for event in events if event.split == split}) for split in SPLITS)
    total = len({event.image for event in events})
    return total - total // study.settings.folds, total // study.settings.folds
