"""Outputs of the authors' released code, and the seeded inputs behind them. See their README.md."""

import numpy as np

from support import DATA

FOLDER = DATA / "reference"


def expected(name):
    return np.load(FOLDER / f"{name}.npz")
