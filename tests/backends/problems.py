"""Small problems, built by hand."""

import numpy as np

from svmdsl.problem import Dense, Diagonal, Expression, Grid, Problem, Rows, Variables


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
