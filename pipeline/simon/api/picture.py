"""Draws one image beside its matte, saliency, fixations and views, as `simon show` does."""

import math
from pathlib import Path, PurePosixPath

import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simon.api.workspace import Workspace
from simon.artifacts.artifact import simulated_mark
from simon.core.errors import SimonError
from simon.results.report.fixation_marks import number_fixation, ring_fixation

_COLUMNS = 4  # The first row has the stimulus, the matte, the saliency and the fixations.
_PANEL_INCHES = 2.6


def save_picture(workspace: Workspace, name: str, path: Path | None = None) -> Path:
    """Draw the image of this name into a file, by default in results/images/, and return the file's path."""
    image = workspace.find_image(name)
    figure = _draw(workspace, image)
    path = path or workspace.root / "results/images" / f"{PurePosixPath(image).stem}.png"
    if path.suffix.lower().lstrip(".") not in figure.canvas.get_supported_filetypes():
        raise SimonError(f"{path} does not end in a picture format, such as .png or .pdf.")
    is_in_data = path.resolve().is_relative_to((workspace.root / "data").resolve())
    is_in_inputs = "data/inputs/" in path.as_posix()  # The inputs may be a link that leads elsewhere.
    if is_in_data or is_in_inputs:
        raise SimonError(f"{path} is among the workspace's data, which a picture must not overwrite.")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=130)
    return path


def _draw(workspace: Workspace, image: str) -> Figure:
    stimulus = workspace.stimuli().sel(image=image)
    matte = workspace.mattes().sel(image=image)
    saliency = workspace.saliency().sel(image=image)
    fixations = workspace.fixations().sel(image=image)
    views = workspace.views().sel(image=image)

    n_rows = 1 + math.ceil(len(views) / _COLUMNS)
    size = (_COLUMNS * _PANEL_INCHES, n_rows * (_PANEL_INCHES + 0.2) + 0.3)  # The extra is for the titles.
    figure = Figure(figsize=size, layout="constrained")
    figure.suptitle(image + simulated_mark(stimulus.attrs["simulated"]), parse_math=False)
    panels = list(figure.subplots(n_rows, _COLUMNS).flat)
    for panel in panels:
        panel.set_axis_off()

    stimulus_panel, matte_panel, saliency_panel, fixations_panel, *view_panels = panels
    _show(stimulus_panel, "Stimulus", stimulus)
    _show(matte_panel, "Matte", matte, colour_map="gray")
    _show(saliency_panel, "Saliency", saliency, colour_map="magma")
    _show(
        fixations_panel, "Fixations" if fixations.foreground_area else "Fixations (no foreground)", stimulus
    )
    for index, (x, y) in enumerate(fixations.values):
        number_fixation(fixations_panel, x, y, index + 1)
        _show(view_panels[index], f"View {index + 1}", views[index])
        ring_fixation(view_panels[index], x, y)
    return figure


def _show(panel: Axes, title: str, pixels: xr.DataArray, colour_map: str | None = None) -> None:
    """Show a photograph or, with a colour map, values from 0 to 1."""
    panel.imshow(pixels, cmap=colour_map, vmin=0, vmax=1 if colour_map else None)
    panel.set_title(title, fontsize=11)
