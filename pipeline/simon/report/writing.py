"""Writes an exhibit's files."""

from pathlib import Path

import matplotlib as mpl
import pandas as pd

from simon.artifact import simulated_mark
from simon.files import replacing
from simon.paper.exhibits import Exhibit
from simon.report.charts import draw_chart
from simon.report.maps import off_centre_sheet, threshold_sheet
from simon.report.names import value_name
from simon.report.offsets import offset_sheet
from simon.report.page import render_section
from simon.report.retrievals import retrieval_sheet
from simon.report.scores import provenance_notes, score_frame, statistics_notes
from simon.report.sheet import STYLE, Sheet
from simon.report.tables import latex, score_table, test_table

_SHEETS = {
    "offsets": offset_sheet,
    "off-centre": off_centre_sheet,
    "thresholds": threshold_sheet,
    **dict.fromkeys(("disagreements", "successes", "failures"), retrieval_sheet),
}


def _score_sheet(root: Path, exhibit: Exhibit) -> Sheet:
    frame, show = score_frame(root, exhibit), exhibit.experiment.show
    notes = statistics_notes(exhibit, frame) + ["The dotted line is chance."] * (show == "bars")
    if len(protocols := frame.protocol.unique()) == 1:
        notes[0] = f"{value_name(protocols[0])}. {notes[0]}"
    figure = None if show == "table" else draw_chart(exhibit, frame)
    return Sheet(frame, notes, score_table(exhibit, frame), test_table(exhibit, frame), figure)


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def as_text(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@")) else value

    frame.map(as_text).to_csv(path, index=False, float_format="%.6g")


def write_exhibit(root: Path, exhibit: Exhibit) -> str:
    """Returns its section of the report."""
    with mpl.rc_context(STYLE):
        sheet = _SHEETS.get(exhibit.experiment.show, _score_sheet)(root, exhibit)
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
