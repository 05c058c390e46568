"""Reads the events of a BIDS data set into the table that a lab would write."""

import re
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path, PurePosixPath

from simon.artifacts.sources import Source
from simon.core.errors import SimonError, join_names
from simon.datasets.common.layout import has_image_suffix
from simon.datasets.common.spreadsheet import Sheet, read_sheet
from simon.datasets.lab.study import SPLIT_NAMES, Study
from simon.datasets.things_eeg2.layout import IMAGE_FOLDERS, IMAGE_PATTERN

STIMULI = "stimuli"
_SIDECARS = ("*channels.tsv", "*eeg.json", "*meg.json", "*electrodes.tsv", "*coordsystem.json")
_NOT_TRIALS = ("practice", "fixation", "catch", "mask", "instruction")
_RECORDING_SUFFIXES = (".vhdr", ".edf", ".bdf", ".set", ".fif", ".ds", ".con", ".sqd")
_BLANK_BYTES = b"\xef\xbb\xbf \t\r\n"  # a byte-order mark, and white space
_ROWS_SEARCHED_FOR_IMAGES = 1000
# NEMAR's copy of THINGS-EEG2 has a second name for each image, beside the published one.
_SECOND_NAME = re.compile(r"/stim-\w+_image\.\w+$")


def event_files(folder: Path) -> list[Path]:
    """Return the tables of the EEG or, in a data set that has none, those of the MEG."""
    for kind in ("eeg", "meg"):
        patterns = (f"sub-*/{kind}/sub-*_events.tsv", f"sub-*/ses-*/{kind}/sub-*_events.tsv")
        if tables := sorted(path for pattern in patterns for path in folder.glob(pattern)):
            return tables
    return []


def inherited_sidecars(folder: Path, recording: str) -> list[str]:
    """Return the sidecars, in any folder above a recording, whose entities its name has too."""
    entities = _entities(Path(recording))
    sidecars = []
    for parent in Path(recording).parents:
        for pattern in _SIDECARS:
            for path in (folder / parent).glob(pattern):
                # A file of positions also names their space, which a recording never does.
                if all(entity.startswith("space-") for entity in _entities(path) - entities):
                    sidecars.append(str(path.relative_to(folder)))
    return sidecars


def _entities(path: Path) -> set[str]:
    """Return the entities of a file's name, such as sub-01 and task-view for sub-01_task-view_eeg.set."""
    *entities, _suffix = path.name.split("_")
    return set(entities)


def read_bids_events(study: Study) -> None:
    """Add the trials of every events.tsv to the study."""
    sheets = _sheets_of_images(study)
    for sheet in sheets:
        sheet.columns.setdefault("split", _implied_splits(study, sheet))
    study.has_split = any(any(sheet.column("split")) for sheet in sheets)
    for sheet in sheets:
        try:
            study.add_sheet(_trials(study, sheet))
        except SimonError as error:
            study.report(str(error))


def _sheets_of_images(study: Study) -> list[Sheet]:
    """Return each table's selected rows that have an image and an onset. A table with none is left out."""
    numbered_images = cache(partial(_numbered_images, study.folder))
    sheets = []
    image_columns = set()
    for path in event_files(study.folder):
        if not path.read_bytes().strip(_BLANK_BYTES):  # A resting task's table is often blank.
            continue
        try:
            sheet = _read_events(study, path)
        except SimonError as error:
            study.report(str(error))
            continue
        sheet.columns["image"] = _images(study, sheet, numbered_images)
        image_columns |= _columns_with_images(sheet)
        sheet = study.keep_filled(sheet, "image", "with no image")
        sheet = study.keep_filled(sheet, "onset", "whose onset is n/a")
        if sheet.rows:
            sheets.append(sheet)
    if not sheets and image_columns and "image" not in study.rules.names:
        study.report(
            "No events.tsv names an image in stim_file. "
            f"Images are named in {join_names(sorted(image_columns))}, "
            f"so set `dataset: {{columns: {{image: {min(image_columns)}}}}}`."
        )
    return sheets


def _read_events(study: Study, path: Path) -> Sheet:
    """Return a table's selected rows, with what its path says of them as further columns."""
    name = path.relative_to(study.folder).as_posix()
    sheet = read_sheet(path, name, [study.rules.name_of("onset")])
    subject, second_folder, *_ = name.split("/")
    from_path = {
        "subject": subject,
        "session": second_folder if second_folder.startswith("ses-") else "1",
        "recording": _recording_of(study.folder, name),
    }
    for entity, value in re.findall(r"(task|run)-([^_]+)", path.name):
        if entity not in sheet.columns:
            from_path[entity] = value
    for column, value in from_path.items():
        sheet.columns[column] = [value] * len(sheet.rows)
    sheet = study.rules.renamed(sheet)
    return study.keep(sheet, study.rules.selection(sheet), "not selected")


def _recording_of(folder: Path, table: str) -> str:
    """Return the recording that a table belongs to or, if there is none, the pattern of its name."""
    stem = table.removesuffix("_events.tsv")
    kind = PurePosixPath(table).parent.name  # eeg or meg
    for first_of_several in ("", "_split-01"):
        for suffix in _RECORDING_SUFFIXES:
            name = f"{stem}{first_of_several}_{kind}{suffix}"
            if (folder / name).exists():
                return name
    return f"{stem}_{kind}.*"


def _columns_with_images(sheet: Sheet) -> set[str]:
    return {
        name
        for name, cells in sheet.columns.items()
        if any(has_image_suffix(cell) for cell in cells[:_ROWS_SEARCHED_FOR_IMAGES])
    }


def _images(study: Study, sheet: Sheet, numbered_images: Callable[[str], list[str]]) -> list[str]:
    """Return each row's image, which is empty if it has none. Sounds and films are no images."""
    if "image" in study.rules.names:
        images = sheet.column(study.rules.names["image"])
    else:
        images = [file if has_image_suffix(file) else "" for file in sheet.column("stim_file")]
    if any(images):
        return images
    return _images_by_number(study, sheet, numbered_images(_task_split(sheet)))


def _task_split(sheet: Sheet) -> str:
    """Return the split that the name of a table's task holds, or an empty text."""
    in_name = re.search("_task-[^_]*?(train|test)", PurePosixPath(sheet.name).name.casefold())
    return in_name[1] if in_name else ""


def _numbered_images(folder: Path, split: str) -> list[str]:
    """Return THINGS-EEG2's images of a split, in the order that its events number them."""
    for name in IMAGE_FOLDERS.get(split, ()):
        source = Source(name=name, path=f"{STIMULI}/{name}", pattern=IMAGE_PATTERN)
        if files := list(source.files(folder)):
            published = [file for file in files if not _SECOND_NAME.search(file)]
            return [f"{name}/{file}" for file in published or files]
    return []


def _images_by_number(study: Study, sheet: Sheet, numbered: list[str]) -> list[str]:
    """Return each row's image as THINGS-EEG2 gives it: by its number from 1, in `tot_img_number`.

    The column `value` cannot be used, since it holds only that number's first digits.
    """
    images = []
    cells = zip(sheet.rows, sheet.column("tot_img_number"), sheet.column("category_name"), strict=True)
    for row, typed_number, concept_folder in cells:
        image = ""
        if whole_number := re.fullmatch(r"(\d+)(\.0*)?", typed_number):
            position = int(whole_number[1]) - 1
            folder_number = concept_folder.split("_")[0]
            if 0 <= position < len(numbered) and f"/{folder_number}" in numbered[position]:
                image = numbered[position]
            else:
                problem = (
                    "stimuli/ lacks images, so tot_img_number does not lead to the image of category_name. "
                    "Unpack both archives of images there."
                )
                study.report(problem, sheet.name, row)
        images.append(image)
    return images


def _are_trials(study: Study, sheet: Sheet) -> list[bool]:
    """Return which rows are not of practice, fixation and the like. Types that the user selected all are."""
    if "trial_type" in study.rules.wanted:
        return [True] * len(sheet.rows)
    return [not kind.casefold().startswith(_NOT_TRIALS) for kind in sheet.column("trial_type")]


def _implied_splits(study: Study, sheet: Sheet) -> list[str]:
    """Return the split that each row's type, or else the task's name, gives."""
    task_split = _task_split(sheet)
    splits = []
    for kind, is_trial in zip(sheet.column("trial_type"), _are_trials(study, sheet), strict=True):
        if kind.casefold() in SPLIT_NAMES:
            splits.append(kind)
        elif is_trial:
            splits.append(task_split)
        else:
            splits.append("")
    return splits


def _trials(study: Study, sheet: Sheet) -> Sheet:
    """Return the rows that have a split or, in a study without one, those that are trials."""
    is_practice = "practice" in sheet.name and "task" not in study.rules.wanted
    if not study.has_split:
        are_trials = [is_trial and not is_practice for is_trial in _are_trials(study, sheet)]
        return study.keep(sheet, are_trials, "of practice, fixation, catch, mask or instruction")
    if not any(sheet.column("split")) and not is_practice:
        raise SimonError(
            f"{sheet.name} does not say whether its images are for training or testing, though others do. "
            "Add a column split, put train or test in the task's name, or choose tasks with `dataset.select`."
        )
    return study.keep_filled(sheet, "split", "of no split")
