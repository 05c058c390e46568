"""Plots one response or a run's training, and turns any plot into a PNG."""

import io
import math
from collections.abc import Callable
from threading import Lock
from typing import Any

import matplotlib
import numpy as np
import xarray as xr
from flask import Response
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

AMPLITUDE = "Whitened amplitude"
_MOST_CHANNEL_NAMES = 21
_DRAWING_LOCK = Lock()  # Matplotlib is not safe in threads.
# MNE goes through pyplot, which would otherwise start a GUI toolkit in a request's thread.
matplotlib.use("agg")


def png(draw: Callable[..., Figure], array: xr.DataArray, *arguments: Any) -> Response:
    """Answer with the figure that `draw(array, *arguments)` returns."""
    file = io.BytesIO()
    # A dollar sign in a channel's name must stay text.
    with _DRAWING_LOCK, matplotlib.rc_context({"text.parse_math": False, "font.size": 9}):
        figure = draw(array, *arguments)
        # A picture may be saved, and so leave the page's own mark behind.
        if array.attrs["simulated"]:
            figure.suptitle("Simulated", x=0.995, ha="right", fontsize=8, color="#9a5b00")
        figure.savefig(file, format="png", dpi=150)
    return Response(file.getvalue(), mimetype="image/png")


def draw_response(response: xr.DataArray) -> Figure:
    """Plot (channel, time) twice: as a line for each channel, and as a heat map."""
    figure = Figure(figsize=(11, 3.2), layout="constrained")
    lines, heat_map = figure.subplots(1, 2)
    values = response.values
    times = response.time.values
    channels = response.channel.values

    opacity = min(1, max(0.3, 5 / len(channels)))
    lines.plot(times, values.T, color="#2457a6", linewidth=0.5, alpha=opacity)
    lines.set(xlabel="Time (s)", ylabel=AMPLITUDE, xmargin=0)

    limit = colour_limit(values)
    mesh = heat_map.pcolormesh(
        times, np.arange(len(channels)), values, cmap="RdBu_r", vmin=-limit, vmax=limit
    )
    step = math.ceil(len(channels) / _MOST_CHANNEL_NAMES)
    heat_map.set_yticks(range(0, len(channels), step), channels[::step], fontsize=7)
    heat_map.set(xlabel="Time (s)")
    heat_map.invert_yaxis()
    figure.colorbar(mesh, label=AMPLITUDE, pad=0.02)
    return figure


def colour_limit(values: np.ndarray) -> float:
    """Return the end of a colour scale that is centred on zero. It is 1 for values that are all zero."""
    return float(np.abs(values).max()) or 1


def draw_curves(curves: xr.DataArray, selection: dict[str, Any]) -> Figure:
    """Plot each curve of (epoch, curve) in a panel of its own, and mark the epoch that was evaluated."""
    if (curves == curves.isel(curve=0, drop=True)).all():  # The rule monitored the loss itself.
        curves = curves.isel(curve=[0])
    figure = Figure(figsize=(11, 2.6), layout="constrained")
    titles = {"loss": "Training loss", "monitored": f"Monitored: {selection.get('monitored', 'score')}"}
    (panels,) = figure.subplots(1, curves.sizes["curve"], squeeze=False)
    for panel, name in zip(panels, curves.curve.values, strict=True):
        panel.plot(curves.epoch, curves.sel(curve=name), color="#2457a6", marker=".")
        panel.set(title=titles.get(name, name), xlabel="Epoch")
        panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        if evaluated := selection.get("evaluated_epoch"):
            panel.axvline(evaluated, color="0.4", linestyle="--", linewidth=1, label="Evaluated epoch")
            panel.legend(frameon=False)
    return figure
