"""A kernel primal becomes its dual, which has the kernel only in its Hessian.

Before: minimise ½ aᵀHa + Σ (c·z + ½ d·z²)  with  L H a + B z + r >= 0 (or == 0),
        where a is free, H is made of kernels, and z is the slacks and a few more variables.
After:  minimise ½ αᵀ L H Lᵀ α + r·α + Σ s²/2d  over the rows' multipliers α, with s = c - Bᵀα.

Each z counts from one of its bounds. With no curvature it gives a row, s >= 0, or s == 0 if it is
free, and its value is that row's multiplier; for the slack of a single row, that is a bound on α.
Then a = Lᵀα, and the dual's value at any feasible α is a bound on the primal.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import sparse

from svmdsl.problem import (
    Answer,
    Array,
    Dense,
    Diagonal,
    Expression,
    Flat,
    Grid,
    Operator,
    Point,
    Problem,
    Rows,
    Sparse,
    Variables,
)
from svmdsl.problem.structure import analyse
from svmdsl.rewrites.step import Step

WEIGHTS, SHARED = "multipliers", "squared slacks"


def kernel_dual(problem: Problem) -> Step | None:
    found = analyse(problem).kernel_primal
    if found is None:
        return None
    dual = _Dual.of(found.rest, found.rest.objective.hessian.matrix, found.mixing)
    summary = "solve the dual, which has a multiplier for each row and the kernel as its Hessian"
    return Step("dual", summary, dual.problem, dual.back, dual.forward, changes_objective=True)


@dataclass(frozen=True, eq=False)
class _Shifted:
    """The primal in z alone, where each z is `anchor + sign * z'` with z' free or >= 0. A bound
    that this does not express is a further row."""

    anchor: Array
    sign: Array
    floored: Array
    cost: Array
    curvature: Array
    matrix: sparse.csc_array
    constant: Array
    equal: Array

    @staticmethod
    def of(flat: Flat, others: Array) -> _Shifted:
        lower, upper = flat.lower[others], flat.upper[others]
        floored, curvature = np.isfinite(lower), flat.objective.hessian.diagonal[others]
        sign = np.where(~floored & np.isfinite(upper), -1.0, 1.0)
        anchor = np.where(floored, lower, np.where(sign < 0, upper, 0))
        cost = sign * (flat.objective.linear[others] + curvature * anchor)
        matrix = sparse.csc_array(flat.matrix.sparse(others))
        matrix.eliminate_zeros()
        constant, columns = flat.constant + matrix @ anchor, _columns(matrix)
        matrix.data *= sign[columns]
        # A squared slack that only ever helps its rows is never negative, so it needs no floor.
        hinders = np.bincount(columns, (matrix.data < 0) | flat.equal[matrix.indices], len(cost))
        capped, floored = floored & np.isfinite(upper), floored | (sign < 0)
        held = floored & (curvature > 0) & ((hinders > 0) | (cost > 0))
        equal = np.pad(flat.equal, (0, held.sum() + capped.sum()))
        if len(equal) > len(constant):
            each = sparse.eye_array(len(cost), format="csr")
            matrix = sparse.vstack([matrix, each[held], -each[capped]], format="csc")
            constant = np.concatenate([constant, np.zeros(held.sum()), (upper - lower)[capped]])
        floored &= curvature == 0
        return _Shifted(anchor, sign, floored, cost, curvature, matrix, constant, equal)

    def private(self, wanted: Array) -> tuple[Array, Array, Array]:
        """Of these variables, those that are in one row; that row; and the coefficient."""
        columns = np.flatnonzero(wanted & (np.diff(self.matrix.indptr) == 1))
        first = self.matrix.indptr[columns]
        return columns, self.matrix.indices[first], self.matrix.data[first]


def _columns(matrix: sparse.csc_array) -> Array:
    return np.repeat(np.arange(matrix.shape[1]), np.diff(matrix.indptr))


@dataclass(frozen=True, eq=False)
class _Dual:
    problem: Problem
    primal: Flat
    hessian: Operator
    mixing: Operator
    """L."""
    others: Array
    """Where z lies among the primal's variables."""
    z: _Shifted
    slacks: tuple[Array, Array, Array]
    squares: tuple[Array, Array, Array]
    """The private variables that cap a multiplier, and those that give it curvature."""
    priced: dict[str, Array]
    """The other variables, by the dual's block of rows."""

    @staticmethod
    def of(primal: Flat, hessian: Operator, mixing: Operator) -> _Dual:
        others = np.delete(np.arange(len(primal.lower)), primal.objective.hessian.columns)
        z = _Shifted.of(primal, others)
        size, left = len(z.constant), np.ones(len(others), dtype=bool)
        lower, upper = np.where(z.equal, -np.inf, 0), np.full(size, np.inf)
        columns, rows, slopes = z.private(z.floored)
        limits = z.cost[columns] / slopes
        useful = np.flatnonzero(((slopes > 0) | z.equal[rows]) & (z.cost[columns] >= 0))
        first = useful[np.unique((2 * rows + (slopes > 0))[useful], return_index=True)[1]]
        for side, own in ((upper, first[slopes[first] > 0]), (lower, first[slopes[first] < 0])):
            side[rows[own]] = limits[own]
        slacks, squares = (columns[first], rows[first], slopes[first]), z.private(z.curvature > 0)
        left[slacks[0]] = left[squares[0]] = False
        weights = Variables(WEIGHTS, Grid.plain(size), lower, upper, helper=True)
        alpha, origin = weights.expression, np.zeros(len(primal.lower))
        origin[others] = z.anchor
        mixing = _padded(mixing.sparse(), size)
        curved = alpha.mapped_by(mixing @ hessian @ mixing.transposed())
        objective = Expression.product(alpha, curved, Dense.row(np.full(size, 0.5)))
        objective += alpha.mapped_by(Dense.row(z.constant)) + -primal.objective.value(origin)

        def reduced(columns: Array) -> Expression:
            return Expression(z.cost[columns], {WEIGHTS: Sparse(-z.matrix[:, columns].T)})

        if len(squares[0]):
            s = reduced(squares[0])
            objective += Expression.product(s, s, Dense.row(0.5 / z.curvature[squares[0]]))
        kinds = {"floors": z.floored, "balances": ~z.floored & (z.curvature == 0)}
        kinds["shares"] = z.curvature > 0
        priced = {
            name: at for name, kind in kinds.items() if len(at := np.flatnonzero(left & kind))
        }
        problem = Problem({WEIGHTS: weights}, {}, {}, None)
        for name, columns in priced.items():
            body = reduced(columns)
            if name == "shares":
                shared, curvature = Variables.added(SHARED, len(columns)), z.curvature[columns]
                t = shared.expression
                objective += Expression.product(t, t, Dense.row(curvature / 2))
                problem, body = problem.including(shared), body + t.scaled(curvature)
            relation: Literal[">=", "=="] = ">=" if name == "floors" else "=="
            problem = problem.including(Rows(name, body, relation, Grid.plain(len(columns))))
        problem = replace(problem, objective=objective)
        return _Dual(problem, primal, hessian, mixing, others, z, slacks, squares, priced)

    def forward(self, x: Point, y: Point) -> tuple[Point, Point]:
        known = self.primal.join_duals(y)
        point = {WEIGHTS: np.pad(known, (0, len(self.z.constant) - len(known)))}
        z = self.z.sign * (self.primal.join_point(x)[self.others] - self.z.anchor)
        duals = {name: z[columns] for name, columns in self.priced.items()}
        return point | ({SHARED: duals["shares"]} if "shares" in duals else {}), duals

    def back(self, answer: Answer) -> Answer:
        if answer.status == "unbounded" and answer.ray is not None:
            farkas = self.primal.duals(answer.ray[WEIGHTS])
            return Answer("infeasible", farkas=farkas, bound_source=answer.bound_source)
        if answer.status == "infeasible" and answer.farkas is not None:
            return self._endless(answer)
        if answer.x is None or answer.duals is None:
            return Answer("unsolved", reason=answer.reason)
        alpha, y = answer.x[WEIGHTS], answer.duals
        a, z = self.mixing.tdot(alpha), self._priced(y)
        values = self.mixing.dot(self.hessian.dot(a)) + self.z.constant + self.z.matrix @ z
        values += self.z.matrix @ (squares := self._squares(alpha, values))
        x = self._point(a, self.z.anchor + self.z.sign * self._with_slacks(z + squares, values))
        missed = sum(
            np.abs(y[name]) @ np.abs(body if rows.relation == "==" else np.minimum(body, 0))
            for name, rows in self.problem.rows.items()
            for body in [rows.body.value(answer.x)]
        )
        duals = self.primal.duals(alpha) if answer.status == "optimal" else None
        bound = -self.problem.cost(answer.x) - float(missed)
        return replace(answer, x=x, duals=duals, bound=bound, bound_source="checked")

    def _endless(self, answer: Answer) -> Answer:
        """The dual's proof of infeasibility is a ray, from a = 0 if that is feasible."""
        assert answer.farkas is not None
        z, a = self._priced(answer.farkas), np.zeros(self.hessian.shape[0])
        ray = self._point(a, self.z.sign * self._with_slacks(z, self.z.matrix @ z))
        x = self._point(a, self.z.anchor + self.z.sign * self._with_slacks(0 * z, self.z.constant))
        return Answer("unbounded", x, ray=ray, bound_source=answer.bound_source)

    def _priced(self, y: Point) -> Array:
        z = np.zeros(len(self.others))
        for name, columns in self.priced.items():
            z[columns] = y[name]
        return z

    def _squares(self, alpha: Array, values: Array) -> Array:
        """The cheapest squared slacks for rows that have these values without them. Each is where
        its row's multiplier would put it, if that one alone were solved for."""
        (columns, rows, slopes), z = self.squares, np.zeros(len(self.others))
        cost, curvature = self.z.cost[columns], self.z.curvature[columns]
        lacking = np.bincount(rows, slopes * cost / curvature, len(alpha)) - values
        best = lacking[rows] / np.bincount(rows, slopes**2 / curvature, len(alpha))[rows]
        weights = self.problem.variables[WEIGHTS]
        best = np.clip(best, weights.lower[rows], weights.upper[rows])
        z[columns] = (slopes * best - cost) / curvature
        return z

    def _with_slacks(self, z: Array, values: Array) -> Array:
        columns, rows, slopes = self.slacks
        z = z.copy()
        z[columns] = np.maximum(-values[rows] / slopes, 0)
        return z

    def _point(self, a: Array, z: Array) -> Point:
        x = np.empty(len(self.primal.lower))
        x[self.primal.objective.hessian.columns], x[self.others] = a, z
        return self.primal.point(x)


def _padded(matrix: sparse.csr_array, height: int) -> Operator:
    """With rows of zeros below it. Most are diagonal, and all that follows is then quicker."""
    if height == matrix.shape[1] and np.count_nonzero(diagonal := matrix.diagonal()) == matrix.nnz:
        return Diagonal(np.pad(diagonal, (0, height - len(diagonal))))
    pointers = np.pad(matrix.indptr, (0, height - matrix.shape[0]), "edge")
    return Sparse(
        sparse.csr_array((matrix.data, matrix.indices, pointers), (height, matrix.shape[1]))
    )
