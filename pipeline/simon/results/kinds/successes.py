"""`show: successes`: test images that were ranked first, beside the best matches."""

from pathlib import Path

from simon.artifacts.artifact import Artifact
from simon.results.exhibits import Exhibit
from simon.results.grid import PlannedGrid
from simon.results.kind import FigureKind
from simon.results.report.content import Content


class Successes(FigureKind):
    shows_photographs = True

    def inputs(self, grid: PlannedGrid) -> dict[str, Artifact]:
        return {"stimuli": grid.plan.stimuli}

    def draw(self, root: Path, exhibit: Exhibit) -> Content:
        from simon.results.report.retrievals import evenly_spaced, read_retrievals, retrieval_content

        run = read_retrievals(root, exhibit, exhibit.cells[0])
        hits = run.ranks[run.ranks == 1].index
        rule = f"Evenly spaced, in the gallery's order, among the {len(hits)} ranked first."
        return retrieval_content(root, exhibit, [run], evenly_spaced(hits), rule)


KIND = Successes()
