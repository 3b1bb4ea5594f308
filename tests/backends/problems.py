"""Small problems, built by hand."""

import numpy as np
from scipy import sparse

from svmdsl.problem import (
    Cones,
    Dense,
    Diagonal,
    Expression,
    Grid,
    Problem,
    Rows,
    Sparse,
    Variables,
)


def var(name, *shape, lower=-np.inf, upper=np.inf, integer=False):
    grid = Grid.plain(*shape)
    return Variables(name, grid, np.zeros(grid.size) + lower, np.zeros(grid.size) + upper, integer)


def affine(constant, **blocks):
    """`constant + Σ blocks[name] @ name`."""
    linear = {name: Dense.of(np.array(a, dtype=float, ndmin=2)) for name, a in blocks.items()}
    height = next((block.shape[0] for block in linear.values()), np.size(constant))
    return Expression(np.zeros(height) + constant, linear)


def squares(expression, weight=0.5):
    weights = Dense.of(np.full((1, expression.size), float(weight)))
    return Expression.product(expression, expression, weights)


def rows(name, left, relation):
    """`left relation 0`, stored as the compiler stores it."""
    grid = Grid.plain(left.size) if left.size != 1 else Grid.plain()
    if relation == "<=":
        return Rows(name, -left, ">=", grid, flipped=True)
    return Rows(name, left, relation, grid)


def ball(name, radius, tail, exact=False):
    return Cones(name, affine(radius), tail, np.zeros(tail.size, int), exact)


def minimize(objective, *blocks):
    return Problem({}, {}, {}, objective).including(*blocks)


def maximize(objective, *blocks):
    return Problem({}, {}, {}, -objective, maximize=True).including(*blocks)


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


def knapsack(values, weights, room):
    z = var("z", len(values), lower=0, upper=1, integer=True)
    return maximize(affine(0, z=values), z, rows("room", affine(-room, z=weights), "<="))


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


LI_HANG = svm([[3, 3], [4, 3], [1, 1]], [1, 1, -1])

WYNDOR = maximize(
    affine(0, x=[3, 5]),
    var("x", 2, lower=0),
    rows("plant", affine([-4, -12, -18], x=[[1, 0], [0, 2], [3, 2]]), "<="),
)
"""From Hillier and Lieberman."""
