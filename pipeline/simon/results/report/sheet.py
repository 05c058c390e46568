"""What every kind of exhibit comes to, and the look that figures share."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simon.results.report.tables import Table

PAGE_INCHES = 7.0
# Okabe and Ito's colours, which readers with any colour vision can tell apart.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000"]
STYLE: dict[Any, Any] = {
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
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "text.parse_math": False,  # a concept's name may hold dollar signs
}


@dataclass
class Sheet:
    frame: pd.DataFrame  # the CSV file
    notes: list[str]
    table: Table | None = None
    tests: Table | None = None
    figure: Figure | None = None


def show_image(panel: Axes, pixels: Any) -> None:
    panel.imshow(pixels)
    panel.set(xticks=[], yticks=[])
    panel.spines[:].set_visible(False)
