"""The events of a BIDS data set, as the table that a lab would write."""

import re
from functools import cache
from pathlib import Path

from simon.datasets.lab.events import SPLIT_NAMES, Study
from simon.datasets.layout import IMAGE_SUFFIXES
from simon.datasets.spreadsheet import Sheet, read_sheet
from simon.datasets.things_eeg2.layout import IMAGE_FOLDERS, IMAGE_PATTERN
from simon.errors import SimonError
from simon.inputs.sources import Source

_SIDECARS = ("*channels.tsv", "*eeg.json")
_NOT_TRIALS = ("practice", "fixation", "catch", "mask", "instruction")
_RECORDING_SUFFIXES = (".vhdr", ".edf", ".bdf", ".set", ".fif")


def event_files(folder: Path) -> list[Path]:
    return sorted(
        path for at in ("sub-*", "sub-*/ses-*") for path in folder.glob(f"{at}/eeg/sub-*_events.tsv")
    )


def inherited_sidecars(folder: Path, recording: str) -> list[str]:
    """One applies from any folder above, if the recording's name has all of its entities."""
    entities = set(Path(recording).name.split("_")[:-1])
    found = (
        path
        for above in Path(recording).parents
        for name in _SIDECARS
        for path in (folder / above).glob(name)
    )
    return [str(path.relative_to(folder)) for path in found if set(path.name.split("_")[:-1]) <= entities]


def read_bids_events(study: Study) -> None:
    numbered = cache(lambda split: _numbered_images(study.folder, split))
    for path in event_files(study.folder):
        name = path.relative_to(study.folder).as_posix()
        try:
            sheet = read_sheet(path, name, ["onset"])
            task = re.search("_task-[^_]*?(train|test)", path.name.casefold())
            images = _stimulus_files(sheet) or _things_images(study, sheet, numbered(task[1]) if task else [])
            if any(images):
                study.add_sheet(_as_table(study.folder, sheet, images, task[1] if task else ""))
        except SimonError as error:
            study.report(str(error))


def _stimulus_files(sheet: Sheet) -> list[str]:
    files = sheet.columns.get("stim_file", [])
    images = [f"stimuli/{file}" * file.casefold().endswith(IMAGE_SUFFIXES) for file in files]
    return images if any(images) else []


def _numbered_images(folder: Path, split: str) -> list[str]:
    for name in IMAGE_FOLDERS[split]:
        if files := Source(name=name, path=f"stimuli/{name}", pattern=IMAGE_PATTERN).files(folder):
            return [f"stimuli/{name}/{file}" for file in files]
    return []


def _things_images(study: Study, sheet: Sheet, numbered: list[str]) -> list[str]:
    """In THINGS-EEG2 `value` holds only an image number's first digits. The number is `tot_img_number`."""
    numbers = sheet.columns.get("tot_img_number", [])
    folders = sheet.columns.get("category_name", [""] * len(numbers))
    images = []
    for row, number, folder in zip(sheet.rows, numbers, folders, strict=False):
        position = int(whole[1]) - 1 if (whole := re.fullmatch(r"(\d+)(\.0*)?", number)) else None
        image = numbered[position] if position in range(len(numbered)) and position is not None else ""
        if position is not None and not (image and f"/{folder.partition('_')[0]}" in image):
            problem = "stimuli/ lacks images, so tot_img_number does not lead to the image of category_name."
            study.report(f"{problem} Unpack both archives of images there.", sheet.name, row)
            image = ""
        images.append(image)
    return images


def _as_table(folder: Path, sheet: Sheet, images: list[str], task_split: str) -> Sheet:
    stem = sheet.name.removesuffix("_events.tsv")
    recordings = [f"{stem}_eeg{suffix}" for suffix in _RECORDING_SUFFIXES]
    recording = next((name for name in recordings if (folder / name).exists()), f"{stem}_eeg.*")
    subject, session = sheet.name.split("/")[:2]
    kinds = [kind.casefold() for kind in sheet.columns.get("trial_type", [""] * len(images))]
    splits = sheet.columns.get("split") or [
        kind if kind in SPLIT_NAMES else task_split * (not kind.startswith(_NOT_TRIALS)) for kind in kinds
    ]
    shown = [number for number, image in enumerate(images) if image and splits[number] not in ("", "n/a")]
    if not shown and "practice" not in sheet.name:
        raise SimonError(
            f"{sheet.name} does not say whether its images are for training or testing. "
            "Add a column split, or put train or test in the task's name."
        )
    same = {"subject": subject, "session": session if session != "eeg" else "1", "recording": recording}
    concepts = ["" if name == "n/a" else name for name in sheet.columns.get("concept", [""] * len(images))]
    varying = {"onset": sheet.columns["onset"], "image": images, "split": splits, "concept": concepts}
    columns = {name: [value] * len(shown) for name, value in same.items()}
    columns |= {name: [values[number] for number in shown] for name, values in varying.items()}
    return Sheet(sheet.name, sheet.delimiter, [sheet.rows[number] for number in shown], columns)
