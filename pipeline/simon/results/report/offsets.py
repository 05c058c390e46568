"""Figure 4: whether SIMON gains most where its fixations are far from the centre."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from simon.artifacts.store import read_finished
from simon.datasets.photographs import distance_from_centre
from simon.results.exhibits import Cell, Exhibit
from simon.results.report.names import p_text
from simon.results.report.scores import baseline_of, cell_scores
from simon.results.report.sheet import Sheet
from simon.results.report.statistics import ALPHA, anova, estimate, holm
from simon.results.report.tables import number, plain_table

# The paper's three bins, and one for the offsets that they would drop.
_EDGES = (0, 33, 66, 100)
_BINS = ("0 to 33", "33 to 66", "66 to 100", "100 or more")
_PUBLISHED = ("not significant", "not significant", "+4.20 ± 2.20, p = 0.013", "")


def pair_of(exhibit: Exhibit) -> tuple[Cell, Cell]:
    """The cell under study, and its baseline."""
    first, second = exhibit.cells
    return (first, second) if baseline_of(exhibit, first) is not None else (second, first)


def offset_sheet(root: Path, exhibit: Exhibit) -> Sheet:
    ours, baseline = (cell_scores(root, cell) for cell in pair_of(exhibit))
    fixations = read_finished(root / exhibit.images["fixations"], "fixations").load()
    offsets = pd.Series(distance_from_centre(fixations.values).mean(1), fixations.image.values)
    rows = [
        (subject, seed, image, 100 * ((rank == 1) - (other["ranks"][image] == 1)))
        for subject, pair in enumerate(zip(ours, baseline, strict=True))
        for seed, (run, other) in enumerate(zip(*pair, strict=True))
        for image, rank in run["ranks"].items()
        if image in other["ranks"]
    ]
    gains = pd.DataFrame(rows, columns=["subject", "seed", "image", "gain"])
    gains["bin"] = np.digitize(gains.image.map(offsets), _EDGES) - 1
    by_seed = {index: own.groupby("seed").gain.mean().to_numpy() for index, own in gains.groupby("bin")}

    frame = pd.DataFrame({"offset": _BINS, "images": 0})
    for index, own in gains.groupby("bin"):
        mean, low, high, p = estimate(by_seed[index])
        spread = pd.Series(by_seed[index]).std()
        over_subjects = estimate(own.groupby("subject").gain.mean()).p
        frame.loc[index, "images"] = own.image.nunique()
        figures = {
            "gain": mean,
            "sd": spread,
            "low": low,
            "high": high,
            "p": p,
            "p_over_subjects": over_subjects,
        }
        frame.loc[index, list(figures)] = list(figures.values())
    frame["p_holm"] = holm(frame.p)
    frame["anova_f"], frame["anova_p"] = f_ratio, anova_p = anova(list(by_seed.values()))

    table = [
        {
            "Offset (pixels)": row.offset,
            "Images": str(row.images),
            "Gain ± SD": number(row.gain, "+") + f" ± {number(row.sd)}" * pd.notna(row.sd),
            "p": p_text(row.p),
            "Holm's p": p_text(row.p_holm),
            "p over subjects": p_text(row.p_over_subjects),
        }
        | ({"Published": printed} if exhibit.is_benchmark else {})
        for row, printed in zip(frame.itertuples(), _PUBLISHED, strict=True)
    ]
    notes = [
        "An image's offset is the mean distance from its centre to its fixations. Bars are the gain in "
        f"top-1, in points, with its SD over {len(exhibit.seeds)} seeds, and dots are the seeds. "
        "* marks p < 0.05 in a one-sample t-test over seeds, with Holm's correction.",
        f"One-way ANOVA over bins: F = {number(f_ratio) or 'n/a'}, p = {p_text(anova_p)}.".replace("= <", "<")
        + " The paper gives p < 0.001." * exhibit.is_benchmark,
        "Seeds share their subjects and images, so these tests do not generalise to others. "
        "The test over subjects is the stricter one.",
    ]
    return Sheet(frame, notes, plain_table(["Offset (pixels)"], table), figure=_draw(frame, by_seed))


def _draw(frame: pd.DataFrame, by_seed: dict[int, np.ndarray]) -> Figure:
    figure = Figure(figsize=(4.2, 3.0))
    panel = figure.subplots()
    panel.bar(frame.index, frame.gain, 0.6, yerr=frame.sd, capsize=3, error_kw={"elinewidth": 0.8}, alpha=0.8)
    for index, gains in by_seed.items():
        panel.scatter(index + np.linspace(0.1, 0.22, len(gains)), gains, s=6, color="0.15", zorder=3)
    names = [
        f"{row.offset}{' *' * (row.p_holm < ALPHA)}\n({row.images} image{'s' * (row.images != 1)})"
        for row in frame.itertuples()
    ]
    panel.set_xticks(frame.index, names)
    panel.axhline(0, color="black", linewidth=0.8)
    panel.set(
        xlabel="Semantic offset (pixels)", ylabel="Gain in top-1 (points)", xlim=(-0.5, len(frame) - 0.5)
    )
    panel.grid(axis="y")
    return figure
