"""Small problems, and independent answers to them, that many tests share."""

import numpy as np

B = {"X": np.array([[0.0], [1], [3], [4]]), "y": np.array([-1, -1, 1, 1])}
"""Its hard margin is w = 1, b = -2."""

LI_HANG = {"X": np.array([[3.0, 3], [4, 3], [1, 1]]), "y": np.array([1, 1, -1])}

HEADER = "data X[n, d]\ndata y[n] in {-1, 1}\n"
DECISION = "\ndecision(x[d]) = w @ x + b\n"


def clouds(seed, n=60, d=3, apart=2.0):
    """Two unit Gaussian clouds whose centres are `apart` apart, away from the origin."""
    random = np.random.default_rng(seed)
    y = np.resize([1.0, -1.0], n)
    direction = random.standard_normal(d)
    direction /= np.linalg.norm(direction)
    X = random.standard_normal((n, d)) + np.outer(y, direction) * apart / 2
    return {"X": X + random.uniform(-2, 2, d), "y": y}


def separable(seed, n=40, d=3):
    return clouds(seed, n, d, apart=9.0)


def overlapping(seed, n=60, d=3):
    return clouds(seed, n, d, apart=1.0)


def unit_plane(fit):
    return np.append(fit.w, fit.b) / np.linalg.norm(fit.w)
