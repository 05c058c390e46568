"""A grid's scores as bars, lines or heat maps."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simon.results.exhibits import Exhibit
from simon.results.report.names import axis_name, value_name
from simon.results.report.published import METRICS
from simon.results.report.sheet import COLOURS, PAGE_INCHES
from simon.results.report.statistics import ALPHA
from simon.results.report.tables import number

_MARKERS = "osD^vP*"


def draw_chart(exhibit: Exhibit, frame: pd.DataFrame) -> Figure:
    """A panel for each protocol and metric. The grid's first axis runs along it, and its second within."""
    show = exhibit.experiment.show
    axes = [axis for axis in exhibit.experiment.axes if axis != "protocol"]
    if show == "gains":
        frame = frame[frame.top1_difference.notna()]
    varied = [axis for axis in axes if frame[axis].nunique() > 1]
    kept = [*varied, *(axis for axis in axes if axis not in varied), "protocol"][:2]
    first, second = ([axis for axis in [*axes, "protocol"] if axis in kept] + [None])[:2]
    second = second if second != "protocol" else None
    assert first
    protocols, is_map = frame.protocol.unique(), show in ("heatmap", "gains")
    height = 1.1 + 0.3 * frame[first].nunique() if is_map else 2.4
    figure = Figure(figsize=(PAGE_INCHES, height * len(protocols) + 0.4))
    for protocol, panels in zip(protocols, figure.subplots(len(protocols), 2, squeeze=False), strict=True):
        for metric, panel in zip(METRICS, panels, strict=True):
            rows = frame[frame.protocol == protocol]
            panel.set_title(f"{value_name(protocol)}, {value_name(metric).lower()}")
            (_heat_map if is_map else _series)(panel, rows, first, second or "protocol", metric, show)
    if second and not is_map:
        handles = {n: h for p in figure.axes for h, n in zip(*p.get_legend_handles_labels(), strict=True)}
        figure.legend(handles.values(), handles, loc="outside lower center", ncols=min(len(handles), 6))
    return figure


def _series(panel: Axes, rows: pd.DataFrame, along: str, within: str, metric: str, show: str) -> None:
    if along == "calibration.share":
        ticks = ["not tuned" if np.isnan(minutes) else f"{minutes:.3g}" for minutes in rows.minutes]
        rows, along = rows.assign(minutes=ticks), "minutes"
    values, groups = list(rows[along].unique()), list(rows.groupby(within, sort=False))
    is_numeric = show == "lines" and all(value.isdecimal() for value in values)
    places = {value: int(value) if is_numeric else place for place, value in enumerate(values)}
    width = (0.8 if show == "bars" else 0.4) / len(groups)
    for index, (name, own) in enumerate(groups):
        x = own[along].map(places) + (index - (len(groups) - 1) / 2) * width
        errors = np.abs([own[f"{metric}_{end}"] - own[metric] for end in ("low", "high")])
        common: dict[str, Any] = {
            "yerr": errors,
            "label": value_name(name),
            "color": COLOURS[index % len(COLOURS)],
        }
        if show == "bars":
            panel.bar(x, own[metric], 0.92 * width, error_kw={"elinewidth": 0.8}, **common)
        else:
            marker = _MARKERS[index % len(_MARKERS)]
            panel.errorbar(
                x, own[metric], marker=marker, markersize=3.5, linewidth=1.2, elinewidth=0.6, **common
            )
        for place, top in zip(
            x[marked := own[f"{metric}_p_holm"] < ALPHA], own[f"{metric}_high"][marked], strict=True
        ):
            panel.annotate("*", (place, top), ha="center", annotation_clip=False)
    if show == "bars":
        chance = min(100, 100 * int(metric[-1]) / rows.gallery_size.iloc[0])
        panel.axhline(chance, color="0.3", linestyle=":", linewidth=0.9)
    names = [value_name(value) for value in values]
    slanted: dict[str, Any] = {"rotation": 35, "ha": "right"} if sum(map(len, names)) > 30 else {}
    panel.set_xticks(list(places.values()), names, **slanted)
    panel.set(xlabel=axis_name(along), ylabel="Accuracy (%)")
    panel.grid(axis="y")


def _heat_map(panel: Axes, rows: pd.DataFrame, down: str, across: str, metric: str, show: str) -> None:
    ys, xs = list(rows[down].unique()), list(rows[across].unique())
    column = f"{metric}_difference" if show == "gains" else metric
    values = np.full((len(ys), len(xs)), np.nan)
    places = [(ys.index(y), xs.index(x)) for y, x in zip(rows[down], rows[across], strict=True)]
    values[tuple(np.transpose(places))] = rows[column]
    reach = max(1, np.nanmax(np.abs(values)))
    scale: dict[str, Any] = (
        {"cmap": "RdBu", "vmin": -reach} if show == "gains" else {"cmap": "Blues", "vmin": 0}
    )
    image = panel.imshow(values, aspect="auto", vmax=reach, **scale)
    for (y, x), value, p in zip(places, rows[column], rows[f"{metric}_p_holm"], strict=True):
        text = number(value, "+" * (show == "gains")) + "*" * (p < ALPHA)
        panel.text(
            x, y, text, ha="center", va="center", color="white" if abs(value) > 0.6 * reach else "black"
        )
    panel.set_xticks(range(len(xs)), map(value_name, xs), rotation=35, ha="right")
    panel.set_yticks(range(len(ys)), map(value_name, ys))
    panel.tick_params(length=0)
    panel.spines[:].set_visible(False)
    panel.figure.colorbar(image, label="Gain (points)" if show == "gains" else "Accuracy (%)")
