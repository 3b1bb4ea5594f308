"""A guess at the model's variables, as the first incumbent of a search.

A search is told which row of each choice the guess meets, and the values of the variables that the
rewrites leave alone. Its solver holds the choices and the integers fixed and solves for the rest.
So the incumbent is the solver's own point, feasible to its own tolerance, and a bad guess gives a
poor incumbent or none.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.certify import within_domains
from svmdsl.problem import Array, Diagonal, Grid, Point, Problem
from svmdsl.problem.choices import choices, options
from svmdsl.problem.cones.choice import smallest


def guessed_point(problem: Problem, guess: Mapping[str, Array]) -> Point | None:
    """Return the guess as a point of the problem, which need not be feasible. Return None unless
    each of the model's own variables has finite numbers in its declared shape."""
    blocks = problem.variables.items()
    try:
        x = {n: np.zeros(b.size) if b.helper else _entries(guess[n], b.grid) for n, b in blocks}
    except (LookupError, TypeError, ValueError, OverflowError):
        return None
    if not all(np.isfinite(values).all() for values in x.values()):
        return None
    return _with_helpers(problem, within_domains(problem, x))


def for_search(problem: Problem, x: Point) -> Point:
    """Return what a search is told of the point, in the form of `Settings.guess`."""
    own = (block for block in problem.variables.values() if not block.helper)
    # An integer may have been clipped to a bound that is a fraction.
    told = {b.name: x[b.name].round() if b.integer else x[b.name] for b in own}
    for cones in choices(problem):
        told[cones.name] = np.zeros(len(cones.owners))
        told[cones.name][smallest(-options(cones).value(x), cones.owners)] = 1
    return told


def _entries(value: Any, grid: Grid) -> Array:
    """Return a block's entries, from its value in the declared shape."""
    if np.shape(value) != grid.shape:
        raise ValueError("the value does not have the declared shape")
    if sparse.issparse(value):
        row = sparse.csr_array(value.reshape(1, -1), dtype=float)
        return row[np.zeros(grid.size, dtype=int), grid.positions]
    return np.asarray(value, dtype=float).ravel()[grid.positions]


def _with_helpers(problem: Problem, x: Point) -> Point:
    """Return the point with each helper variable set to what it stands for.

    Two kinds of helper have no definition, and take the value that makes their own row an equation:
    the stand-in for an expression that many rows share, and a quadratic piece of a choice. They may
    depend on other helpers, and others on them, so there is a pass for each.
    """
    ties = {}
    for name, block in problem.variables.items():
        if block.helper and block.definition is None:
            uses = (rows for rows in problem.rows.values() if name in rows.body.linear)
            own = problem.rows.get(f"{name}_value") or next(uses, None)
            if own and isinstance(slopes := own.body.linear.get(name), Diagonal):
                ties[name] = own.body.without(name).scaled(-1 / slopes.values)
    for _ in ties:
        x = problem.completed(x)
        x |= {name: tie.value(x) for name, tie in ties.items()}
    return problem.completed(x)
