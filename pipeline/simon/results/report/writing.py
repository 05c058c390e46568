"""Writes an exhibit's files."""

from pathlib import Path
from pkgutil import resolve_name

import matplotlib as mpl

from simon.artifacts.artifact import simulated_mark
from simon.core.files import replacing
from simon.results.exhibits import Exhibit
from simon.results.report.charts import draw_chart
from simon.results.report.names import value_name
from simon.results.report.page import render_section
from simon.results.report.scores import provenance_notes, score_frame, statistics_notes
from simon.results.report.sheet import STYLE, Sheet
from simon.results.report.tables import latex, score_table, test_table
from simon.results.spreadsheet import write_csv

# Each kind's module and function. They are imported late, because some need torch.
_SHEETS = {
    "leaderboard": "leaderboard:leaderboard_sheet",
    "verdicts": "verdicts:verdict_sheet",
    "real-use": "real_use:real_use_sheet",
    "offsets": "offsets:offset_sheet",
    "off-centre": "maps:off_centre_sheet",
    "thresholds": "maps:threshold_sheet",
    **dict.fromkeys(("disagreements", "successes", "failures"), "retrievals:retrieval_sheet"),
}


def _score_sheet(root: Path, exhibit: Exhibit) -> Sheet:
    frame, show = score_frame(root, exhibit), exhibit.experiment.show
    notes = statistics_notes(exhibit, frame) + ["The dotted line is chance."] * (show == "bars")
    if len(protocols := frame.protocol.unique()) == 1:
        notes[0] = f"{value_name(protocols[0])}. {notes[0]}"
    figure = None if show == "table" else draw_chart(exhibit, frame)
    return Sheet(frame, notes, score_table(exhibit, frame), test_table(exhibit, frame), figure)


def write_exhibit(root: Path, exhibit: Exhibit) -> str:
    """Returns its section of the report."""
    with mpl.rc_context(STYLE):
        kind = _SHEETS.get(exhibit.experiment.show)
        sheet: Sheet = (resolve_name(f"simon.results.report.{kind}") if kind else _score_sheet)(root, exhibit)
        title = (exhibit.experiment.title or exhibit.name) + simulated_mark(exhibit.simulated)
        notes = [*sheet.notes, *filter(None, [exhibit.experiment.note]), *provenance_notes(exhibit)]
        if "simulated" not in sheet.frame:
            sheet.frame["simulated"] = exhibit.simulated
        if sheet.figure and exhibit.simulated:
            sheet.figure.suptitle(
                "Simulated data", x=0.995, ha="right", color="#B00020", weight="bold", size=8
            )
        for file in exhibit.files:
            with replacing(root / file) as aside:
                if file.endswith(".csv"):
                    write_csv(sheet.frame, aside)
                elif sheet.figure:
                    undated = {"CreationDate": None} if file.endswith(".pdf") else None
                    sheet.figure.savefig(aside, metadata=undated)
                elif sheet.table:
                    aside.write_text(latex(sheet.table, exhibit.name, title, notes), "utf-8")
    return render_section(table=sheet.table, tests=sheet.tests, notes=notes)
