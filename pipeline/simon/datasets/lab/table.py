"""Reads a lab's events.csv."""

from simon.config.settings import EVENT_COLUMNS
from simon.core.errors import SimonError, join_names
from simon.datasets.common.companions import is_mne_epochs, may_hold_epochs
from simon.datasets.common.spreadsheet import Sheet, read_sheet
from simon.datasets.lab.study import Study

TABLE = "events.csv"
_REQUIRED = ("subject", "recording", "image")


def read_event_table(study: Study) -> None:
    """Add the table's trials to the study."""
    rules = study.rules
    sheet = read_sheet(study.folder / TABLE, TABLE, [rules.name_of(column) for column in _REQUIRED])
    used_columns = {*EVENT_COLUMNS, *rules.names.values(), *rules.wanted}
    study.ignored_columns = [column for column in sheet.columns if column not in used_columns]
    sheet = rules.renamed(sheet)
    if not any(sheet.column("session")):
        sheet.columns["session"] = ["1"] * len(sheet.rows)

    # Epochs are numbered before any row is dropped, but `select` sees the onsets as they were typed.
    is_selected = rules.selection(sheet)
    sheet.columns["onset"] = _onsets(study, sheet)
    sheet = study.keep(sheet, is_selected, "not selected")
    sheet = study.keep_filled(sheet, "image", "with no image")
    # An empty onset stays, to be reported as a fault.
    has_onset = [onset.casefold() != "n/a" for onset in sheet.columns["onset"]]
    sheet = study.keep(sheet, has_onset, "whose onset is n/a")
    study.has_split = any(sheet.column("split"))
    study.add_sheet(sheet)


def _onsets(study: Study, sheet: Sheet) -> list[str]:
    """Return the column of onsets, in which the rows of a file of epochs are numbered from 0."""
    recordings = [study.paths.find(typed) or typed for typed in sheet.column("recording")]
    continuous = {name for name in set(recordings) if not may_hold_epochs(name)}
    if continuous and "onset" not in sheet.columns:
        raise SimonError(
            f"{TABLE} has no column onset, which {join_names(sorted(continuous))} needs. "
            f"It has {join_names(sheet.columns, most=9)}. Onsets must be in seconds."
        )
    with_onsets = {name for name, onset in zip(recordings, sheet.column("onset"), strict=True) if onset}
    for name in sorted(with_onsets):
        if is_mne_epochs(name):
            study.report(f"{name} holds epochs, so it needs one row for each, in its order, and no onsets.")
    onsets = list(sheet.typed_column("onset"))
    for row, name in enumerate(recordings):
        if name not in continuous and name not in with_onsets:
            onsets[row] = str(study.epoch_counts[name])
            study.epoch_counts[name] += 1
    return onsets
