"""`show: lines`: the scores along the grid's first axis, with a line for each value on its second."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from simon.results.exhibits import Exhibit
from simon.results.kind import FigureKind
from simon.results.report.content import Content

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from simon.results.report.charts import Series

_MARKERS = ("o", "s", "D", "^", "v", "P", "*")


class Lines(FigureKind):
    def draw(self, root: Path, exhibit: Exhibit) -> Content:
        from simon.results.report.charts import series_chart
        from simon.results.report.score_tables import score_content

        content = score_content(root, exhibit)
        content.figure = series_chart(exhibit, content.frame, _draw_line, spread=0.4, to_scale=True).figure
        return content


def _draw_line(axes: Axes, series: Series) -> None:
    marker = _MARKERS[series.position % len(_MARKERS)]
    axes.errorbar(
        series.x, series.y, marker=marker, markersize=3.5, linewidth=1.2, elinewidth=0.6, **series.style
    )


KIND = Lines()
