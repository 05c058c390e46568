"""The events of a BIDS data set, as the table that a lab would write."""

import re
from functools import cache
from pathlib import Path, PurePosixPath

from simon.artifacts.sources import Source
from simon.core.errors import SimonError, join_names
from simon.datasets.lab.events import SPLIT_NAMES, Study
from simon.datasets.layout import IMAGE_SUFFIXES
from simon.datasets.spreadsheet import Sheet, read_sheet
from simon.datasets.things_eeg2.layout import IMAGE_FOLDERS, IMAGE_PATTERN

STIMULI = "stimuli"
_SIDECARS = ("*channels.tsv", "*eeg.json", "*meg.json", "*electrodes.tsv", "*coordsystem.json")
_NOT_TRIALS = ("practice", "fixation", "catch", "mask", "instruction")
_RECORDING_SUFFIXES = (".vhdr", ".edf", ".bdf", ".set", ".fif", ".ds", ".con", ".sqd")
# NEMAR's copy of THINGS-EEG2 has a second name for each image, beside the published one.
_SECOND_NAME = re.compile(r"/stim-\w+_image\.\w+$")


def event_files(folder: Path) -> list[Path]:
    """Return the tables of the EEG or, in a data set that has none, those of the MEG."""
    for kind in ("eeg", "meg"):
        patterns = (f"sub-*/{kind}/sub-*_events.tsv", f"sub-*/ses-*/{kind}/sub-*_events.tsv")
        if found := sorted(path for pattern in patterns for path in folder.glob(pattern)):
            return found
    return []


def inherited_sidecars(folder: Path, recording: str) -> list[str]:
    """Return the sidecars, in any folder above a recording, whose entities its name has too."""
    entities = set(Path(recording).name.split("_")[:-1])
    sidecars = []
    for above in Path(recording).parents:
        for path in (path for pattern in _SIDECARS for path in (folder / above).glob(pattern)):
            if all(entity in entities or entity.startswith("space-") for entity in path.name.split("_")[:-1]):
                sidecars.append(str(path.relative_to(folder)))
    return sidecars


def read_bids_events(study: Study) -> None:
    sheets, columns_of_images = [], set()
    numbered = cache(lambda split: _numbered_images(study.folder, split))
    for path in event_files(study.folder):
        if not path.read_bytes().strip(b"\xef\xbb\xbf \t\r\n"):  # as a resting task's often is
            continue
        try:
            sheet = _read_events(study, path)
            sheet.columns["image"] = _images(study, sheet) or _things_images(
                study, sheet, numbered(_task_split(sheet))
            )
            columns_of_images |= {
                name for name, cells in sheet.columns.items() if any(map(_is_image, cells[:1000]))
            }
            sheet = study.keep(sheet, [bool(image) for image in sheet.column("image")], "with no image")
            sheets.append(
                study.keep(sheet, [bool(onset) for onset in sheet.column("onset")], "whose onset is n/a")
            )
        except SimonError as error:
            study.report(str(error))
    sheets = [sheet for sheet in sheets if sheet.rows]
    if not sheets and columns_of_images and "image" not in study.rules.names:
        study.report(
            "No events.tsv names an image in stim_file. "
            f"Images are named in {join_names(sorted(columns_of_images))}, "
            f"so set `dataset: {{columns: {{image: {min(columns_of_images)}}}}}`."
        )
    for sheet in sheets:
        sheet.columns.setdefault("split", _implied_splits(study, sheet))
    study.has_split = any(any(sheet.column("split")) for sheet in sheets)
    for sheet in sheets:
        try:
            study.add_sheet(_trials(study, sheet))
        except SimonError as error:
            study.report(str(error))


def _read_events(study: Study, path: Path) -> Sheet:
    """Return a table's selected rows, with what its path says of them as further columns."""
    name = path.relative_to(study.folder).as_posix()
    sheet = read_sheet(path, name, [study.rules.name_of("onset")])
    entities = dict(re.findall(r"(task|run)-([^_]+)", path.name))
    subject, session = name.split("/")[:2]
    from_path = {
        "subject": subject,
        "session": session if session.startswith("ses-") else "1",
        "recording": _recording_of(study.folder, name),
        **{entity: value for entity, value in entities.items() if entity not in sheet.columns},
    }
    sheet.columns.update({column: [value] * len(sheet.rows) for column, value in from_path.items()})
    sheet = study.rules.renamed(sheet)
    return study.keep(sheet, study.rules.selection(sheet), "not selected")


def _recording_of(folder: Path, table: str) -> str:
    stem, kind = table.removesuffix("_events.tsv"), PurePosixPath(table).parent.name
    names = [f"{stem}{part}_{kind}{suffix}" for part in ("", "_split-01") for suffix in _RECORDING_SUFFIXES]
    return next((name for name in names if (folder / name).exists()), f"{stem}_{kind}.*")


def _is_image(cell: str) -> bool:
    return cell.casefold().endswith(IMAGE_SUFFIXES)


def _images(study: Study, sheet: Sheet) -> list[str]:
    """Return each row's image, or no list if no row has one. Sounds and films are no images."""
    if "image" in study.rules.names:
        images = sheet.column(study.rules.names["image"])
    else:
        images = [file if _is_image(file) else "" for file in sheet.column("stim_file")]
    return images if any(images) else []


def _task_split(sheet: Sheet) -> str:
    in_name = re.search("_task-[^_]*?(train|test)", PurePosixPath(sheet.name).name.casefold())
    return in_name[1] if in_name else ""


def _numbered_images(folder: Path, split: str) -> list[str]:
    """Return THINGS-EEG2's images of a split, in the order that its events number them."""
    for name in IMAGE_FOLDERS.get(split, ()):
        if files := list(Source(name=name, path=f"{STIMULI}/{name}", pattern=IMAGE_PATTERN).files(folder)):
            published = [file for file in files if not _SECOND_NAME.search(file)]
            return [f"{name}/{file}" for file in published or files]
    return []


def _things_images(study: Study, sheet: Sheet, numbered: list[str]) -> list[str]:
    """In THINGS-EEG2 `value` holds only an image number's first digits. The number is `tot_img_number`."""
    images = []
    cells = zip(sheet.rows, sheet.column("tot_img_number"), sheet.column("category_name"), strict=True)
    for row, typed, concept_folder in cells:
        image = ""
        if whole_number := re.fullmatch(r"(\d+)(\.0*)?", typed):
            position, folder_number = int(whole_number[1]) - 1, concept_folder.partition("_")[0]
            if position in range(len(numbered)) and f"/{folder_number}" in numbered[position]:
                image = numbered[position]
            else:
                problem = (
                    "stimuli/ lacks images, so tot_img_number does not lead to the image of category_name."
                )
                study.report(f"{problem} Unpack both archives of images there.", sheet.name, row)
        images.append(image)
    return images


def _are_trials(study: Study, sheet: Sheet) -> list[bool]:
    """Return which rows are not of practice, fixation and the like. Types that the user selected all are."""
    if "trial_type" in study.rules.wanted:
        return [True] * len(sheet.rows)
    return [not kind.casefold().startswith(_NOT_TRIALS) for kind in sheet.column("trial_type")]


def _implied_splits(study: Study, sheet: Sheet) -> list[str]:
    """Return the split that each row's type, or else the task's name, gives."""
    splits, of_task = [], _task_split(sheet)
    for kind, is_trial in zip(sheet.column("trial_type"), _are_trials(study, sheet), strict=True):
        if kind.casefold() in SPLIT_NAMES:
            splits.append(kind)
        else:
            splits.append(of_task if is_trial else "")
    return splits


def _trials(study: Study, sheet: Sheet) -> Sheet:
    is_practice = "practice" in sheet.name and "task" not in study.rules.wanted
    if not study.has_split:
        are_trials = [is_trial and not is_practice for is_trial in _are_trials(study, sheet)]
        return study.keep(sheet, are_trials, "of practice, fixation, catch, mask or instruction")
    has_split = [bool(split) for split in sheet.column("split")]
    if not any(has_split) and not is_practice:
        raise SimonError(
            f"{sheet.name} does not say whether its images are for training or testing, though others do. "
            "Add a column split, put train or test in the task's name, or choose tasks with `dataset.select`."
        )
    return study.keep(sheet, has_split, "of no split")
