"""The fits in fixtures/2/, which were saved in version 2 of the format, and what they came from.

Never save them again: they stand for the files that users have. A new version gets new files.
"""

import numpy as np

import svmdsl
from tests.results.saving import version_1 as v1
from tests.results.saving.version_1 import RING, THIRDS, X

FOLDER = v1.FOLDER / "2"


def with_gaps(matrix):
    frame = v1.fruit(matrix)
    frame.loc[::5, "mass"], frame.loc[1::7, "colour"] = np.nan, np.nan
    return frame


def sites(matrix):
    return np.where(matrix[:, 2] > 0, "north", "south")


BY_SITE = """
data  X[n, d]
data  y[n]
data  site[n] in S
var   w[d]
var   b[S]
minimize  sum((w @ X[i] + b[site[i]] - y[i])^2 for i in n)
decision(x[d], site) = w @ x + b[site]
score  closeness = -mean(abs(decision(X[i], site[i]) - y[i]) for i in n)
"""
PARZEN = """
data  X[n, d]
data  y[n] in {-1, 1}
var   b
minimize  (b - mean(y))^2
decision(x[d]) = mean(y[i] * exp(-norm(X[i] - x)^2) for i in n) - b
"""
THREE = {"X": X, "y": THIRDS}

SOLVES = {
    "kernel": ("soft_margin", "rbf", {"X": X, "y": RING}, {"params": {"C": 5}}),
    "ball": ("svdd", "rbf", {"X": X}, {"params": {"nu": 0.31}}),
    "hulls": ("nearest_hulls", "rbf", {"X": X, "y": RING}, {}),
    "pairs": ("soft_margin", "rbf", THREE, {"probability": True}),
    "dual_pairs": ("kernel_rbf", None, {"X": v1.thinned(X), "y": THIRDS}, {}),
    "rest": ("soft_margin", None, THREE, {"multiclass": "ovr", "probability": True}),
    "separate": (PARZEN, None, THREE, {}),
    "filled": (
        "soft_margin",
        None,
        with_gaps(X).assign(y=THIRDS),
        {"positive": 5, "scale": "minmax", "fill_missing": True, "metrics": "f1"},
    ),
    "arguments": (BY_SITE, None, {"X": X, "y": v1.VALUES, "site": sites(X)}, {}),
}


def solved(name):
    model, kernel, data, options = SOLVES[name]
    model = svmdsl.parse(model, name) if "\n" in model else svmdsl.load(model)
    return model.with_kernel(kernel).solve(data, **options)
