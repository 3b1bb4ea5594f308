"""The interface for a solver that takes plain arrays. Other packages build on it, as
docs/adding-a-solver.md describes."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.backends.external import External, Request
from svmdsl.backends.options import read_options
from svmdsl.problem import Answer, Array, Problem, flatten
from svmdsl.problem.cones import SECOND_ORDER, Cone

_CONE_NAMES: dict[Cone, str] = {SECOND_ORDER: "second-order"}


class StandardForm:
    """Minimise `½ x'Px + q'x` subject to `b - Ax ∈ K` and `lower <= x <= upper`.

    K is the product of `cones`, each a name and a number of rows: first "zero", then "nonnegative",
    then any others, each with its head in its first row. The Lagrangian adds `y'(Ax - b)`.
    """

    def __init__(self, problem: Problem, start: Answer | None, bounds_as_rows: bool) -> None:
        self._flat = flat = flatten(problem)
        fixed = flat.lower == flat.upper
        floors = np.flatnonzero(np.isfinite(flat.lower) & bounds_as_rows)
        caps = np.flatnonzero(np.isfinite(flat.upper) & ~fixed & bounds_as_rows)
        self._bounded = np.append(floors, caps), np.repeat([-1.0, 1.0], [len(floors), len(caps)])
        cone_of_row = np.concatenate([~flat.equal, ~fixed[floors], np.ones(len(caps))]).astype(int)
        names = ["zero", "nonnegative"]
        for batch in flat.cones:
            cone_of_row[batch.place] = len(names) + np.append(np.arange(batch.count), batch.owners)
            names += [_CONE_NAMES[batch.kind]] * batch.count
        order = np.argsort(cone_of_row, kind="stable")
        self._places = np.argsort(order)

        self.q: Array = flat.objective.linear.copy()
        self.b: Array = np.concatenate([flat.constant, -flat.lower[floors], flat.upper[caps]])[
            order
        ]
        self.cones = list(zip(names, np.bincount(cone_of_row, minlength=2).tolist(), strict=True))
        self.equalities: int = self.cones[0][1]
        self.lower: Array = np.where(bounds_as_rows, -np.inf, flat.lower)
        self.upper: Array = np.where(bounds_as_rows, np.inf, flat.upper)
        blocks = problem.variables.values()
        self.integer: Array = np.repeat([b.integer for b in blocks], [b.size for b in blocks])
        self.x0 = flat.join_point(start.x) if start and start.x else None
        self.y0 = None
        if start and start.duals:
            on_bounds = np.zeros(len(floors) + len(caps))
            self.y0 = np.append(flat.join_duals(start.duals), on_bounds)[order]

    @cached_property
    def P(self) -> sparse.csc_matrix:
        """Its upper triangle."""
        hessian = self._flat.objective.hessian
        if len(hessian.columns):
            return sparse.csc_matrix(sparse.triu(hessian.sparse(), format="csc"))
        curved = hessian.diagonal != 0
        parts = hessian.diagonal[curved], np.flatnonzero(curved), np.append(0, np.cumsum(curved))
        return sparse.csc_matrix(parts, shape=(len(self.q), len(self.q)))

    @cached_property
    def A(self) -> sparse.csc_matrix:
        rows, (columns, signs) = self._flat.matrix.sparse(), self._bounded
        counts = np.append(np.diff(rows.indptr), np.ones(len(columns), int))
        places = np.repeat(self._places, counts), np.append(rows.indices, columns)
        return sparse.csc_matrix((np.append(-rows.data, signs), places), (len(self.b), len(self.q)))

    @property
    def density(self) -> float:
        """The share of the entries of P and A that are stored."""
        entries = self._flat.matrix.entries + self._flat.objective.hessian.matrix.stored
        return entries / (len(self.q) * (len(self.b) + len(self.q)))

    def dense(self) -> tuple[Array, Array]:
        """The whole of P, and A, made with no sparse copy between."""
        everything, (columns, signs) = np.arange(len(self.q)), self._bounded
        matrix, height = np.zeros((len(self.b), len(self.q))), len(self._flat.constant)
        matrix[self._places[:height]] = -self._flat.matrix.dense(everything)
        matrix[self._places[height:], columns] = signs
        return self._flat.objective.hessian.block(everything).T, matrix

    def _read(self, claim: Claim) -> Answer:
        """In the problem's own blocks, with no claim made for it."""
        flat = self._flat
        x, y = _vector("x", claim.x, len(self.q)), _vector("y", claim.y, len(self.b))
        last = Answer("unsolved", None if x is None else flat.point(x))
        if not self.integer.any():
            return replace(last, duals=None if y is None else flat.duals(y[self._places]))
        if claim.bound is None or not np.isfinite(claim.bound):
            return last
        return replace(last, bound=claim.bound + flat.objective.constant, bound_source="solver")


@dataclass(frozen=True, eq=False)
class Claim:
    """What a solver says, which svmdsl then checks."""

    status: str
    """"optimal", "infeasible", "unbounded", "time limit", or its own words for giving up."""
    x: Any = None
    """Its last point; for "unbounded", a direction along which the objective falls for ever."""
    y: Any = None
    """Its last multipliers; for "infeasible", those that add the rows up to a contradiction."""
    bound: float | None = None
    """With integers, a lower bound on the minimum."""


class ArraySolver(External):
    """A subclass names its `package` and its `classes`, and writes `minimise`."""

    gives_duals = True
    install = "install its package"
    takes_bounds = True
    """If not, the bounds of the variables are given as rows."""
    defaults: Mapping[str, Any] = {}
    """Each of its options, with the value that it has unless the user gives another."""

    @abstractmethod
    def minimise(self, form: StandardForm, request: Request) -> Claim: ...

    def check(self, options: Mapping[str, Any]) -> Mapping[str, Any]:
        """The options to run with, given the user's, which may be text."""
        return {**self.defaults, **read_options(self.title, self.defaults, options)}

    def run(self, problem: Problem, request: Request) -> Answer:
        if problem.has_quadratic_rows:
            reason = f"{self.title} takes a quadratic constraint only as a cone"
            return Answer("unsolved", reason=reason)
        form = StandardForm(problem, request.start, not self.takes_bounds)
        options = self.check(request.options) if request.options else self.defaults
        claim = self.minimise(form, replace(request, options=options))
        last = form._read(claim)
        last = replace(last, farkas=last.duals, ray=last.x)
        return self.concluded(claim.status, last, problem, request)


def _vector(name: str, values: Any, size: int) -> Array | None:
    if values is None:
        return None
    vector = np.array(values, dtype=float)
    if vector.shape != (size,):
        raise ValueError(f"its {name} has the shape {vector.shape}, not {(size,)}")
    return vector if np.isfinite(vector).all() else None
