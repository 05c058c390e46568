"""Writes results/report.html, which has every table and figure on one page that needs no other file."""

import base64
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from simon.core.files import replacing
from simon.core.version import VERSION
from simon.results.check import DIFFERS, compare, tally
from simon.results.exhibits import REPORT, Exhibit, Report
from simon.results.report.content import Content

_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render_section(content: Content) -> str:
    """Return an exhibit's tables and notes as HTML. Its record keeps this for the page."""
    template = _TEMPLATES.get_template("section.html")
    return template.render(table=content.table, tests=content.tests, notes=content.notes)


def write_page(root: Path, report: Report) -> None:
    sections = [_section(root, exhibit) for exhibit in report.exhibits]
    page = _TEMPLATES.get_template("page.html").render(report=report, sections=sections, version=VERSION)
    with replacing(root / REPORT) as aside:
        aside.write_text(page, "utf-8")


def _section(root: Path, exhibit: Exhibit) -> dict[str, Any]:
    """Return what page.html shows of one exhibit."""
    picture = None
    if exhibit.experiment.kind.is_figure:
        picture = base64.b64encode((root / exhibit.file("png")).read_bytes()).decode()
    compared = compare(root, exhibit)
    return {
        "name": exhibit.name,
        "number": _number(exhibit.name),
        "title": exhibit.title,
        "picture": picture,
        "body": exhibit.record(root)["section"],
        "verdicts": "" if exhibit.simulated else tally(compared),
        "differing": compared[compared.verdict == DIFFERS].to_dict("records"),
    }


def _number(name: str) -> str:
    """Return "Table 1" for table-1, and no text for a name that does not end in a number."""
    if name[-1].isdecimal():
        return name.replace("-", " ").capitalize()
    return ""
