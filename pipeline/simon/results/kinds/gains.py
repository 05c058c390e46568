"""`show: gains`: a heat map of each cell's gain over its baseline."""

from pathlib import Path

from simon.results.baselines import require_against, require_comparison
from simon.results.exhibits import Exhibit
from simon.results.experiments import Experiment
from simon.results.grid import PlannedGrid
from simon.results.kind import FigureKind
from simon.results.report.content import Content


class Gains(FigureKind):
    most_varied_settings = 3  # The baselines are not drawn, so they can have an axis of their own.

    def check_experiment(self, experiment: Experiment) -> None:
        require_against(experiment)

    def check_grid(self, grid: PlannedGrid) -> None:
        require_comparison(grid)

    def draw(self, root: Path, exhibit: Exhibit) -> Content:
        from simon.results.report.charts import heat_map_chart
        from simon.results.report.score_tables import score_content

        content = score_content(root, exhibit)
        tested = content.frame[content.frame.top1_difference.notna()]
        content.figure = heat_map_chart(exhibit, tested, of_differences=True).figure
        return content


KIND = Gains()
