"""Multiplying out a quadratic expression, to find its Hessian."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from weakref import WeakKeyDictionary

import numpy as np
from scipy.sparse import csr_array

from svmdsl.problem.expression import Expression
from svmdsl.problem.operators import Array, Dense, Diagonal, Operator, Sparse

SAME = 1e-13
"""Two rows are taken to have the same weights if their products with a random vector agree to this
share."""


def layout(sizes: Mapping[str, int]) -> dict[str, slice]:
    """Return the place of each block when they are put end to end."""
    ends = np.cumsum([0, *sizes.values()]).tolist()
    return {name: slice(ends[place], ends[place + 1]) for place, name in enumerate(sizes)}


@dataclass(frozen=True, eq=False)
class Hessian:
    """The matrix `diag(diagonal)`, plus the symmetric `matrix` in the rows and columns `columns`.
    On those columns `diagonal` is zero."""

    diagonal: Array
    columns: Array
    matrix: Operator

    def dot(self, x: Array) -> Array:
        product = self.diagonal * x
        if len(self.columns):
            product[self.columns] += self.matrix.dot(x[self.columns])
        return product

    def full_diagonal(self) -> Array:
        whole = self.diagonal.copy()
        whole[self.columns] += self.matrix.diagonal()
        return whole

    def sparse(self) -> csr_array:
        return self.sparse_block(np.arange(len(self.diagonal)))

    def sparse_block(self, columns: Array) -> csr_array:
        """Return the entries in these rows and columns, as a sparse array."""
        inside, picked = self._within(columns)
        pick = Sparse.selecting(inside, len(columns)).matrix
        part = pick.T @ self.matrix.take(picked).sparse()[:, picked] @ pick
        return (Diagonal(self.diagonal[columns]).sparse() + part).tocsr()

    def block(self, columns: Array) -> Array:
        """Return the entries in these rows and columns, as a dense array."""
        inside, picked = self._within(columns)
        if np.array_equal(columns, self.columns):
            return self.matrix.dense()
        part = np.zeros((len(columns), len(columns)))
        part[np.ix_(inside, inside)] = self.matrix.block(picked, picked)
        part[np.diag_indices_from(part)] += self.diagonal[columns]
        return part

    def _within(self, columns: Array) -> tuple[Array, Array]:
        """Return which of these columns `matrix` covers, and their places in it."""
        inside = np.flatnonzero(np.isin(columns, self.columns))
        return inside, np.searchsorted(self.columns, columns[inside])

    @cached_property
    def is_semidefinite(self) -> bool:
        if np.any(self.diagonal < 0):
            return False
        return not len(self.columns) or self.matrix.is_semidefinite()


@dataclass(frozen=True, eq=False)
class Quadratic:
    """The function `½ xᵀ hessian x + linear·x + constant` of the flat vector of all the
    variables."""

    hessian: Hessian
    linear: Array
    constant: float

    def value(self, x: Array) -> float:
        return float(x @ (self.hessian.dot(x) / 2 + self.linear)) + self.constant

    def gradient(self, x: Array) -> Array:
        return self.hessian.dot(x) + self.linear


_EXPANDED: WeakKeyDictionary[Expression, tuple[Mapping[str, slice], Quadratic]]
_EXPANDED = WeakKeyDictionary()


def expand(expression: Expression, columns: Mapping[str, slice]) -> Quadratic:
    """Multiply out an expression of one row, with each block at these columns. Diagonal and dense
    blocks keep their storage, and the result is remembered."""
    known = _EXPANDED.get(expression)
    if known is None or known[0] != columns:
        known = _EXPANDED[expression] = dict(columns), _expanded(expression, columns)
    return known[1]


def _expanded(expression: Expression, columns: Mapping[str, slice]) -> Quadratic:
    width = max((place.stop for place in columns.values()), default=0)
    origin = {name: np.zeros(place.stop - place.start) for name, place in columns.items()}
    linear = np.zeros(width)
    for name, part in expression.gradient(origin, np.ones(1)).items():
        linear[columns[name]] = part
    pairs: dict[tuple[str, str], list[Operator]] = {}
    for each in expression.products:
        weights = each.weights.tdot(np.ones(1))
        for first, left in each.left.linear.items():
            for second, right in each.right.linear.items():
                block = left.transposed() @ right.scaled(weights)
                pairs.setdefault((first, second), []).append(block)
    halves = {pair: reduce(add, blocks) for pair, blocks in pairs.items()}
    constant = float(expression.value(origin)[0])
    return Quadratic(_symmetrised(halves, columns, width), linear, constant)


def _symmetrised(
    halves: Mapping[tuple[str, str], Operator], columns: Mapping[str, slice], width: int
) -> Hessian:
    """Return the Hessian Q + Qᵀ, from the blocks of Q for each pair of names."""
    pairs = (pair for pair, half in halves.items() if pair[0] != pair[1] or not half.is_diagonal())
    coupled = {name for pair in pairs for name in pair}
    diagonal, is_coupled = np.zeros(width), np.zeros(width, dtype=bool)
    for name, place in columns.items():
        if name in coupled:
            is_coupled[place] = True
        elif (name, name) in halves:
            diagonal[place] = 2 * halves[name, name].diagonal()
    inside = np.flatnonzero(is_coupled)
    if not coupled:
        return Hessian(diagonal, inside, Diagonal(np.zeros(0)))
    halves = {pair: half for pair, half in halves.items() if pair[0] in coupled}
    if len(coupled) == 1:
        return Hessian(diagonal, inside, _doubled(halves.popitem()[1]))
    filled = sum(half.stored for half in halves.values() if half.is_dense)
    if 4 * filled < len(inside) ** 2 or any(half.is_lazy for half in halves.values()):
        halves = {pair: b if b.is_lazy else Sparse(b.sparse()) for pair, b in halves.items()}
    places = np.cumsum(is_coupled) - 1
    pick = {name: Sparse.selecting(places[columns[name]], len(inside)) for name in coupled}
    placed = (pick[p].transposed() @ (half @ pick[q]) for (p, q), half in halves.items())
    return Hessian(diagonal, inside, _doubled(reduce(add, placed)))


def _doubled(half: Operator) -> Operator:
    """Return `half + half.T`. A dense matrix that is symmetric, as a kernel is, is not copied."""
    is_symmetric = isinstance(half, Dense) and half.is_symmetric()
    return half.scaled(2) if is_symmetric else half + half.transposed()


def row_hessians(expression: Expression) -> Iterator[tuple[Array, Hessian]]:
    """Yield the groups of rows that have the same quadratic part, each with its Hessian. The
    columns are those of `layout(expression.widths)`."""
    random, probe = np.random.default_rng(0), np.zeros(expression.size)
    for each in expression.products:
        probe += each.weights.dot(random.standard_normal(each.weights.shape[1]))
    order = np.argsort(probe, kind="stable")
    apart = np.abs(np.diff(probe[order])) > SAME * np.abs(probe[order][1:])
    form, columns = Expression(0 * probe, {}, expression.products), layout(expression.widths)
    for rows in np.split(order, np.flatnonzero(apart) + 1) if expression.size else ():
        yield rows, expand(form.take(rows[:1]), columns).hessian
