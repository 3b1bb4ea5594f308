"""A problem with linear rows, as flat arrays: the form that numerical code works on."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from svmdsl.problem.cones import Cone
from svmdsl.problem.expression import Expression, Point
from svmdsl.problem.operators import Array, Sparse
from svmdsl.problem.problem import Problem
from svmdsl.problem.quadratic import Quadratic, expand, layout

FEW = 3
"""A dense block with no more rows or columns than this, such as an intercept's, is not data."""


@dataclass(frozen=True, eq=False)
class Batch:
    """Cones of one kind, and the flat rows that hold their heads and then their tails."""

    kind: Cone
    place: slice
    owners: Array

    @property
    def count(self) -> int:
        return self.place.stop - self.place.start - len(self.owners)


@dataclass(frozen=True, eq=False)
class Flat:
    """A problem over one vector x: minimise `objective` with `lower <= x <= upper`, subject to
    conditions on the slacks `s = matrix @ x + constant`.

    `s[i] == 0` where `equal[i]`. For each batch, `s[batch.place]` lies in its cones. Every other
    slack is at least 0. The cones come after the plain rows.
    """

    objective: Quadratic
    matrix: Sparse
    constant: Array
    equal: Array
    lower: Array
    upper: Array
    cones: tuple[Batch, ...]
    columns: Mapping[str, slice]
    """The place in x of each block of variables."""
    rows: Mapping[str, slice]
    """The place in s of each block of rows or cones."""
    has_dense_data: bool
    """Whether some block of the matrix, of more than a few rows and columns, was given as dense."""

    @property
    def plain(self) -> int:
        """The number of rows that are not part of a cone."""
        return self.cones[0].place.start if self.cones else len(self.constant)

    def slacks(self, x: Array) -> Array:
        return self.matrix.dot(x) + self.constant

    def into_dual(self, y: Array) -> Array:
        """Return multipliers near y that have the right signs and lie in the dual cones."""
        parts = [batch.kind.into_dual(y[batch.place], batch.owners) for batch in self.cones]
        return end_to_end([np.where(self.equal, y, np.maximum(y, 0))[: self.plain], *parts])

    def point(self, x: Array) -> dict[str, Array]:
        """Split a vector over the columns into its named blocks."""
        return {name: x[place] for name, place in self.columns.items()}

    def duals(self, y: Array) -> dict[str, Array]:
        """Split a vector over the rows into its named blocks."""
        return {name: y[place] for name, place in self.rows.items()}

    def join_point(self, x: Point) -> Array:
        return end_to_end([x[name] for name in self.columns])

    def join_duals(self, y: Point) -> Array:
        return end_to_end([y[name] for name in self.rows])


_FLATTENED: WeakKeyDictionary[Problem, Flat] = WeakKeyDictionary()


def flatten(problem: Problem) -> Flat:
    """Return the problem's flat form, which is built only once. The rows must be linear."""
    if problem not in _FLATTENED:
        _FLATTENED[problem] = _flatten(problem)
    return _FLATTENED[problem]


def _flatten(problem: Problem) -> Flat:
    blocks, cones = problem.rows.values(), problem.cones.values()
    assert not any(block.body.products for block in blocks)
    columns = problem.columns()
    rows = layout({b.name: b.size for b in blocks} | {c.name: c.size + c.tail.size for c in cones})
    bodies = [b.body for b in blocks] + [part for c in cones for part in (c.head, c.tail)]
    parts = (block for body in bodies for block in body.linear.values())
    constant = end_to_end([body.constant for body in bodies])
    equal = np.zeros(len(constant), dtype=bool)
    for block in blocks:
        equal[rows[block.name]] = block.relation == "=="
    return Flat(
        objective=expand(problem.objective or Expression(np.zeros(1)), columns),
        matrix=Sparse(coefficients(bodies, columns)),
        constant=constant,
        equal=equal,
        lower=end_to_end([block.lower for block in problem.variables.values()]),
        upper=end_to_end([block.upper for block in problem.variables.values()]),
        cones=tuple(Batch(c.kind, rows[c.name], c.owners) for c in cones),
        columns=columns,
        rows=rows,
        has_dense_data=any(b.is_dense and min(b.shape) > FEW for b in parts),
    )


def coefficients(bodies: Sequence[Expression], columns: Mapping[str, slice]) -> sparse.csr_array:
    """Return the linear parts of these expressions, one below the other, with each block of
    variables at these columns."""
    width = max((place.stop for place in columns.values()), default=0)
    strips = [sparse.csr_array((0, width))]
    for body in bodies:
        strip = sparse.csr_array((body.size, width))
        for name, block in body.linear.items():
            part = block.sparse()
            shifted = (part.data, part.indices + columns[name].start, part.indptr)
            strip = strip + sparse.csr_array(shifted, shape=strip.shape)
        strips.append(strip)
    return sparse.vstack(strips, format="csr")


def end_to_end(parts: Iterable[Array]) -> Array:
    """Return the parts as one vector, which is empty if there are none."""
    return np.concatenate([np.zeros(0), *parts])
