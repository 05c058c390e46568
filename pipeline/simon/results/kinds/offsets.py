"""`show: offsets`: whether a cell gains most over its baseline where its fixations are off centre."""

from __future__ import annotations

from math import isnan, nan
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simon.artifacts.artifact import Artifact, of_stage
from simon.results.baselines import pair_of, require_against, require_comparison
from simon.results.exhibits import Exhibit
from simon.results.experiments import Experiment, matches
from simon.results.grid import PlannedGrid
from simon.results.kind import FigureKind
from simon.results.report.content import Content
from simon.results.report.names import counted, number, p_text
from simon.results.report.style import new_figure
from simon.results.report.tables import Table, plain_table
from simon.stages.runs.scores import read_scores

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from matplotlib.figure import Figure

# These are the paper's three bins, and one for the offsets that they would drop.
_LOWER_EDGES = (0, 33, 66, 100)
_BINS = ("0 to 33", "33 to 66", "66 to 100", "100 or more")
_PUBLISHED = ("not significant", "not significant", "+4.20 ± 2.20, p = 0.013", "")


class Offsets(FigureKind):
    def check_experiment(self, experiment: Experiment) -> None:
        require_against(experiment)

    def check_grid(self, grid: PlannedGrid) -> None:
        require_comparison(grid, as_one_pair=True)

    def inputs(self, grid: PlannedGrid) -> dict[str, Artifact]:
        """Return the fixations of the cell under study, or SIMON's if that cell uses none."""
        studied = next(cell for cell in grid.cells if not matches(cell.labels, grid.experiment.against))
        fixations = of_stage("fixations", studied.all_runs)
        return {"fixations": fixations[0] if fixations else grid.plan.fixations}

    def draw(self, root: Path, exhibit: Exhibit) -> Content:
        import pandas as pd

        from simon.results.report.statistics import anova, holm

        gains = _gains(root, exhibit)
        by_seed = {index: _means(in_bin, "seed") for index, in_bin in gains.groupby("bin")}
        rows = [_bin_row(name, gains[gains.bin == index]) for index, name in enumerate(_BINS)]
        frame = pd.DataFrame(rows)
        f_ratio, anova_p = anova(list(by_seed.values()))
        frame = frame.assign(p_holm=holm(frame.p), anova_f=f_ratio, anova_p=anova_p)
        notes = _notes(exhibit, f_ratio, anova_p)
        return Content(frame, notes, _table(exhibit, frame), figure=_figure(frame, by_seed))


def _gains(root: Path, exhibit: Exhibit) -> pd.DataFrame:
    """Return the gain in top-1 (100, 0 or -100) of each subject, seed and image, with the image's bin."""
    import numpy as np
    import pandas as pd

    from simon.artifacts.store import read_finished
    from simon.datasets.common.photographs import distance_from_centre

    studied, baseline = pair_of(exhibit)
    rows = []
    for subject, runs in studied.runs.items():
        for seed, (run, baseline_run) in enumerate(zip(runs, baseline.runs[subject], strict=True)):
            baseline_ranks = read_scores(root / baseline_run)["ranks"]
            for image, rank in read_scores(root / run)["ranks"].items():
                if image in baseline_ranks:
                    gain = int(rank == 1) - int(baseline_ranks[image] == 1)
                    rows.append((subject, seed, image, 100 * gain))
    gains = pd.DataFrame(rows, columns=["subject", "seed", "image", "gain"])

    fixations = read_finished(root / exhibit.inputs["fixations"], "fixations").load()
    offsets = pd.Series(distance_from_centre(fixations.values).mean(axis=1), fixations.image.values)
    return gains.assign(bin=np.digitize(gains.image.map(offsets), _LOWER_EDGES) - 1)


def _means(gains: pd.DataFrame, column: str) -> np.ndarray:
    """Return the mean gain of each seed, or of each subject."""
    means: np.ndarray = gains.groupby(column, sort=False).gain.mean().to_numpy()
    return means


def _bin_row(name: str, gains: pd.DataFrame) -> dict[str, Any]:
    import pandas as pd

    from simon.results.report.statistics import UNTESTED, estimate

    over_seeds = over_subjects = UNTESTED
    sd = nan
    if not gains.empty:
        by_seed = _means(gains, "seed")
        over_seeds = estimate(by_seed)
        over_subjects = estimate(_means(gains, "subject"))
        sd = pd.Series(by_seed).std()
    return {
        "offset": name,
        "images": gains.image.nunique(),
        "gain": over_seeds.mean,
        "sd": sd,
        "low": over_seeds.low,
        "high": over_seeds.high,
        "p": over_seeds.p,
        "p_over_subjects": over_subjects.p,
    }


def _table(exhibit: Exhibit, frame: pd.DataFrame) -> Table:
    rows = []
    for row, published in zip(frame.itertuples(), _PUBLISHED, strict=True):
        gain = number(row.gain, signed=True)
        texts = {
            "Offset (pixels)": row.offset,
            "Images": str(row.images),
            "Gain ± SD": gain if isnan(row.sd) else f"{gain} ± {number(row.sd)}",
            "p": p_text(row.p),
            "Holm's p": p_text(row.p_holm),
            "p over subjects": p_text(row.p_over_subjects),
        }
        if exhibit.is_benchmark:
            texts["Published"] = published
        rows.append(texts)
    return plain_table(["Offset (pixels)"], rows)


def _notes(exhibit: Exhibit, f_ratio: float, anova_p: float) -> list[str]:
    p_clause = "p < 0.001" if anova_p < 0.001 else f"p = {p_text(anova_p)}"
    notes = [
        "An image's offset is the mean distance from its centre to its fixations. Bars are the gain in "
        f"top-1, in points, with its SD over {len(exhibit.seeds)} seeds, and dots are the seeds. "
        "* marks p < 0.05 in a one-sample t-test over seeds, with Holm's correction.",
        f"One-way ANOVA over bins: F = {number(f_ratio) or 'n/a'}, {p_clause}.",
    ]
    if exhibit.is_benchmark:
        notes.append("The paper gives p < 0.001.")
    notes.append(
        "Seeds share their subjects and images, so these tests do not generalise to others. "
        "The test over subjects is the stricter one."
    )
    return notes


def _figure(frame: pd.DataFrame, by_seed: dict[int, np.ndarray]) -> Figure:
    """Draw a bar for each bin, and a dot for each seed's gain in it."""
    import numpy as np

    from simon.results.report.statistics import ALPHA

    figure = new_figure(height=3.0, width=4.2)
    panel = figure.subplots()
    panel.bar(frame.index, frame.gain, 0.6, yerr=frame.sd, capsize=3, error_kw={"elinewidth": 0.8}, alpha=0.8)
    for index, gains in by_seed.items():
        panel.scatter(index + np.linspace(0.1, 0.22, len(gains)), gains, s=6, color="0.15", zorder=3)
    ticks = []
    for row in frame.itertuples():
        mark = " *" if row.p_holm < ALPHA else ""
        ticks.append(f"{row.offset}{mark}\n({counted(row.images, 'image')})")
    panel.set_xticks(frame.index, ticks)
    panel.axhline(0, color="black", linewidth=0.8)
    panel.set(
        xlabel="Semantic offset (pixels)", ylabel="Gain in top-1 (points)", xlim=(-0.5, len(frame) - 0.5)
    )
    panel.grid(axis="y")
    return figure


KIND = Offsets()
