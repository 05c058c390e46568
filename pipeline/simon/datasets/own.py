"""A lab's own data set under data/inputs/: a table of events, or BIDS."""

import re
from functools import cached_property
from pathlib import Path

from simon.datasets.bids import read_bids_events
from simon.datasets.events import Study, read_event_table
from simon.datasets.layout import SIMULATED_MARK, SPLITS, Split
from simon.errors import SimonError
from simon.inputs.receipts import Receipts
from simon.inputs.sources import Source, write_listing

_SHOWN_PROBLEMS = 10
_NO_FILE = "(?!)"


class OwnDataset:
    """Its keys follow from the events and files, and not from how the table was saved."""

    is_raw = True

    def __init__(self, name: str, receipts: Receipts) -> None:
        self.name, self.receipts, self.root = name, receipts, receipts.root
        self.folder = f"data/inputs/{name}"
        self.simulated = (self.root / self.folder / SIMULATED_MARK).exists()
        self._sources: dict[str, Source] = {}

    @cached_property
    def study(self) -> Study:
        """With all its problems."""
        study, is_bids = Study(self.root / self.folder), self.name == "bids"
        if is_bids or (study.folder / "events.csv").is_file():
            (read_bids_events if is_bids else read_event_table)(study)
        if not study.events and not study.problems:
            wanted = "sub-*/eeg/*_events.tsv with a column stim_file" if is_bids else "events.csv with rows"
            study.report(f"There is no {self.folder}/{wanted}.")
        if not study.problems:
            for subject, events in study.events.items():
                for split in sorted(set(SPLITS) - {event.split for event in events}):
                    study.report(f"{subject} has no events of the split {split}.")
        self._report_copies(study)
        return study

    def subjects(self) -> list[str]:
        prefix = f"{self.name}/eeg/"
        if self._is_absent:
            return sorted(
                name.removeprefix(prefix) for name in self.receipts.entries if name.startswith(prefix)
            )
        return sorted(self._sound_study.events)

    def image_sources(self) -> dict[str, Source]:
        return {
            split: self._source(f"{split}_images")
            if self._is_absent
            else self._images(self._sound_study, split)
            for split in SPLITS
        }

    def eeg_sources(self, subject: str) -> dict[str, Source]:
        if self._is_absent:
            return {"recordings": self._source(f"eeg/{subject}")}
        if not (events := sorted(self._sound_study.events.get(subject, []))):
            raise SimonError(f"{self.folder} has no events of {subject}.")
        recordings = {event.recording for event in events}
        files = sorted({file for name in recordings for file in recording_files(self.study.folder, name)})
        listing = write_listing(self.root, files, events=events, subject=subject, is_bids=self.name == "bids")
        counts = [len({event.image for event in events if event.split == split}) for split in SPLITS]
        return {"recordings": self._source(f"eeg/{subject}", listing=listing, image_counts=tuple(counts))}

    def needs_download(self, source: Source) -> bool:
        if not source.listing:
            raise SimonError(f"{self.folder} is missing. Put those files back.")
        return False

    @cached_property
    def _is_absent(self) -> bool:
        """As in a clone, which plans from the keys that were recorded."""
        return not (self.root / self.folder).exists() and f"{self.name}/test_images" in self.receipts.entries

    @cached_property
    def _sound_study(self) -> Study:
        if problems := self.study.problems:
            more = [f"... and {len(problems) - _SHOWN_PROBLEMS:,} more."] * (len(problems) > _SHOWN_PROBLEMS)
            raise SimonError(
                "\n".join([*problems[:_SHOWN_PROBLEMS], *more, "`simon validate` checks everything."])
            )
        return self.study

    def _source(self, name: str, **known: object) -> Source:
        fields: dict[str, object] = {
            "name": f"{self.name}/{name}",
            "path": self.folder,
            "simulated": self.simulated,
        }
        return Source.model_validate({**fields, **known, "pattern": _NO_FILE})

    def _images(self, study: Study, split: Split) -> Source:
        if split not in self._sources:
            events = (event for own in study.events.values() for event in own if event.split == split)
            concepts = dict(sorted({event.image: event.concept for event in events}.items()))
            listing = write_listing(self.root, list(concepts), concepts=concepts)
            self._sources[split] = self._source(f"{split}_images", listing=listing)
        return self._sources[split]

    def _report_copies(self, study: Study) -> None:
        train, test = (self.receipts.hashes(self._images(study, split)) for split in SPLITS)
        originals = {content: name for name, content in train.items()}
        for name, content in test.items():
            if content in originals and name not in train:
                study.report(
                    f"{study.place_of(name)}: {name} is a copy of {originals[content]}, "
                    "and so in both splits."
                )


def recording_files(folder: Path, name: str) -> list[str]:
    """A recording is often several files: its signals, markers, sidecars and later parts, or a folder."""
    path = folder / name
    if path.is_dir():
        return [f"{name}/{file.relative_to(path)}" for file in path.rglob("[!.]*") if file.is_file()]
    stem = re.sub(r"(_eeg)?\.[^.]*(\.gz)?$", "", path.name)
    companion = re.compile(re.escape(stem) + r"(_eeg|_channels|_events)?(-\d+)?\..+").fullmatch
    names = {
        file.name for file in path.parent.iterdir() if companion(file.name) and file.suffix != ".lock"
    } | {path.name}
    if path.suffix.casefold() in (".vhdr", ".ahdr"):
        named = re.findall(r"^(?:Data|Marker)File=(.+)$", path.read_text("utf-8", "replace"), re.MULTILINE)
        names |= {file.strip() for file in named}
    within = name.removesuffix(path.name)
    return [within + file for file in names if (path.parent / file).is_file()]
