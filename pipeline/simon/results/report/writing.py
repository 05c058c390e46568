"""Has an exhibit's kind draw it, and writes its files."""

from pathlib import Path

from simon.artifacts.artifact import simulated_mark
from simon.core.files import replacing
from simon.results.exhibits import Exhibit
from simon.results.report.content import Content
from simon.results.report.latex import latex
from simon.results.report.notes import provenance_notes
from simon.results.report.page import render_section
from simon.results.report.style import figure_style
from simon.results.spreadsheet import write_csv


def write_exhibit(root: Path, exhibit: Exhibit) -> str:
    """Write the exhibit's files, and return its section of the report's page."""
    if exhibit.experiment.kind.is_figure:
        with figure_style():
            content = _draw(root, exhibit)
            _write_pictures(root, exhibit, content)
    else:
        content = _draw(root, exhibit)
        _write_latex(root, exhibit, content)
    with replacing(root / exhibit.file("csv")) as aside:
        write_csv(content.frame, aside)
    return render_section(content)


def _draw(root: Path, exhibit: Exhibit) -> Content:
    """Return what the kind draws, with the notes and the column that every exhibit has."""
    content = exhibit.experiment.kind.draw(root, exhibit)
    if exhibit.experiment.note:
        content.notes.append(exhibit.experiment.note)
    content.notes += provenance_notes(exhibit)
    if "simulated" not in content.frame:  # A frame of scores has it already, since a quoted row is real.
        content.frame["simulated"] = exhibit.simulated
    return content


def _write_pictures(root: Path, exhibit: Exhibit, content: Content) -> None:
    figure = content.figure
    assert figure is not None, "The kind of a figure must draw one."
    if exhibit.simulated:
        figure.suptitle("Simulated data", x=0.995, ha="right", color="#B00020", weight="bold", size=8)
    with replacing(root / exhibit.file("png")) as aside:
        figure.savefig(aside)
    with replacing(root / exhibit.file("pdf")) as aside:
        figure.savefig(aside, metadata={"CreationDate": None})  # The same figure then gives the same bytes.


def _write_latex(root: Path, exhibit: Exhibit, content: Content) -> None:
    assert content.table is not None, "The kind of a table must draw one."
    title = exhibit.title + simulated_mark(exhibit.simulated)
    with replacing(root / exhibit.file("tex")) as aside:
        aside.write_text(latex(content.table, exhibit.name, title, content.notes), "utf-8")
