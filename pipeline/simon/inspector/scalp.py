"""Evoked responses and scalp maps, through MNE, for channels of any names."""

from functools import cache
from typing import Any, NamedTuple

import mne
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simon.artifacts.store import SHARD_ROWS
from simon.eeg.channels import are_ten_ten
from simon.inspector.figures import AMPLITUDE

_MAPS = 8
_FEWEST_FOR_A_MAP = 3


class Placement(NamedTuple):
    placed: dict[str, str]  # each channel's name in the montage
    unknown: list[str]
    repeated: list[str]  # an earlier channel is in the same place, as T7 is for T3

    @property
    def has_maps(self) -> bool:
        return len(self.placed) >= _FEWEST_FOR_A_MAP


@cache
def _montage() -> Any:
    renamed = "colin27_1005" in mne.channels.get_builtin_montages()
    return mne.channels.make_standard_montage("colin27_1005" if renamed else "standard_1005")


def place(channels: list[str]) -> Placement:
    positions = _montage().get_positions()["ch_pos"]
    spellings = {name.casefold(): name for name in positions} if are_ten_ten(channels) else {}
    placement, taken = Placement({}, [], []), set()
    for channel in channels:
        if (name := spellings.get(channel.casefold())) is None:
            placement.unknown.append(channel)
        elif (position := tuple(positions[name])) in taken:
            placement.repeated.append(channel)
        else:
            placement.placed[channel] = name
            taken.add(position)
    return placement


def mean_response(epochs: xr.DataArray) -> xr.DataArray:
    """Over the images, a shard at a time: a subject's training epochs take a gigabyte."""
    starts = range(0, len(epochs), SHARD_ROWS)
    total = sum(epochs.variable[start : start + SHARD_ROWS].values.sum(0, np.float64) for start in starts)
    return epochs.isel(image=0, drop=True).copy(data=total / len(epochs))


def draw_evoked(mean: xr.DataArray) -> Figure:
    """Of (channel, time). Channels that are on no scalp map are grey."""
    placement, times = place(mean.channel.values.tolist()), mean.time.values
    figure = Figure(figsize=(11, 4.6 if placement.has_maps else 3.2), layout="constrained")
    if placement.has_maps:
        grid = figure.add_gridspec(2, min(_MAPS, len(times)), height_ratios=(2.2, 1))
        lines, panels = (
            figure.add_subplot(grid[0, :]),
            [figure.add_subplot(grid[1, n]) for n in range(grid.ncols)],
        )
        rate = 1 / (times[1] - times[0]) if len(times) > 1 else 1
        info = mne.create_info(list(placement.placed.values()), rate, "eeg").set_montage(_montage())
        evoked = mne.EvokedArray(mean.sel(channel=list(placement.placed)).values, info, times[0], nave=None)
        evoked.plot(axes=lines, scalings={"eeg": 1}, spatial_colors=True, selectable=False, show=False)
        _draw_maps(figure, panels, evoked, times)
        mean = mean.drop_sel(channel=list(placement.placed))
    else:
        lines = figure.subplots()
    lines.plot(times, mean.values.T, color="0.5", linewidth=0.7)
    lines.autoscale(axis="y")
    lines.set(title="", xlabel="Time (s)", ylabel=AMPLITUDE, xmargin=0)
    return figure


def _draw_maps(figure: Figure, panels: list[Axes], evoked: Any, times: np.ndarray) -> None:
    """Each is at the peak of the global field power in its part of the window. All are on one scale."""
    power = evoked.data.std(0)
    peaks = [part[power[part].argmax()] for part in np.array_split(np.arange(len(times)), len(panels))]
    most = float(np.abs(evoked.data[:, peaks]).max()) or 1
    for panel, peak in zip(panels, peaks, strict=True):
        shown, _ = mne.viz.plot_topomap(
            evoked.data[:, peak], evoked.info, axes=panel, vlim=(-most, most), cmap="RdBu_r", show=False
        )
        panel.set_title(f"{1000 * times[peak]:.0f} ms", fontsize=9)
    figure.colorbar(shown, cax=panels[-1].inset_axes((1.12, 0.1, 0.07, 0.8)))
