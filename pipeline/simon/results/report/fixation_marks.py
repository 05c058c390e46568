"""How a fixation is marked on a picture."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def ring_fixation(panel: Axes, x: float, y: float, size: float = 160) -> None:
    panel.scatter(x, y, s=size, facecolors="none", edgecolors="gold", linewidths=1.5)


def number_fixation(panel: Axes, x: float, y: float, number: int, size: float = 9) -> None:
    disc = {"boxstyle": "circle,pad=0.2", "facecolor": "gold", "edgecolor": "black"}
    panel.text(x, y, str(number), ha="center", va="center", fontsize=size, weight="bold", bbox=disc)
