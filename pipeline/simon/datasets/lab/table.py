"""Reads a lab's events.csv."""

from simon.config.settings import EVENT_COLUMNS
from simon.core.errors import SimonError, join_names
from simon.datasets.companions import is_mne_epochs, may_hold_epochs
from simon.datasets.lab.events import Study
from simon.datasets.spreadsheet import Sheet, read_sheet

TABLE = "events.csv"
_REQUIRED = ("subject", "recording", "image")


def read_event_table(study: Study) -> None:
    rules = study.rules
    sheet = read_sheet(study.folder / TABLE, TABLE, [rules.name_of(column) for column in _REQUIRED])
    read = {*EVENT_COLUMNS, *rules.names.values(), *rules.wanted}
    study.ignored_columns = [column for column in sheet.columns if column not in read]
    sheet = rules.renamed(sheet)
    if not any(sheet.column("session")):
        sheet.columns["session"] = ["1"] * len(sheet.rows)
    is_selected = rules.selection(sheet)
    sheet.columns["onset"] = _onsets(study, sheet)
    sheet = study.keep(sheet, is_selected, "not selected")
    sheet = study.keep(sheet, [bool(image) for image in sheet.column("image")], "with no image")
    has_onset = [onset.casefold() != "n/a" for onset in sheet.columns["onset"]]
    sheet = study.keep(sheet, has_onset, "whose onset is n/a")
    study.has_split = any(sheet.column("split"))
    study.add_sheet(sheet)


def _onsets(study: Study, sheet: Sheet) -> list[str]:
    """Return the column of onsets, in which the rows of a file of epochs are numbered from 0."""
    recordings = [study.paths.find(typed) or typed for typed in sheet.column("recording")]
    if "onset" not in sheet.columns and (
        continuous := {name for name in recordings if not may_hold_epochs(name)}
    ):
        raise SimonError(
            f"{TABLE} has no column onset, which {join_names(sorted(continuous))} needs. "
            f"It has {join_names(sheet.columns, most=9)}. Onsets must be in seconds."
        )
    timed = {name for name, onset in zip(recordings, sheet.column("onset"), strict=True) if onset}
    for name in sorted(filter(is_mne_epochs, timed)):
        study.report(f"{name} holds epochs, so it needs one row for each, in its order, and no onsets.")
    onsets = list(sheet.columns.get("onset", [""] * len(sheet.rows)))
    for row, name in enumerate(recordings):
        if may_hold_epochs(name) and name not in timed:
            onsets[row] = str(study.epoch_counts[name])
            study.epoch_counts[name] += 1
    return onsets
