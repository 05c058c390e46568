"""`show: table`: each cell's top-1 and top-5, with their intervals and tests."""

from pathlib import Path

from simon.results.exhibits import Exhibit
from simon.results.kind import Kind
from simon.results.report.content import Content


class ScoreTable(Kind):
    def draw(self, root: Path, exhibit: Exhibit) -> Content:
        from simon.results.report.score_tables import score_content

        return score_content(root, exhibit)


KIND = ScoreTable()
