"""Accuracy with few trials, and with other sizes of gallery."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from simon.results.exhibits import Exhibit
from simon.results.report.names import value_name
from simon.results.report.published import METRICS
from simon.results.report.sheet import PAGE_INCHES, Sheet
from simon.results.report.statistics import estimate
from simon.results.report.tables import number, plain_table
from simon.results.single_trials import accuracy_by_trials


def real_use_sheet(root: Path, exhibit: Exhibit) -> Sheet:
    scores = pd.concat(
        accuracy_by_trials(root, runs[0], cell.trials[subject]).assign(
            cell=", ".join(map(value_name, cell.labels.values()))
        )
        for cell in exhibit.cells
        for subject, runs in cell.runs.items()
    )
    rows = []
    for (cell, trials, size), own in scores.groupby(["cell", "trials", "gallery_size"], sort=False):
        if len(own) == len(exhibit.cells[0].runs):  # subjects can differ in their counts
            rows.append((cell, trials, size, *(v for m in METRICS for v in estimate(own[m])[:3])))
    ends = [f"{metric}{end}" for metric in METRICS for end in ("", "_low", "_high")]
    frame = pd.DataFrame(rows, columns=["cell", "trials", "gallery_size", *ends])
    frame[ends] = frame[ends].clip(0, 100)

    cells = list(frame.groupby("cell", sort=False))
    figure = Figure(figsize=(PAGE_INCHES, 2.4 * len(cells) + 0.3))
    for (cell, own), (left, right) in zip(cells, figure.subplots(len(cells), 2, squeeze=False), strict=True):
        whole = own[own.gallery_size == own.gallery_size.max()]
        left.errorbar(
            whole.trials,
            whole.top1,
            (whole[["top1_low", "top1_high"]].T - whole.top1).abs(),
            fmt="o-",
            ms=3.5,
            elinewidth=0.6,
        )
        counts = sorted(own.trials.unique())
        for count in sorted({counts[0], counts[len(counts) // 2], counts[-1]}, reverse=True):
            line = own[own.trials == count]
            right.plot(
                line.gallery_size, line.top1, "o-", ms=3.5, label=f"{count} trial{'s' * int(count > 1)}"
            )
        sizes = own.gallery_size.unique()
        right.plot(sizes, 100 / sizes, ":", color="0.3", label="Chance")
        right.legend(loc="upper left", bbox_to_anchor=(1, 1))
        for panel, ticks, name in (
            (left, counts, "Averaged trials"),
            (right, sizes, "Images in the gallery"),
        ):
            panel.set(xscale="log", xlabel=name, ylabel="Top-1 accuracy (%)", title=cell, ylim=(0, None))
            panel.set_xticks(ticks, map(str, ticks))
            panel.minorticks_off()
            panel.grid(axis="y")
    table = [
        {"Model": cell, "Trials": str(trials)}
        | {f"Among {r.gallery_size}": number(r.top1) for r in own.itertuples()}
        for (cell, trials), own in frame.groupby(["cell", "trials"], sort=False)
    ]
    notes = [
        "Top-1 in percent, as the mean over subjects. Left: among all test images, with 95% intervals. Each "
        "image's test trials are split at random into groups, and each group's average is a query. "
        "Right: the exact mean over all smaller galleries that hold the image."
    ]
    return Sheet(frame, notes, plain_table(["Model", "Trials"], table), figure=figure)
