"""Draws the rows of a `score_frame` as series or as heat maps, in a panel for each protocol and metric."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simon.results.exhibits import Exhibit
from simon.results.report.names import axis_name, number, value_name
from simon.results.report.published import METRICS
from simon.results.report.statistics import ALPHA
from simon.results.report.style import COLOURS, new_figure

_MOST_UPRIGHT_LETTERS = 30  # Ticks with more letters in all are slanted, so that they do not overlap.


class Panel(NamedTuple):
    axes: Axes
    rows: pd.DataFrame  # those of its protocol
    metric: str


class Chart(NamedTuple):
    figure: Figure
    panels: list[Panel]


class Series(NamedTuple):
    """The cells of a panel that share a value on the grid's second axis."""

    position: int  # among the panel's series, from 0
    x: pd.Series
    y: pd.Series
    width: float  # of the room that each of its points has along x
    style: dict[str, Any]  # its error bars, label and colour, as matplotlib's keyword arguments


def series_chart(
    exhibit: Exhibit,
    frame: pd.DataFrame,
    draw: Callable[[Axes, Series], None],
    spread: float,
    to_scale: bool = False,
) -> Chart:
    """Return a chart with the grid's first axis along x, and a series for each value on its second.

    The series stand side by side, within `spread` around each tick. With `to_scale`, ticks that are all whole
    numbers stand at those numbers.
    """
    along, within = _two_axes(exhibit, frame)
    chart = _empty_chart(frame, panel_height=2.4)
    if along == "calibration.share":
        chart = Chart(chart.figure, [_with_minutes_as_text(panel) for panel in chart.panels])
        along = "minutes"
    for panel in chart.panels:
        ticks = _ticks(list(panel.rows[along].unique()), to_scale)
        groups = panel.rows.groupby(within, sort=False)
        width = spread / len(groups)
        for position, (name, rows) in enumerate(groups):
            x = rows[along].map(ticks) + (position - (len(groups) - 1) / 2) * width
            y = rows[panel.metric]
            style = {
                "yerr": np.abs([rows[f"{panel.metric}_low"] - y, rows[f"{panel.metric}_high"] - y]),
                "label": value_name(name),
                "color": COLOURS[position % len(COLOURS)],
            }
            draw(panel.axes, Series(position, x, y, width, style))
            _mark_significant(panel, rows, x)
        _label_series_panel(panel.axes, ticks, along)
    if within != "protocol":
        _add_legend(chart)
    return chart


def heat_map_chart(exhibit: Exhibit, frame: pd.DataFrame, of_differences: bool = False) -> Chart:
    """Return a chart with the grid's first axis down and its second across.

    It shows the accuracies or, with `of_differences`, each cell's gain over its baseline.
    """
    down, across = _two_axes(exhibit, frame)
    chart = _empty_chart(frame, panel_height=1.1 + 0.3 * frame[down].nunique())
    for panel in chart.panels:
        _draw_heat_map(panel, down, across, of_differences)
    return chart


def _two_axes(exhibit: Exhibit, frame: pd.DataFrame) -> tuple[str, str]:
    """Return the two axes to show, in the grid's order. The protocol stands in for any that is lacking."""
    axes = [axis for axis in exhibit.experiment.axes if axis != "protocol"]
    varied = [axis for axis in axes if frame[axis].nunique() > 1]
    constant = [axis for axis in axes if axis not in varied]
    chosen = sorted([*varied, *constant][:2], key=axes.index)
    while len(chosen) < 2:
        chosen.append("protocol")
    first, second = chosen
    return first, second


def _empty_chart(frame: pd.DataFrame, panel_height: float) -> Chart:
    protocols = frame.protocol.unique()
    figure = new_figure(height=panel_height * len(protocols) + 0.4)
    grid = figure.subplots(len(protocols), len(METRICS), squeeze=False)
    panels = []
    for protocol, row_of_axes in zip(protocols, grid, strict=True):
        for metric, axes in zip(METRICS, row_of_axes, strict=True):
            axes.set_title(f"{value_name(protocol)}, {value_name(metric).lower()}")
            panels.append(Panel(axes, frame[frame.protocol == protocol], metric))
    return Chart(figure, panels)


def _with_minutes_as_text(panel: Panel) -> Panel:
    texts = ["not tuned" if np.isnan(minutes) else f"{minutes:.3g}" for minutes in panel.rows.minutes]
    return panel._replace(rows=panel.rows.assign(minutes=texts))


def _ticks(labels: list[str], to_scale: bool) -> dict[str, int]:
    """Return each label's place along x."""
    if to_scale and all(label.isdecimal() for label in labels):
        return {label: int(label) for label in labels}
    return {label: place for place, label in enumerate(labels)}


def _mark_significant(panel: Panel, rows: pd.DataFrame, x: pd.Series) -> None:
    is_significant = rows[f"{panel.metric}_p_holm"] < ALPHA
    tops = rows[f"{panel.metric}_high"]
    for point in zip(x[is_significant], tops[is_significant], strict=True):
        panel.axes.annotate("*", point, ha="center", annotation_clip=False)


def _label_series_panel(axes: Axes, ticks: dict[str, int], along: str) -> None:
    names = [value_name(label) for label in ticks]
    if sum(len(name) for name in names) > _MOST_UPRIGHT_LETTERS:
        axes.set_xticks(list(ticks.values()), names, rotation=35, ha="right")
    else:
        axes.set_xticks(list(ticks.values()), names)
    axes.set(xlabel=axis_name(along), ylabel="Accuracy (%)")
    axes.grid(axis="y")


def _add_legend(chart: Chart) -> None:
    """Add one legend for all panels, which need not have the same series."""
    handles_by_name: dict[str, Artist] = {}
    for panel in chart.panels:
        handles, names = panel.axes.get_legend_handles_labels()
        handles_by_name.update(zip(names, handles, strict=True))
    columns = min(len(handles_by_name), 6)
    chart.figure.legend(handles_by_name.values(), handles_by_name, loc="outside lower center", ncols=columns)


def _draw_heat_map(panel: Panel, down: str, across: str, of_differences: bool) -> None:
    axes, rows, metric = panel
    y_labels = list(rows[down].unique())
    x_labels = list(rows[across].unique())
    ys = [y_labels.index(label) for label in rows[down]]
    xs = [x_labels.index(label) for label in rows[across]]
    values = rows[f"{metric}_difference" if of_differences else metric]
    matrix = np.full((len(y_labels), len(x_labels)), np.nan)
    matrix[ys, xs] = values

    largest = max(1, np.nanmax(np.abs(matrix)))
    if of_differences:
        image = axes.imshow(matrix, aspect="auto", cmap="RdBu", vmin=-largest, vmax=largest)
    else:
        image = axes.imshow(matrix, aspect="auto", cmap="Blues", vmin=0, vmax=largest)
    for x, y, value, p in zip(xs, ys, values, rows[f"{metric}_p_holm"], strict=True):
        text = number(value, signed=of_differences)
        if p < ALPHA:
            text += "*"
        is_on_dark = abs(value) > 0.6 * largest
        axes.text(x, y, text, ha="center", va="center", color="white" if is_on_dark else "black")
    axes.set_xticks(range(len(x_labels)), map(value_name, x_labels), rotation=35, ha="right")
    axes.set_yticks(range(len(y_labels)), map(value_name, y_labels))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.figure.colorbar(image, label="Gain (points)" if of_differences else "Accuracy (%)")
