"""Plots evoked responses and scalp maps through MNE, for channels of any names."""

from functools import cache
from typing import Any, NamedTuple

import mne
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simon.artifacts.store import SHARD_ROWS
from simon.eeg.channels import are_ten_ten
from simon.inspector.figures import AMPLITUDE, colour_limit

_MAPS = 8
_FEWEST_FOR_A_MAP = 3


class Placement(NamedTuple):
    """Which channels have a place on the scalp, and why the others have none."""

    placed: dict[str, str]  # each channel's name in the montage
    unknown: list[str]
    repeated: list[str]  # An earlier channel is in the same place, as T7 is for T3.

    @property
    def has_maps(self) -> bool:
        return len(self.placed) >= _FEWEST_FOR_A_MAP


@cache
def _montage() -> Any:
    """Return the 10-05 montage, which newer versions of MNE have renamed."""
    is_renamed = "colin27_1005" in mne.channels.get_builtin_montages()
    return mne.channels.make_standard_montage("colin27_1005" if is_renamed else "standard_1005")


def place(channels: list[str]) -> Placement:
    """Find the channels in the 10-05 montage, whatever the case of their names."""
    positions = _montage().get_positions()["ch_pos"]
    spellings = {name.casefold(): name for name in positions} if are_ten_ten(channels) else {}
    placement = Placement(placed={}, unknown=[], repeated=[])
    taken_positions = set()
    for channel in channels:
        name = spellings.get(channel.casefold())
        if name is None:
            placement.unknown.append(channel)
        elif tuple(positions[name]) in taken_positions:
            placement.repeated.append(channel)
        else:
            placement.placed[channel] = name
            taken_positions.add(tuple(positions[name]))
    return placement


def mean_response(epochs: xr.DataArray) -> xr.DataArray:
    """Return the mean over images. It reads a shard at a time, since training epochs take a gigabyte."""
    starts = range(0, len(epochs), SHARD_ROWS)
    total = sum(epochs.variable[start : start + SHARD_ROWS].values.sum(0, np.float64) for start in starts)
    return epochs.isel(image=0, drop=True).copy(data=total / len(epochs))


def draw_evoked(mean: xr.DataArray) -> Figure:
    """Plot (channel, time) as lines above a row of scalp maps. Channels that are on no map are grey."""
    placement = place(mean.channel.values.tolist())
    times = mean.time.values
    figure = Figure(figsize=(11, 4.6 if placement.has_maps else 3.2), layout="constrained")
    if placement.has_maps:
        grid = figure.add_gridspec(2, min(_MAPS, len(times)), height_ratios=(2.2, 1))
        lines = figure.add_subplot(grid[0, :])
        panels = [figure.add_subplot(grid[1, column]) for column in range(grid.ncols)]
        evoked = _as_evoked(mean, placement)
        evoked.plot(axes=lines, scalings={"eeg": 1}, spatial_colors=True, selectable=False, show=False)
        _draw_maps(figure, panels, evoked, times)
        unmapped = mean.drop_sel(channel=list(placement.placed))
    else:
        lines = figure.subplots()
        unmapped = mean
    lines.plot(times, unmapped.values.T, color="0.5", linewidth=0.7)
    lines.autoscale(axis="y")
    lines.set(title="", xlabel="Time (s)", ylabel=AMPLITUDE, xmargin=0)
    return figure


def _as_evoked(mean: xr.DataArray, placement: Placement) -> Any:
    """Return the channels that have a place as an `mne.Evoked`, under the montage's names."""
    times = mean.time.values
    rate = 1 / (times[1] - times[0]) if len(times) > 1 else 1
    info = mne.create_info(list(placement.placed.values()), rate, "eeg").set_montage(_montage())
    return mne.EvokedArray(mean.sel(channel=list(placement.placed)).values, info, times[0], nave=None)


def _draw_maps(figure: Figure, panels: list[Axes], evoked: Any, times: np.ndarray) -> None:
    """Draw each map at the peak of the global field power in its span of the window, all on one scale."""
    power = evoked.data.std(axis=0)
    spans = np.array_split(np.arange(len(times)), len(panels))
    peaks = [samples[power[samples].argmax()] for samples in spans]
    limit = colour_limit(evoked.data[:, peaks])
    for panel, peak in zip(panels, peaks, strict=True):
        scalp_map, _ = mne.viz.plot_topomap(
            evoked.data[:, peak], evoked.info, axes=panel, vlim=(-limit, limit), cmap="RdBu_r", show=False
        )
        panel.set_title(f"{1000 * times[peak]:.0f} ms", fontsize=9)
    figure.colorbar(scalp_map, cax=panels[-1].inset_axes((1.12, 0.1, 0.07, 0.8)))
