"""A flat problem as a `BoxQP`, and that one's multipliers as the problem's.

A row with one variable is a bound, and any other inequality gets a slack. Rows that share no
variable become groups, each variable being scaled so that its coefficient is 1. The variables that
are left form a last group, with a free one that takes up their sum.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from svmdsl.backends.smo.box import BoxQP, Curvature
from svmdsl.problem import Array, Flat, Problem, flatten
from svmdsl.problem.structure.arrow import FEW, MAX_GROUP


@dataclass(frozen=True, eq=False)
class Reading:
    flat: Flat
    price: int | None
    """The one variable that is in many rows, as the price of a budget is in the dual. It is held
    fixed in a `BoxQP`, and its column is left out of `matrix`."""
    column: Array
    matrix: sparse.csr_array
    """Of the problem's variables, the slacks, and the last group's free variable."""
    bounds: Array
    sums: Array
    couplings: Array
    """These three are the rows of each kind."""
    group: Array
    units: Array
    """What each variable is multiplied by."""

    @staticmethod
    def of(flat: Flat) -> Reading | None:
        matrix = sparse.csr_array(flat.matrix.sparse(), copy=True)
        matrix.eliminate_zeros()
        height, width = matrix.shape
        shared = np.flatnonzero(np.bincount(matrix.indices, minlength=width) > 2 * FEW)
        if len(shared) > 1 or flat.objective.hessian.full_diagonal()[shared].any():
            return None
        price, column = None, np.zeros(height)
        if len(shared):
            price, column = int(shared[0]), matrix[:, shared].toarray()[:, 0]
            matrix.data[matrix.indices == price] = 0
            matrix.eliminate_zeros()
        single = np.diff(matrix.indptr) == 1
        loose = np.flatnonzero(~single & ~flat.equal)
        entries = np.full(len(loose), -1.0), (loose, np.arange(len(loose)))
        slacks = sparse.csr_array(entries, shape=(height, len(loose) + 1))
        matrix = sparse.hstack([matrix, slacks], format="csr")
        sums = _disjoint(flat, matrix, single)
        couplings = np.setdiff1d(np.flatnonzero(~single), sums)
        straight = np.count_nonzero(flat.objective.hessian.full_diagonal() == 0)
        if len(couplings) > FEW or 2 * straight > width + 1:
            return None
        group, units = np.full(matrix.shape[1], len(sums)), np.ones(matrix.shape[1])
        members = matrix[sums].tocoo()
        group[members.col], units[members.col] = members.row, members.data
        bounds = np.flatnonzero(single)
        return Reading(flat, price, column, matrix, bounds, sums, couplings, group, units)

    def box(self, price: float = 0.0) -> BoxQP:
        objective, constant = self.flat.objective, self.flat.constant + price * self.column
        lower, upper, _, _ = self._limits(price)
        ends = lower * self.units, upper * self.units
        lower, upper = np.where(self.units > 0, ends, ends[::-1])
        return BoxQP(
            self._curvature,
            self._padded(objective.linear) / self.units,
            objective.constant,
            lower,
            upper,
            self.group,
            np.append(-constant[self.sums], 0),
            self.matrix[self.couplings].toarray() / self.units,
            -constant[self.couplings],
        )

    @cached_property
    def _curvature(self) -> Curvature:
        hessian, places = self.flat.objective.hessian, np.full(len(self.units), -1)
        places[hessian.columns] = np.arange(len(hessian.columns))
        scales = 1 / self.units[hessian.columns]
        matrix = hessian.matrix.scaled(scales).scaled_columns(scales)
        return Curvature(matrix, places, self._padded(hessian.diagonal) / self.units**2)

    def inward(self, x: Array) -> Array:
        return self._padded(x) * self.units

    def outward(self, x: Array) -> Array:
        return (x / self.units)[: len(self.flat.lower)]

    def multipliers(self, levels: Array, pulls: Array, reduced: Array, price: float) -> Array:
        """For the problem's rows, from those of the groups and of the coupling rows. A row that is
        a bound takes the reduced cost that presses on it."""
        y = np.zeros(len(self.column))
        y[self.sums], y[self.couplings] = levels[:-1], pulls
        _, _, floors, caps = self._limits(price)
        reduced = reduced * self.units
        rows = np.where(reduced > 0, floors, caps)
        held = np.flatnonzero(rows >= 0)
        y[rows[held]] = reduced[held] / self.matrix.data[self.matrix.indptr[rows[held]]]
        return self.flat.into_dual(y)

    def _limits(self, price: float) -> tuple[Array, Array, Array, Array]:
        """Each variable's lower and upper bound, and the row that gives each of them, or -1."""
        flat, rows = self.flat, self.bounds
        lower, upper = self._padded(flat.lower), self._padded(flat.upper, np.inf)
        lower[-1] = -np.inf
        if self.price is not None:
            lower[self.price] = upper[self.price] = price
        first = self.matrix.indptr[rows]
        columns, slopes = self.matrix.indices[first], self.matrix.data[first]
        levels = -(flat.constant[rows] + price * self.column[rows]) / slopes
        sources = np.full((2, len(lower)), -1)
        for side, tighter, sign, source in zip(
            (lower, upper), (np.maximum, np.minimum), (1, -1), sources, strict=True
        ):
            own = flat.equal[rows] | (sign * slopes > 0)
            tighter.at(side, columns[own], levels[own])
            own &= levels == side[columns]
            source[columns[own]] = rows[own]
        return lower, upper, sources[0], sources[1]

    def _padded(self, values: Array, filler: float = 0.0) -> Array:
        return np.append(values, np.full(len(self.units) - len(values), filler))


_READ: WeakKeyDictionary[Problem, Reading | None] = WeakKeyDictionary()


def read(problem: Problem) -> Reading | None:
    """None if it has too little curvature, or too many rows that overlap."""
    if problem not in _READ:
        _READ[problem] = Reading.of(flatten(problem)) if _may_fit(problem) else None
    return _READ[problem]


def _may_fit(problem: Problem) -> bool:
    """This looks at no coefficient, so data in the rows costs nothing to turn away."""
    if problem.cones or problem.has_quadratic_rows or problem.objective is None:
        return False
    stored = sum(rows.body.coefficients for rows in problem.rows.values())
    return bool(problem.objective.products) and stored <= 2 * FEW * problem.width


def _disjoint(flat: Flat, matrix: sparse.csr_array, single: Array) -> Array:
    """Rows that share no variable. The many short rows have the first claim, then equalities."""
    long = np.diff(matrix.indptr) > MAX_GROUP
    blocks = [np.arange(at.start, at.stop)[~(single | long)[at]] for at in flat.rows.values()]
    few = np.concatenate([np.flatnonzero(long), *(rows for rows in blocks if len(rows) <= FEW)])
    few = few[np.argsort(~flat.equal[few], kind="stable")][:MAX_GROUP]
    chosen, uses = [np.zeros(0, dtype=int)], np.zeros(matrix.shape[1], dtype=int)
    for rows in [*(rows for rows in blocks if len(rows) > FEW), *few[:, None]]:
        more = uses + np.bincount(matrix[rows].indices, minlength=len(uses))
        if more.max() <= 1:
            chosen, uses = [*chosen, rows], more
    return np.concatenate(chosen)
