"""`show: disagreements`: the test images on which a cell and its baseline differ most, with their matches."""

from pathlib import Path

from simon.artifacts.artifact import Artifact
from simon.results.baselines import pair_of, require_against, require_comparison
from simon.results.exhibits import Exhibit
from simon.results.experiments import Experiment
from simon.results.grid import PlannedGrid
from simon.results.kind import FigureKind
from simon.results.report.content import Content


class Disagreements(FigureKind):
    shows_photographs = True

    def check_experiment(self, experiment: Experiment) -> None:
        require_against(experiment)

    def check_grid(self, grid: PlannedGrid) -> None:
        require_comparison(grid, as_one_pair=True)

    def inputs(self, grid: PlannedGrid) -> dict[str, Artifact]:
        return {"stimuli": grid.plan.stimuli}

    def draw(self, root: Path, exhibit: Exhibit) -> Content:
        from simon.results.report.retrievals import MOST_EXAMPLES, read_retrievals, retrieval_content

        studied, baseline = (read_retrievals(root, exhibit, cell) for cell in pair_of(exhibit))
        lead = (1 / studied.ranks - 1 / baseline.ranks).sort_values(ascending=False, kind="stable")
        wins = lead[lead > 0]
        losses = lead[lead < 0]
        half = MOST_EXAMPLES // 2
        examples = [*wins.head(half).index, *losses.tail(half).index]
        rule = (
            f"Up to {half} images on which {studied.name} leads most in reciprocal rank, and then as many on "
            f"which {baseline.name} does. They lead on {len(wins)} and {len(losses)} images in all."
        )
        return retrieval_content(root, exhibit, [studied, baseline], examples, rule)


KIND = Disagreements()
