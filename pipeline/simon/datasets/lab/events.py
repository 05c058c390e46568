"""A lab's study as a list of events: who saw which image, and when in which recording."""

import math
import re
from collections import Counter, defaultdict
from pathlib import Path
from statistics import median
from typing import NamedTuple

from simon.config.settings import DatasetSettings
from simon.core.errors import join_names
from simon.core.schema import NAME_PATTERN
from simon.datasets.lab.columns import ColumnRules
from simon.datasets.lab.concepts import Guess, guess_concepts
from simon.datasets.lab.paths import PathFinder, folded
from simon.datasets.layout import SPLITS, Split
from simon.datasets.spreadsheet import Sheet, read_numbers

SPLIT_NAMES: dict[str, Split] = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_NO_LABEL = ("", "-1")
_FEWEST_CONCEPTS = 5
_MARKER_EXCESS = 20


class Event(NamedTuple):
    """One showing of an image. Its paths are from the data set's folder."""

    session: str
    recording: str
    onset: float  # in seconds or, in a file of epochs, the epoch's number from 0
    image: str
    split: Split | None  # None where folds decide it
    concept: str


class _Row(NamedTuple):
    """The cells of one event, as they were typed."""

    subject: str
    session: str
    recording: str
    onset: str
    image: str
    split: str
    concept: str
    category: str


class _Claim(NamedTuple):
    place: str
    value: object


def session_name(typed: str) -> str:
    """Return one spelling of a session's name, since spreadsheets rewrite 01 as 1 or 1.0."""
    return re.sub(r"^0*(\d+)([.,]0*)?$", r"\1", typed.casefold())


class Study:
    """Gathers events table by table, and every problem with them."""

    def __init__(self, folder: Path, settings: DatasetSettings, image_folder: str = "") -> None:
        self.folder, self.settings = folder, settings
        self.paths, self.rules = PathFinder(folder, image_folder), ColumnRules(settings)
        self.events: dict[str, list[Event]] = defaultdict(list)
        self.has_split = True
        self.concepts: dict[str, str] = {}  # by image
        self.categories: dict[str, str] = {}  # by image
        self.concept_rule = "the column concept"
        self.skipped: Counter[str] = Counter()  # the rows that are no trials, by cause
        # By subject and recording, a message. These stop only what needs that subject's EEG.
        self.missing_recordings: dict[str, dict[str, str]] = defaultdict(dict)
        self.epoch_counts: Counter[str] = Counter()  # the rows of each file of epochs
        self.ignored_columns: list[str] = []
        self._rows_of_problem: dict[tuple[str, str], list[int]] = defaultdict(list)
        self._claims: dict[object, _Claim] = {}
        self._categories_of: dict[str, set[str]] = defaultdict(set)
        self._subjects: dict[str, str] = {}

    @property
    def problems(self) -> list[str]:
        return [
            f"{table}, row {join_names(rows)}: {what}" if rows else what
            for (table, what), rows in self._rows_of_problem.items()
        ]

    @property
    def images(self) -> list[str]:
        return sorted({event.image for events in self.events.values() for event in events})

    @property
    def recordings(self) -> list[str]:
        return sorted({event.recording for events in self.events.values() for event in events})

    def report(self, what: str, table: str = "", row: int | None = None) -> None:
        self._rows_of_problem[table, what] += [row] if row else []

    def place_of(self, path: str) -> str:
        """Return the table and row that first names an image or a recording."""
        return self._claims[path].place

    def keep(self, sheet: Sheet, is_kept: list[bool], cause: str) -> Sheet:
        """Return the rows that are kept, and count the others as skipped for this cause."""
        if all(is_kept):
            return sheet
        self.skipped[cause] += is_kept.count(False)
        return sheet.only(is_kept)

    def add_sheet(self, sheet: Sheet) -> None:
        """Add a table that has our names for its columns, and in which every row is a trial."""
        for subject, _ in Counter(sheet.columns["subject"]).most_common():  # the usual spelling names them
            if re.fullmatch(NAME_PATTERN, subject):
                self._subjects.setdefault(subject.casefold(), re.sub("(?i)^sub-", "sub-", subject))
        rows = map(_Row._make, zip(*map(sheet.column, _Row._fields), strict=True))
        for number, onset, row in zip(sheet.rows, read_numbers(sheet, "onset"), rows, strict=True):
            for problem in self._faults(row, onset) or self._add(f"{sheet.name}, row {number}", row, onset):
                self.report(problem, sheet.name, number)

    def finish(self) -> None:
        """Give every event its concept, and check the study as a whole."""
        for problem in self.rules.problems():
            self.report(problem)
        if any(len(names) > 1 for names in self._categories_of.values()):
            self.ignored_columns.append("category (it differs between the trials of one image)")
        else:
            self.categories = {image: min(names) for image, names in self._categories_of.items()}
        if unlabelled := [image for image in self.images if image not in self.concepts]:
            guess = self._guess_concepts(unlabelled)
            self.concept_rule = f"{self.concept_rule}, or else {guess.rule}" if self.concepts else guess.rule
            self.concepts |= guess.concepts
        for events in self.events.values():
            events[:] = sorted(event._replace(concept=self.concepts[event.image]) for event in events)
        if not self.has_split:
            self._check_for_a_marker()
        elif not self.problems:
            self._check_splits()

    def _guess_concepts(self, images: list[str]) -> Guess:
        """Folders that are few, or are the given categories, are spread over the folds."""
        guess = guess_concepts(images)
        folders = set(guess.concepts.values())
        categories = {self.categories.get(image) for image in images}
        pairs = {(guess.concepts[image], self.categories.get(image)) for image in images}
        are_categories = len(folders) < _FEWEST_CONCEPTS or len(folders) == len(categories) == len(pairs)
        if self.has_split or len(folders) == len(images) or not are_categories:
            return guess
        self.categories = guess.concepts | self.categories
        return Guess(
            {image: folded(image) for image in images}, "the image itself, and its folder is its category"
        )

    def _check_for_a_marker(self) -> None:
        """Refuse an image that is shown far more often than the others, unless the user chose the rows."""
        counts = Counter(event.image for events in self.events.values() for event in events)
        if self.settings.select or not counts:
            return
        usual = median(counts.values())
        for image, count in counts.items():
            if count >= _MARKER_EXCESS * usual:
                self.report(
                    f"{image} is shown {count:,} times and most images {usual:g} times, so it looks like a "
                    "fixation mark or a mask. Say which rows are trials with `dataset.select`."
                )

    def _check_splits(self) -> None:
        for subject, events in self.events.items():
            for split in sorted(set(SPLITS) - {event.split for event in events}):
                self.report(
                    f"{subject} has no events of the split {split}. With no split at all, folds are used."
                )

    def _faults(self, row: _Row, onset: float) -> list[str]:
        faults = []
        if row.subject.casefold() not in self._subjects:
            faults.append(f"the subject {row.subject!r} is not a name of letters, digits, - and _.")
        if not row.session:
            faults.append("the session is empty.")
        if not row.recording:
            faults.append("the recording is empty.")
        if not 0 <= onset < math.inf:
            faults.append(f"the onset {row.onset!r} is not a number of seconds, from 0.")
        if not (images := self.paths.find_images(row.image)):
            faults.append(f"there is no image {row.image!r}.")
        if len(images) > 1:
            faults.append(f"the image {row.image!r} could be {join_names(images)}. Give its path.")
        if self.has_split and row.split.casefold() not in SPLIT_NAMES:
            faults.append(f"the split {row.split!r} is neither train nor test.")
        return faults

    def _add(self, place: str, row: _Row, onset: float) -> list[str]:
        """Add a sound row's event, and return how it contradicts earlier rows."""
        subject, split = self._subjects[row.subject.casefold()], SPLIT_NAMES.get(row.split.casefold())
        recording, image = self.paths.find(row.recording), self.paths.find_images(row.image)[0]
        if recording is None:
            recording = row.recording
            self.missing_recordings[subject].setdefault(
                recording, f"{place}: there is no recording {recording!r}."
            )
        session = session_name(row.session)
        self.events[subject].append(Event(session, recording, onset, image, split, concept=""))
        # What each row claims, which all rows must agree on, and the message if one does not.
        claims: list[tuple[object, object, str]] = [
            (recording, (subject, session), "{recording} is of another subject or session in {place}."),
            ((recording, onset), place, "{recording} has an event at the same onset in {place}."),
            ((image, "split", subject), split, "{image} is in both splits of one subject: see {place}."),
        ]
        self._claims.setdefault(image, _Claim(place, image))
        if row.concept not in _NO_LABEL:
            self.concepts.setdefault(image, folded(row.concept))
            claims.append(
                ((image, "concept"), folded(row.concept), "{image} has another concept in {place}.")
            )
        if row.category not in _NO_LABEL:
            self._categories_of[image].add(folded(row.category))
        conflicts = []
        for about, value, message in claims:
            first = self._claims.setdefault(about, _Claim(place, value))
            if first.value != value:
                conflicts.append(message.format(recording=recording, image=image, place=first.place))
        return conflicts
