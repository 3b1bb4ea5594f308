"""The interface for a solver that takes plain arrays. Other packages build on it, as
docs/adding-a-solver.md describes."""

from __future__ import annotations

from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.backends.external import Claim, External, Request
from svmdsl.problem import Answer, Array, Flat, Problem, Sparse, flatten
from svmdsl.problem.cones.standard import NAMES, Standard
from svmdsl.problem.flat import end_to_end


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
        signs = np.repeat([1.0, -1.0], [len(floors), len(caps)])
        bounds = Sparse.selecting(np.append(floors, caps), problem.width).scaled(signs).sparse()
        parts, spread, new = _standard(flat, len(signs))
        in_cones = (np.full(part.rows.shape[0], NAMES.index(part.name)) for part in parts)
        ranks = end_to_end([~flat.equal[: flat.plain], *in_cones, ~fixed[floors], ~fixed[caps]])
        order = np.argsort(ranks, kind="stable")
        self._spread, self._added = spread[order], new.shape[1]
        parts = [part for name in NAMES[2:] for part in parts if part.name == name]

        self.cones = [(name, int(np.sum(ranks == rank))) for rank, name in enumerate(NAMES[:2])]
        self.cones += [(part.name, size) for part in parts for size in part.sizes.tolist()]
        self.exponents = [part.exponent for part in parts if part.exponent for _ in part.sizes]
        self.equalities: int = self.cones[0][1]
        rows = self._spread @ sparse.vstack([flat.matrix.sparse(), bounds], format="csr")
        self.A = sparse.csc_matrix(-sparse.hstack([rows, new[order]], format="csr"))
        self.b = self._spread @ end_to_end([flat.constant, -flat.lower[floors], flat.upper[caps]])
        self.q = self._padded(flat.objective.linear, 0.0)
        self.lower = self._padded(np.where(bounds_as_rows, -np.inf, flat.lower), -np.inf)
        self.upper = self._padded(np.where(bounds_as_rows, np.inf, flat.upper), np.inf)
        blocks = problem.variables.values()
        integer = np.repeat([b.integer for b in blocks], [b.size for b in blocks])
        self.integer = self._padded(integer, False)
        self.x0 = self._padded(flat.join_point(start.x), 0.0) if start and start.x else None
        self.y0 = None
        if start and start.duals and not self._added:
            y = np.append(flat.join_duals(start.duals), 0 * signs)
            self.y0 = self._spread @ y / (self._spread * self._spread).sum(axis=1)

    def _padded(self, values: Array, fill: float) -> Array:
        return np.pad(values, (0, self._added), constant_values=fill)

    @cached_property
    def P(self) -> sparse.csc_matrix:
        """The Hessian's upper triangle."""
        upper = sparse.csc_matrix(sparse.triu(self._flat.objective.hessian.sparse(), format="csc"))
        upper.resize(len(self.q), len(self.q))
        upper.eliminate_zeros()
        return upper

    @property
    def density(self) -> float:
        """The share of the entries of P and A that are stored."""
        entries = self._flat.matrix.stored + self._flat.objective.hessian.matrix.stored
        return entries / (len(self.q) * (len(self.b) + len(self.q)))

    def dense(self) -> tuple[Array, Array]:
        """Return both triangles of P, and A, as dense arrays."""
        P = self._flat.objective.hessian.block(np.arange(len(self._flat.lower)))
        return np.pad(P, (0, self._added)).T, self.A.toarray()

    def _read(self, claim: Claim) -> Claim:
        """Convert a claim about this form to a claim about the problem."""
        x, y = _vector("x", claim.x, len(self.q)), _vector("y", claim.y, len(self.b))
        if self.integer.any():
            bound = None if claim.bound is None else claim.bound + self._flat.objective.constant
            return Claim(claim.status, x, bound=bound)
        rows = len(self._flat.constant)
        return Claim(claim.status, x, None if y is None else (y @ self._spread)[:rows])


class ArraySolver(External):
    """A solver that takes a `StandardForm`. A subclass names its `package` and its `classes`, and
    writes `minimise`."""

    takes_bounds = True
    """Whether the solver takes bounds. If not, the variables' bounds are given as rows."""

    @abstractmethod
    def minimise(self, form: StandardForm, request: Request) -> Claim: ...

    def run(self, problem: Problem, request: Request) -> Claim:
        form = StandardForm(problem, request.start, not self.takes_bounds)
        return form._read(self.minimise(form, request))


def _standard(flat: Flat, bounds: int) -> tuple[list[Standard], Any, Any]:
    """Return the problem's cones as standard cones, and two matrices that make the form's rows. The
    first acts on the problem's rows, followed by so many bounds. The second acts on the variables
    that the standard cones add."""
    parts: list[Standard] = []
    old, new = [sparse.eye_array(flat.plain, format="csr")], [sparse.csr_array((flat.plain, 0))]
    for batch in flat.cones:
        parts += (own := batch.kind.standard(batch.count, batch.owners))
        rows = sparse.vstack([part.rows for part in own], format="csr")
        old.append(rows[:, : batch.count + len(batch.owners)])
        new.append(rows[:, batch.count + len(batch.owners) :])
    old, new = [*old, sparse.eye_array(bounds)], [*new, sparse.csr_array((bounds, 0))]
    return parts, sparse.block_diag(old, format="csr"), sparse.block_diag(new, format="csr")


def _vector(name: str, values: Any, size: int) -> Array | None:
    """Return a solver's vector as an array, or raise an error if it has the wrong size."""
    if values is not None and np.shape(values) != (size,):
        raise ValueError(f"its {name} has the shape {np.shape(values)}, not {(size,)}")
    return None if values is None else np.array(values, dtype=float)
