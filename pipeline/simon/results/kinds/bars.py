"""`show: bars`: a bar for each cell, and a dotted line at chance."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from simon.alignment.chance import chance_levels
from simon.results.exhibits import Exhibit
from simon.results.kind import FigureKind
from simon.results.report.content import Content

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from simon.results.report.charts import Series


class Bars(FigureKind):
    def draw(self, root: Path, exhibit: Exhibit) -> Content:
        from simon.results.report.charts import series_chart
        from simon.results.report.score_tables import score_content

        content = score_content(root, exhibit)
        chart = series_chart(exhibit, content.frame, _draw_bars, spread=0.8)
        # All cells are scored at one size, which a quoted row lacks.
        chance = chance_levels(int(content.frame.gallery_size.max()))
        for panel in chart.panels:
            panel.axes.axhline(chance[panel.metric], color="0.3", linestyle=":", linewidth=0.9)
        content.figure = chart.figure
        content.notes.append("The dotted line is chance.")
        return content


def _draw_bars(axes: Axes, series: Series) -> None:
    axes.bar(series.x, series.y, 0.92 * series.width, error_kw={"elinewidth": 0.8}, **series.style)


KIND = Bars()
