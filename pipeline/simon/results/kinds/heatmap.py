"""`show: heatmap`: the scores as colours, with the grid's first axis down and its second across."""

from pathlib import Path

from simon.results.exhibits import Exhibit
from simon.results.kind import FigureKind
from simon.results.report.content import Content


class HeatMap(FigureKind):
    def draw(self, root: Path, exhibit: Exhibit) -> Content:
        from simon.results.report.charts import heat_map_chart
        from simon.results.report.score_tables import score_content

        content = score_content(root, exhibit)
        content.figure = heat_map_chart(exhibit, content.frame).figure
        return content


KIND = HeatMap()
