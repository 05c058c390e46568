"""The look that all figures share. Planning imports this file, so matplotlib is imported late."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PAGE_INCHES = 7.0
# These are Okabe and Ito's colours, which readers with any colour vision can tell apart.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000"]


def figure_style() -> AbstractContextManager[None]:
    """Return the context that every figure is drawn and saved in."""
    import matplotlib as mpl
    from cycler import cycler

    return mpl.rc_context(
        {
            "font.size": 8,
            "axes.titlesize": 9,
            "axes.prop_cycle": cycler(color=COLOURS),
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.axisbelow": True,
            "grid.color": "0.9",
            "legend.frameon": False,
            "figure.constrained_layout.use": True,
            "savefig.dpi": 200,
            "pdf.fonttype": 42,  # Journals refuse Type 3 fonts.
            "text.parse_math": False,  # A concept's name may hold dollar signs.
        }
    )


def new_figure(height: float, width: float = PAGE_INCHES) -> Figure:
    """Return an empty figure of this size in inches."""
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height))


def show_image(panel: Axes, pixels: Any) -> None:
    """Fill a panel with a (height, width, 3) image, without ticks or a frame."""
    panel.imshow(pixels)
    panel.set(xticks=[], yticks=[])
    panel.spines[:].set_visible(False)
