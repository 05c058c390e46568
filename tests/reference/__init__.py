"""Outputs of the authors' released code, and the seeded inputs behind them. See README.md."""

from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent


def expected(name):
    return np.load(FOLDER / f"{name}.npz")
