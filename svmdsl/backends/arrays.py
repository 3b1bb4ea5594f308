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
from svmdsl.problem import Answer, Array, Flat, Problem, flatten
from svmdsl.problem.cones.standard import NAMES, Standard


class StandardForm:
    """Minimise `½ x'Px + q'x` subject to `b - Ax ∈ K` and `lower <= x <= upper`.

    K is the product of `cones`, each a name and a number of rows: first "zero", then "nonnegative",
    then any others. The Lagrangian adds `y'(Ax - b)`. Variables that the cones need come last.
    """

    def __init__(self, problem: Problem, start: Answer | None, bounds_as_rows: bool) -> None:
        self._flat = flat = flatten(problem)
        fixed = flat.lower == flat.upper
        floors = np.flatnonzero(np.isfinite(flat.lower) & bounds_as_rows)
        caps = np.flatnonzero(np.isfinite(flat.upper) & ~fixed & bounds_as_rows)
        self._bounded = np.append(floors, caps), np.repeat([-1.0, 1.0], [len(floors), len(caps)])
        parts, self._spread, self._new = _standard(flat)
        ranks = np.concatenate(
            [
                ~flat.equal[: flat.plain],
                *(np.full(part.rows.shape[0], NAMES.index(part.name)) for part in parts),
                ~fixed[floors],
                np.ones(len(caps)),
            ]
        ).astype(int)
        order = np.argsort(ranks, kind="stable")
        self._places = np.argsort(order)
        parts = [part for name in NAMES[2:] for part in parts if part.name == name]

        self.cones = [(name, int(np.sum(ranks == rank))) for rank, name in enumerate(NAMES[:2])]
        self.cones += [(part.name, size) for part in parts for size in part.sizes.tolist()]
        self.exponents = [part.exponent for part in parts if part.exponent for _ in part.sizes]
        self.equalities: int = self.cones[0][1]
        bounds = np.append(-flat.lower[floors], flat.upper[caps])
        self.b: Array = np.append(self._spread @ flat.constant, bounds)[order]
        self.q = self._padded(flat.objective.linear, 0.0)
        self.lower = self._padded(np.where(bounds_as_rows, -np.inf, flat.lower), -np.inf)
        self.upper = self._padded(np.where(bounds_as_rows, np.inf, flat.upper), np.inf)
        blocks = problem.variables.values()
        integer = np.repeat([b.integer for b in blocks], [b.size for b in blocks])
        self.integer = self._padded(integer, False)
        self.x0 = self._padded(flat.join_point(start.x), 0.0) if start and start.x else None
        self.y0 = None
        if start and start.duals and not self._new.shape[1]:
            lengths = (self._spread * self._spread).sum(axis=1)
            y = self._spread @ flat.join_duals(start.duals) / lengths
            self.y0 = np.append(y, 0 * bounds)[order]

    def _padded(self, values: Array, fill: float) -> Array:
        return np.pad(values, (0, self._new.shape[1]), constant_values=fill)

    @cached_property
    def P(self) -> sparse.csc_matrix:
        """Its upper triangle."""
        hessian = self._flat.objective.hessian
        if len(hessian.columns):
            upper = sparse.csc_matrix(sparse.triu(hessian.sparse(), format="csc"))
            upper.resize(len(self.q), len(self.q))
            return upper
        diagonal = self._padded(hessian.diagonal, 0.0)
        curved = diagonal != 0
        parts = diagonal[curved], np.flatnonzero(curved), np.append(0, np.cumsum(curved))
        return sparse.csc_matrix(parts, shape=(len(self.q), len(self.q)))

    @cached_property
    def A(self) -> sparse.csc_matrix:
        rows, (columns, signs) = self._flat.matrix.sparse(), self._bounded
        if self._flat.cones:
            rows = sparse.hstack([self._spread @ rows, self._new], format="csr")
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
        if self._flat.cones:
            return (self.P + sparse.triu(self.P, 1).T).toarray(), self.A.toarray()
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
            rows = self._places[: self._spread.shape[0]]
            return replace(last, duals=None if y is None else flat.duals(y[rows] @ self._spread))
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


def _standard(flat: Flat) -> tuple[list[Standard], Any, Any]:
    """The standard cones, and all the rows but the bounds: as a matrix on the flat rows, and one on
    the new variables."""
    parts: list[Standard] = []
    old, new = [sparse.eye_array(flat.plain, format="csr")], [sparse.csr_array((flat.plain, 0))]
    for batch in flat.cones:
        parts += (own := batch.kind.standard(batch.count, batch.owners))
        rows = sparse.vstack([part.rows for part in own], format="csr")
        old.append(rows[:, : batch.count + len(batch.owners)])
        new.append(rows[:, batch.count + len(batch.owners) :])
    if not parts:
        return parts, old[0], new[0]
    return parts, sparse.block_diag(old, format="csr"), sparse.block_diag(new, format="csr")


def _vector(name: str, values: Any, size: int) -> Array | None:
    if values is None:
        return None
    vector = np.array(values, dtype=float)
    if vector.shape != (size,):
        raise ValueError(f"its {name} has the shape {vector.shape}, not {(size,)}")
    return vector if np.isfinite(vector).all() else None
