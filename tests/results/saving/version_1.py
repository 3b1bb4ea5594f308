"""The fits in fixtures/, which were saved in version 1 of the format, and what they came from.

Never save them again: they stand for the files that users have. A new version gets new files.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

FOLDER = Path(__file__).with_name("fixtures")


def points(first, count):
    """Scattered without a random generator, whose stream a later NumPy might change."""
    steps = np.arange(first, first + count)[:, None]
    return (steps**2 * [37, 59, 83] % [101, 103, 107] - 50) / 25


X, NEW = points(1, 40), points(41, 8)
NOISE = np.arange(40) * 7 % 11 / 11 - 0.5
RING = np.where((X**2).sum(axis=1) > 4, "outside", "inside")
THIRDS = np.array([3, 5, 9])[np.argmax(X + NOISE[:, None] * [1, -1, 0], axis=1)]
VALUES = X @ [1.5, -2, 0.5] + 3 + NOISE


def fruit(matrix):
    colours = np.array(["green", "red", "yellow"])[np.digitize(matrix[:, 2], [-0.7, 0.7])]
    return pd.DataFrame({"mass": 150 + 20 * matrix[:, 0], "colour": colours, "sugar": matrix[:, 1]})


def thinned(matrix):
    return sparse.csr_matrix(np.where(matrix > 0, matrix, 0))


RIPE = np.where(X[:, 0] + X[:, 1] + (X[:, 2] > 0.7) + 2 * NOISE > 0, "ripe", "hard")

SOLVES = {
    "linear": (
        "soft_margin",
        fruit(X).assign(state=RIPE),
        {"C": 2},
        {"label": "state", "standardize": True},
    ),
    "kernel": ("kernel_rbf", {"X": X, "y": RING}, {"C": 5, "gamma": 0.5}, {}),
    "sparse": ("kernel_poly", {"X": thinned(X), "y": THIRDS}, {}, {"positive": 5, "drop": [2]}),
    "multiclass": ("crammer_singer", {"X": X, "y": THIRDS}, {}, {}),
    "regression": ("svr", {"X": X, "y": VALUES}, {"epsilon": 0.2}, {}),
    "outliers": ("one_class", {"X": X}, {"nu": 0.3}, {}),
}
