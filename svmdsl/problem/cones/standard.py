"""The standard cones that solvers take. Each of svmdsl's kinds of cone can be written in them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse import csr_array

from svmdsl.problem.operators import Array

NAMES = ("zero", "nonnegative", "second-order", "semidefinite", "exponential", "power")
"""The cones' names, in the order that solvers get them. docs/adding-a-solver.md has the layouts."""


@dataclass(frozen=True, eq=False)
class Standard:
    """The constraint that `rows @ (s, z)` lies in standard cones of one name, where s is a batch's
    values and z is new variables."""

    name: str
    rows: csr_array
    sizes: Array
    """The number of rows in each cone."""
    exponent: float | None = None
    """The exponent, if these are power cones."""


def entries(count: int, owners: Array, new: int = 0) -> tuple[csr_array, csr_array, csr_array]:
    """Return the rows that pick the heads, the tails and the new variables."""
    every, end = sparse.eye_array(count + len(owners) + new, format="csr"), count + len(owners)
    return every[:count], every[count:end], every[end:]


def triples(name: str, *parts: csr_array, exponent: float | None = None) -> Standard:
    """Return cones of three entries, where cone i has row i of each of the three parts."""
    count = parts[0].shape[0]
    order = np.arange(3 * count).reshape(3, count).T.ravel()
    return Standard(name, sparse.vstack(parts, format="csr")[order], np.full(count, 3), exponent)
