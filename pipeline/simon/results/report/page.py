"""results/report.html: every table and figure on one page that needs no other file."""

import base64
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from simon.core.files import replacing
from simon.core.version import VERSION
from simon.results.check import DIFFERS, compare, tally
from simon.results.exhibits import REPORT, Report

_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render_section(**content: Any) -> str:
    return _TEMPLATES.get_template("section.html").render(content)


def write_page(root: Path, report: Report) -> None:
    sections = []
    for exhibit in report.exhibits:
        pictures = [(root / file).read_bytes() for file in exhibit.files if file.endswith(".png")]
        compared = compare(root, exhibit)
        sections.append(
            {
                "name": exhibit.name,
                "number": exhibit.name.replace("-", " ").capitalize() * exhibit.name[-1].isdecimal(),
                "title": exhibit.experiment.title or exhibit.name,
                "picture": base64.b64encode(pictures[0]).decode() if pictures else None,
                "body": exhibit.record(root)["section"],
                "verdicts": "" if exhibit.simulated else tally(compared),
                "differing": compared[compared.verdict == DIFFERS].to_dict("records"),
            }
        )
    page = _TEMPLATES.get_template("page.html").render(report=report, sections=sections, version=VERSION)
    with replacing(root / REPORT) as aside:
        aside.write_text(page, "utf-8")
