"""A lab's study as a list of events: who saw which image, and when in which recording."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

from simon.config.settings import DatasetSettings
from simon.core.errors import join_names
from simon.core.schema import NAME_PATTERN
from simon.datasets.common.layout import SPLITS, Split
from simon.datasets.common.spreadsheet import Sheet, read_numbers
from simon.datasets.lab.columns import ColumnRules
from simon.datasets.lab.concepts import Guess, guess_concepts
from simon.datasets.lab.events import Event, session_name
from simon.datasets.lab.paths import PathFinder, folded

SPLIT_NAMES: dict[str, Split] = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_NO_LABEL = ("", "-1")  # what a table has where an image has no concept or category
_FEWEST_CONCEPTS = 5  # Fewer folders than this are taken for broad categories.
_MARKER_EXCESS = 20  # how many times as often as the usual image a fixation mark or a mask is shown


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


class _Agreement:
    """One fact on which all rows must agree, such as an image's concept. The first row to give it stands."""

    def __init__(self) -> None:
        self._first: dict[Hashable, tuple[object, str]] = {}

    def contradicted_in(self, about: Hashable, value: object, place: str) -> str | None:
        """Note what a row says about something, and return the place of an earlier row that disagrees."""
        first_value, first_place = self._first.setdefault(about, (value, place))
        return first_place if first_value != value else None


class Study:
    """Gathers events table by table, and every problem with them.

    A *place* is a table and a row, in words, such as `events.csv, row 3`.
    """

    def __init__(self, folder: Path, settings: DatasetSettings, image_folder: str = "") -> None:
        self.folder = folder
        self.settings = settings
        self.paths = PathFinder(folder, image_folder)
        self.rules = ColumnRules(settings)

        self.events: dict[str, list[Event]] = defaultdict(list)  # by subject
        self.has_split = True
        self.concepts: dict[str, str] = {}  # by image
        self.categories: dict[str, str] = {}  # by image
        self.concept_rule = "the column concept"
        self.skipped: Counter[str] = Counter()  # the rows that are no trials, by cause
        # Each has a message, by subject and recording. They stop only what needs that subject's EEG.
        self.missing_recordings: dict[str, dict[str, str]] = defaultdict(dict)
        self.epoch_counts: Counter[str] = Counter()  # the rows of each file of epochs
        self.ignored_columns: list[str] = []

        self._rows_with_problem: dict[tuple[str, str], list[int]] = {}  # by table and problem
        self._first_places: dict[str, str] = {}  # by image or recording
        self._typed_categories: dict[str, set[str]] = defaultdict(set)  # by image
        self._subject_spellings: dict[str, str] = {}  # by the name without its letter case
        self._session_of_recording = _Agreement()
        self._row_of_onset = _Agreement()
        self._split_of_image = _Agreement()
        self._concept_of_image = _Agreement()

    @property
    def problems(self) -> list[str]:
        """The message of each problem, with all the rows that have it."""
        return [
            f"{table}, row {join_names(rows)}: {problem}" if rows else problem
            for (table, problem), rows in self._rows_with_problem.items()
        ]

    @property
    def images(self) -> list[str]:
        return sorted({event.image for event in self.all_events()})

    @property
    def recordings(self) -> list[str]:
        return sorted({event.recording for event in self.all_events()})

    def all_events(self) -> Iterator[Event]:
        """Yield the events of every subject."""
        for events in self.events.values():
            yield from events

    def report(self, problem: str, table: str = "", row: int | None = None) -> None:
        """Note a problem of the study as a whole, or of one row of a table."""
        rows = self._rows_with_problem.setdefault((table, problem), [])
        if row is not None:
            rows.append(row)

    def place_of(self, path: str) -> str:
        """Return the table and row that first names an image or a recording."""
        return self._first_places[path]

    def keep(self, sheet: Sheet, is_kept: list[bool], cause: str) -> Sheet:
        """Return the rows that are kept, and count the others as skipped for this cause."""
        if all(is_kept):
            return sheet
        self.skipped[cause] += is_kept.count(False)
        return sheet.only(is_kept)

    def keep_filled(self, sheet: Sheet, column: str, cause: str) -> Sheet:
        """Return the rows that have a value in a column, and count the others as skipped for this cause."""
        return self.keep(sheet, [bool(cell) for cell in sheet.column(column)], cause)

    def add_sheet(self, sheet: Sheet) -> None:
        """Add a table that has our names for its columns, and in which every row is a trial."""
        self._learn_subjects(sheet.columns["subject"])
        columns = [sheet.column(name) for name in _Row._fields]
        onsets = read_numbers(sheet, "onset")
        for number, onset, cells in zip(sheet.rows, onsets, zip(*columns, strict=True), strict=True):
            row = _Row(*cells)
            problems = self._faults(row, onset)
            if not problems:
                problems = self._add_event(row, onset, f"{sheet.name}, row {number}")
            for problem in problems:
                self.report(problem, sheet.name, number)

    def finish(self) -> None:
        """Give every event its concept, and check the study as a whole."""
        for problem in self.rules.problems():
            self.report(problem)
        self._settle_categories()
        self._settle_concepts()
        if not self.has_split:
            self._check_for_a_marker()
        elif not self.problems:
            self._check_splits()

    def _learn_subjects(self, cells: list[str]) -> None:
        """Note the valid names of subjects. Of spellings that differ only in case, the commonest stands."""
        for subject, _count in Counter(cells).most_common():
            if re.fullmatch(NAME_PATTERN, subject):
                self._subject_spellings.setdefault(subject.casefold(), re.sub("(?i)^sub-", "sub-", subject))

    def _faults(self, row: _Row, onset: float) -> list[str]:
        """Return what is wrong with a row by itself."""
        faults = []
        if row.subject.casefold() not in self._subject_spellings:
            faults.append(f"the subject {row.subject!r} is not a name of letters, digits, - and _.")
        if not row.session:
            faults.append("the session is empty.")
        if not row.recording:
            faults.append("the recording is empty.")
        if not 0 <= onset < math.inf:
            faults.append(f"the onset {row.onset!r} is not a number of seconds, from 0.")
        images = self.paths.find_images(row.image)
        if not images:
            faults.append(f"there is no image {row.image!r}.")
        if len(images) > 1:
            faults.append(f"the image {row.image!r} could be {join_names(images)}. Give its path.")
        if self.has_split and row.split.casefold() not in SPLIT_NAMES:
            faults.append(f"the split {row.split!r} is neither train nor test.")
        return faults

    def _add_event(self, row: _Row, onset: float, place: str) -> list[str]:
        """Add a sound row's event, and return how it contradicts earlier rows."""
        subject = self._subject_spellings[row.subject.casefold()]
        session = session_name(row.session)
        split = SPLIT_NAMES.get(row.split.casefold())
        (image,) = self.paths.find_images(row.image)
        recording = self.paths.find(row.recording)
        if recording is None:
            recording = row.recording
            message = f"{place}: there is no recording {recording!r}."
            self.missing_recordings[subject].setdefault(recording, message)
        # The concept is filled in once every row has been read.
        self.events[subject].append(Event(session, recording, onset, image, split, concept=""))
        self._first_places.setdefault(image, place)
        self._first_places.setdefault(recording, place)
        if row.category not in _NO_LABEL:
            self._typed_categories[image].add(folded(row.category))

        conflicts = []
        if earlier := self._session_of_recording.contradicted_in(recording, (subject, session), place):
            conflicts.append(f"{recording} is of another subject or session in {earlier}.")
        if earlier := self._row_of_onset.contradicted_in((recording, onset), place, place):
            conflicts.append(f"{recording} has an event at the same onset in {earlier}.")
        if earlier := self._split_of_image.contradicted_in((subject, image), split, place):
            conflicts.append(f"{image} is in both splits of one subject: see {earlier}.")
        if row.concept not in _NO_LABEL:
            concept = folded(row.concept)
            self.concepts.setdefault(image, concept)
            if earlier := self._concept_of_image.contradicted_in(image, concept, place):
                conflicts.append(f"{image} has another concept in {earlier}.")
        return conflicts

    def _settle_categories(self) -> None:
        if any(len(names) > 1 for names in self._typed_categories.values()):
            self.ignored_columns.append("category (it differs between the trials of one image)")
        else:
            self.categories = {image: name for image, (name,) in self._typed_categories.items()}

    def _settle_concepts(self) -> None:
        """Guess the concepts that no row gives, put them into the events, and sort those."""
        if unlabelled := [image for image in self.images if image not in self.concepts]:
            guess = guess_concepts(unlabelled)
            if not self.has_split and self._are_categories(guess.concepts):
                # Categories are spread over the folds, where concepts would each be kept in one.
                self.categories = guess.concepts | self.categories
                concepts = {image: folded(image) for image in unlabelled}
                guess = Guess(concepts, "the image itself, and its folder is its category")
            self.concept_rule = f"{self.concept_rule}, or else {guess.rule}" if self.concepts else guess.rule
            self.concepts |= guess.concepts
        for events in self.events.values():
            events[:] = sorted(event._replace(concept=self.concepts[event.image]) for event in events)

    def _are_categories(self, guessed: dict[str, str]) -> bool:
        """Return whether guessed concepts group images, and are few or match the given categories."""
        n_concepts = len(set(guessed.values()))
        if n_concepts == len(guessed):
            return False
        categories = {self.categories.get(image) for image in guessed}
        pairs = {(concept, self.categories.get(image)) for image, concept in guessed.items()}
        match_one_to_one = n_concepts == len(categories) == len(pairs)
        return n_concepts < _FEWEST_CONCEPTS or match_one_to_one

    def _check_for_a_marker(self) -> None:
        """Refuse an image that is shown far more often than the others, unless the user chose the rows."""
        counts = Counter(event.image for event in self.all_events())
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
