"""Small problems, built by hand, beyond those of the conformance suite."""

import numpy as np
from scipy import sparse

from svmdsl.backends.conformance.problems import (
    LI_HANG,
    WYNDOR,
    affine,
    ball,
    knapsack,
    maximize,
    minimize,
    rows,
    squares,
    var,
)
from svmdsl.problem import Dense, Diagonal, Expression, Sparse

__all__ = ["LI_HANG", "WYNDOR", "ball", "knapsack", "maximize"]


def svm(X, y, C=None):
    """The soft margin, or with no C the hard margin."""
    X, y = np.array(X, dtype=float), np.array(y, dtype=float)
    n, d = X.shape
    w, t = var("w", d), var("t", n, lower=0)
    margin = Expression(-np.ones(n), {"w": Dense(X, y), "b": Dense.of(y[:, None])})
    if C is None:
        return minimize(squares(w.expression), w, var("b"), rows("margin", margin, ">="))
    margin += Expression(np.zeros(n), {"t": Diagonal.identity(n)})
    objective = squares(w.expression) + affine(0, t=np.full(n, C))
    return minimize(objective, w, var("b"), t, rows("margin", margin, ">="))


def cycler():
    w, b = var("w", lower=-10, upper=10), var("b", lower=-10, upper=10)
    cap = rows("cap", affine(-100, w=1, b=1), "<=")
    return minimize(squares(w.expression) + w.expression, w, b, cap)


def clouds(n, d, seed=0):
    """Two overlapping classes."""
    y = np.resize([1.0, -1.0], n)
    return np.random.default_rng(seed).normal(size=(n, d)) + y[:, None] / 4, y


def market_split():
    """After Cornuéjols and Dawande: points are easy to find, and a proof takes hours."""
    shares = np.random.default_rng(0).integers(0, 100, (6, 50))
    z = var("z", 50, lower=0, upper=1, integer=True)
    split = affine(-(shares.sum(axis=1) // 2), z=shares, miss=np.hstack([np.eye(6), -np.eye(6)]))
    cost = affine(0, miss=np.ones(12))
    return minimize(cost, z, var("miss", 12, lower=0), rows("split", split, "=="))


def tangle(size=12000):
    """A sparse LP whose factors fill in, so that one factorisation takes many seconds."""
    random = np.random.default_rng(0)
    places = np.repeat(np.arange(size), 8), random.integers(0, size, 8 * size)
    matrix = sparse.csr_array((random.normal(size=8 * size), places), shape=(size, size))
    body = Expression(np.ones(size), {"x": Sparse(matrix)})
    cost = affine(0, x=random.normal(size=size))
    return minimize(cost, var("x", size, lower=-9, upper=9), rows("c", body, ">="))
