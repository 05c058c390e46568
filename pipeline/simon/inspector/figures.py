"""Plots of one response and of training, and how any plot becomes a PNG."""

import io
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
_drawing = Lock()  # Matplotlib is not safe in threads
matplotlib.use("agg")  # MNE goes through pyplot, which would start a GUI toolkit in a request's thread


def png(draw: Callable[..., Figure], array: xr.DataArray, *others: Any) -> Response:
    # A dollar sign in a channel's name must stay text.
    with _drawing, matplotlib.rc_context({"text.parse_math": False, "font.size": 9}):
        figure = draw(array, *others)
        if array.attrs["simulated"]:  # a picture may be saved, and so leave the page's own mark behind
            figure.suptitle("Simulated", x=0.995, ha="right", fontsize=8, color="#9a5b00")
        figure.savefig(file := io.BytesIO(), format="png", dpi=150)
    return Response(file.getvalue(), mimetype="image/png")


def draw_response(response: xr.DataArray) -> Figure:
    """Of (channel, time)."""
    figure = Figure(figsize=(11, 3.2), layout="constrained")
    lines, rows = figure.subplots(1, 2)
    values, times, channels = response.values, response.time.values, response.channel.values
    lines.plot(times, values.T, color="#2457a6", linewidth=0.5, alpha=min(1, max(0.3, 5 / len(channels))))
    lines.set(xlabel="Time (s)", ylabel=AMPLITUDE, xmargin=0)
    most = float(np.abs(values).max()) or 1
    mesh = rows.pcolormesh(times, np.arange(len(channels)), values, cmap="RdBu_r", vmin=-most, vmax=most)
    step = -(-len(channels) // _MOST_CHANNEL_NAMES)
    rows.set_yticks(range(0, len(channels), step), channels[::step], fontsize=7)
    rows.set(xlabel="Time (s)")
    rows.invert_yaxis()
    figure.colorbar(mesh, label=AMPLITUDE, pad=0.02)
    return figure


def draw_curves(curves: xr.DataArray, selection: dict[str, Any]) -> Figure:
    """Of (epoch, curve)."""
    if (curves == curves.isel(curve=0, drop=True)).all():  # the rule monitored the loss
        curves = curves.isel(curve=[0])
    figure = Figure(figsize=(11, 2.6), layout="constrained")
    titles = {"loss": "Training loss", "monitored": f"Monitored: {selection.get('monitored', 'score')}"}
    panels = figure.subplots(1, curves.sizes["curve"], squeeze=False)[0]
    for panel, name in zip(panels, curves.curve.values, strict=True):
        panel.plot(curves.epoch, curves.sel(curve=name), color="#2457a6", marker=".")
        panel.set(title=titles.get(name, name), xlabel="Epoch")
        panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        if evaluated := selection.get("evaluated_epoch"):
            panel.axvline(evaluated, color="0.4", linestyle="--", linewidth=1, label="Evaluated epoch")
            panel.legend(frameon=False)
    return figure
