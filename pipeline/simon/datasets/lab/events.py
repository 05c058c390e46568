"""A lab's study as a list of events: who saw which image, and when in which recording."""

import math
import os
import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from simon.datasets.layout import Split
from simon.datasets.spreadsheet import Sheet, read_numbers, read_sheet
from simon.errors import SimonError, listing
from simon.schema import NAME_PATTERN

COLUMNS = ("subject", "session", "recording", "onset", "image", "split")
SPLIT_NAMES: dict[str, Split] = {"train": "train", "training": "train", "test": "test", "testing": "test"}


class Event(NamedTuple):
    """Paths are from the data set's folder."""

    session: str
    recording: str
    onset: float
    image: str
    split: Split
    concept: str


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


@dataclass
class Study:
    """Gathers events row by row, and every problem with them."""

    folder: Path
    events: dict[str, list[Event]] = field(default_factory=lambda: defaultdict(list))
    rows_of_problem: dict[tuple[str, str], list[int]] = field(default_factory=lambda: defaultdict(list))
    # The table and row that first names each file, each image's label, and each moment of a recording.
    first_row: dict[object, tuple[str, int, object]] = field(default_factory=dict)
    ignored_columns: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._subjects: dict[str, str] = {}
        self._concepts: dict[str, str] = {}
        self.find = cache(self._find)
        self._names_in = cache(lambda within: [path.name for path in (self.folder / within).iterdir()])

    @property
    def problems(self) -> list[str]:
        return [
            f"{table}, row {listing(rows)}: {what}" if rows else what
            for (table, what), rows in self.rows_of_problem.items()
        ]

    def report(self, what: str, table: str = "", row: int | None = None) -> None:
        self.rows_of_problem[table, what] += [row] if row else []

    def place_of(self, path: str) -> str:
        table, row, _ = self.first_row[path]
        return f"{table}, row {row}"

    def add_sheet(self, sheet: Sheet) -> None:
        """Its columns are COLUMNS, and perhaps `concept`."""
        for subject, _ in Counter(sheet.columns["subject"]).most_common():  # the usual spelling names them
            if re.fullmatch(NAME_PATTERN, subject):
                self._subjects.setdefault(subject.casefold(), re.sub("(?i)^sub-", "sub-", subject))
        concepts = sheet.columns.get("concept", [""] * len(sheet.rows))
        cells = zip(*(sheet.columns[column] for column in COLUMNS), concepts, strict=True)
        for row, onset, given in zip(sheet.rows, read_numbers(sheet, "onset"), cells, strict=True):
            for problem in self._add(sheet.name, row, onset, *given):
                self.report(problem, sheet.name, row)

    def _add(self, table: str, row: int, onset: float, *cells: str) -> list[str]:
        subject, session, typed_recording, typed_onset, typed_image, typed_split, concept = cells
        recording, image = self.find(typed_recording), self.find(typed_image)
        split = SPLIT_NAMES.get(typed_split.casefold())
        is_named = subject.casefold() in self._subjects
        if not (is_named and session and recording and image and split and 0 <= onset < math.inf):
            faults = (
                (is_named, f"the subject {subject!r} is not a name of letters, digits, - and _."),
                (session, "the session is empty."),
                (recording, f"there is no recording {typed_recording!r}."),
                (0 <= onset < math.inf, f"the onset {typed_onset!r} is not a number of seconds, from 0."),
                (image, f"there is no image {typed_image!r}."),
                (split, f"the split {typed_split!r} is neither train nor test."),
            )
            return [fault for is_sound, fault in faults if not is_sound]
        subject, concept = self._subjects[subject.casefold()], _folded(concept or self._concept_of(image))
        session = re.sub(r"^0*(\d+)([.,]0*)?$", r"\1", session.casefold())  # spreadsheets rewrite 01 and 1.0
        claims = (
            (recording, (subject, session), "{recording} is of another subject or session in {place}."),
            (image, split, "{image} is in both splits: see {place}."),
            ((image, "concept"), concept, "{image} has another concept in {place}."),
            ((recording, onset), (table, row), "{recording} has an event at the same onset in {place}."),
        )
        self.events[subject].append(Event(session, recording, onset, image, split, concept))
        return [
            message.format(recording=recording, image=image, place=f"{first[0]}, row {first[1]}")
            for what, claim, message in claims
            if (first := self.first_row.setdefault(what, (table, row, claim)))[2] != claim
        ]

    def _concept_of(self, image: str) -> str:
        """Its folder, if that is numbered as in THINGS, or else the image alone."""
        if image not in self._concepts:
            numbered = re.fullmatch(r"\d{5}_(.+)", PurePosixPath(image).parent.name)
            self._concepts[image] = numbered[1] if numbered else PurePosixPath(image).stem
        return self._concepts[image]

    def _find(self, typed: str) -> str | None:
        """The file as the disk spells it. Of another computer's full path, the longest end that is here."""
        path = posixpath.normpath(typed.replace("\\", "/"))
        if not re.match("[A-Za-z]:/|/", path):
            return self._on_disk(path.split("/")) if path != "." else None
        if Path(path).exists():
            found, folder = Path(path).parent.resolve() / Path(path).name, self.folder.resolve()
            return str(found.relative_to(folder)) if found.is_relative_to(folder) else path
        parts = path.split("/")
        return next(filter(None, (self._on_disk(parts[start:]) for start in range(1, len(parts)))), None)

    def _on_disk(self, parts: list[str]) -> str | None:
        found = ""
        for part in parts:
            if not os.path.exists(f"{self.folder}/{found}{part}"):  # noqa: PTH110 - raises for no name
                names = self._names_in(found) if (self.folder / found).is_dir() else []
                if len(alike := [name for name in names if _folded(name) == _folded(part)]) != 1:
                    return None
                part = alike[0]
            found += f"{part}/"
        return found.rstrip("/")


def read_event_table(study: Study) -> None:
    try:
        sheet = read_sheet(study.folder / "events.csv", "events.csv", COLUMNS)
        study.ignored_columns = [column for column in sheet.columns if column not in (*COLUMNS, "concept")]
        study.add_sheet(sheet)
    except SimonError as error:
        study.report(str(error))
