"""One picture of all that the image side made of one image."""

import math
from pathlib import Path, PurePosixPath

from matplotlib.figure import Figure

from simon.api.workspace import Workspace
from simon.artifacts.artifact import simulated_mark
from simon.core.errors import SimonError
from simon.results.report.fixation_marks import number_fixation, ring_fixation

_COLUMNS = 4
_INCHES = 2.6


def save_picture(workspace: Workspace, name: str, path: Path | None = None) -> Path:
    image = workspace.find_image(name)
    arrays = (
        workspace.stimuli(),
        workspace.mattes(),
        workspace.saliency(),
        workspace.fixations(),
        workspace.views(),
    )
    stimulus, matte, saliency, fixations, views = (array.sel(image=image) for array in arrays)

    n_rows = 1 + math.ceil(len(views) / _COLUMNS)
    figure = Figure(figsize=(_COLUMNS * _INCHES, n_rows * (_INCHES + 0.2) + 0.3), layout="constrained")
    figure.suptitle(image + simulated_mark(stimulus.attrs["simulated"]), parse_math=False)
    panels = list(figure.subplots(n_rows, _COLUMNS).flat)
    for panel in panels:
        panel.set_axis_off()
    shown = [
        ("Stimulus", stimulus, None),
        ("Matte", matte, "gray"),
        ("Saliency", saliency, "magma"),
        ("Fixations" if fixations.foreground_area else "Fixations (no foreground)", stimulus, None),
        *((f"View {number}", view, None) for number, view in enumerate(views, 1)),
    ]
    for panel, (title, pixels, colours) in zip(panels, shown, strict=False):
        panel.imshow(pixels, cmap=colours, vmin=0, vmax=1 if colours else None)
        panel.set_title(title, fontsize=11)
    for number, (x, y) in enumerate(fixations.values, 1):
        number_fixation(panels[3], x, y, number)
        ring_fixation(panels[3 + number], x, y)

    path = path or workspace.root / "results/images" / f"{PurePosixPath(image).stem}.png"
    if path.suffix.lower().lstrip(".") not in figure.canvas.get_supported_filetypes():
        raise SimonError(f"{path} does not end in a picture format, such as .png or .pdf.")
    if (
        path.resolve().is_relative_to((workspace.root / "data").resolve())
        or "data/inputs/" in path.as_posix()
    ):
        raise SimonError(f"{path} is among the workspace's data, which a picture must not overwrite.")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=130)
    return path
