"""Reads a lab's events.csv."""

from simon.datasets.lab.events import Study
from simon.datasets.spreadsheet import read_sheet
from simon.settings import EVENT_COLUMNS

TABLE = "events.csv"
_REQUIRED = ("subject", "recording", "onset", "image", "split")


def read_event_table(study: Study) -> None:
    rules = study.rules
    sheet = read_sheet(study.folder / TABLE, TABLE, [rules.name_of(column) for column in _REQUIRED])
    read = {*EVENT_COLUMNS, *rules.names.values(), *rules.wanted}
    study.ignored_columns = [column for column in sheet.columns if column not in read]
    sheet = rules.renamed(sheet)
    if not any(sheet.column("session")):
        sheet.columns["session"] = ["1"] * len(sheet.rows)
    sheet = study.keep(sheet, rules.selection(sheet), "not selected")
    sheet = study.keep(sheet, [bool(image) for image in sheet.column("image")], "with no image")
    has_onset = [onset.casefold() != "n/a" for onset in sheet.columns["onset"]]
    study.add_sheet(study.keep(sheet, has_onset, "whose onset is n/a"))
