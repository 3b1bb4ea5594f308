"""A quadratic expression multiplied out, and whether it is convex."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse
from scipy.sparse import csr_array

from svmdsl.problem.expression import Expression
from svmdsl.problem.operators import Array, Diagonal, Operator, Sparse, chunks

SAME = 1e-13
"""Rows whose weights agree to this share along a random vector are the same."""

BATCH = 1 << 17
"""Small quadratic rows are judged together, about this many terms at a time."""


def layout(sizes: Mapping[str, int]) -> dict[str, slice]:
    """The place of each block when they are put end to end."""
    ends = np.cumsum([0, *sizes.values()]).tolist()
    return {name: slice(ends[place], ends[place + 1]) for place, name in enumerate(sizes)}


@dataclass(frozen=True, eq=False)
class Hessian:
    """`diag(diagonal)`, plus the symmetric `matrix` on `columns`. There `diagonal` is zero."""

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

    def sparse(self) -> sparse.csr_array:
        return self.sparse_block(np.arange(len(self.diagonal)))

    def sparse_block(self, columns: Array) -> csr_array:
        """The square part on these columns."""
        inside, picked = self._within(columns)
        pick = Sparse.selecting(inside, len(columns)).matrix
        part = pick.T @ self.matrix.take(picked).sparse()[:, picked] @ pick
        return (Diagonal(self.diagonal[columns]).sparse() + part).tocsr()

    def block(self, columns: Array) -> Array:
        """The dense square part on these columns."""
        inside, picked = self._within(columns)
        if np.array_equal(columns, self.columns):
            return self.matrix.dense()
        part = np.zeros((len(columns), len(columns)))
        for rows in chunks(len(inside), len(inside)):
            part[np.ix_(inside[rows], inside)] = self.matrix.block(picked[rows], picked)
        part[np.diag_indices_from(part)] += self.diagonal[columns]
        return part

    def _within(self, columns: Array) -> tuple[Array, Array]:
        """Which of these columns the matrix covers, and their places in it."""
        inside = np.flatnonzero(np.isin(columns, self.columns))
        return inside, np.searchsorted(self.columns, columns[inside])

    @cached_property
    def is_semidefinite(self) -> bool:
        if np.any(self.diagonal < 0):
            return False
        return not len(self.columns) or self.matrix.is_semidefinite()


@dataclass(frozen=True, eq=False)
class Quadratic:
    """`½ xᵀ hessian x + linear·x + constant` over the flat vector of all variables."""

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
    """An expression of one row, multiplied out, once. Diagonal and dense blocks stay so."""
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


def rows_alike(expression: Expression) -> list[Array]:
    """The expression's rows, in groups that have the same quadratic part."""
    random = np.random.default_rng(0)
    probe = np.zeros(expression.size)
    for each in expression.products:
        probe += each.weights.dot(random.standard_normal(each.weights.shape[1]))
    order = np.argsort(probe, kind="stable")
    apart = np.abs(np.diff(probe[order])) > SAME * np.abs(probe[order][1:])
    return np.split(order, np.flatnonzero(apart) + 1) if expression.size else []


def rows_are_convex(expression: Expression, columns: Mapping[str, slice]) -> bool:
    terms = sum(
        each.weights.pattern().dot(each.left.term_counts() * each.right.term_counts())
        for each in expression.products
    ) + np.zeros(expression.size)
    cuts = np.flatnonzero((np.diff(np.cumsum(terms) // BATCH) > 0) | (terms[:-1] >= BATCH)) + 1
    for rows in np.split(np.arange(expression.size), cuts):
        part = Expression(expression.constant, {}, expression.products).take(rows)
        if terms[rows].max(initial=0) >= BATCH:
            if not expand(part, columns).hessian.is_semidefinite:
                return False
        elif terms[rows].any() and not _side_by_side(part, columns).is_semidefinite(len(rows)):
            return False
    return True


def _side_by_side(expression: Expression, columns: Mapping[str, slice]) -> Sparse:
    """Each row's Hessian over only the unknowns that it uses, as blocks on one diagonal."""
    width = max(place.stop for place in columns.values())
    halves = []
    for each in (each for each in expression.products if each.left.linear and each.right.linear):
        weights = each.weights.sparse().tocoo()
        offsets = weights.row.astype(np.int64) * width
        shape = (weights.nnz, expression.size * width)
        factors = each.left.take(weights.col).scaled(weights.data), each.right.take(weights.col)
        halves.append([_shifted(factor, offsets, columns, shape) for factor in factors])
    left, right = (sparse.vstack(side, format="coo") for side in zip(*halves, strict=True))
    used = np.union1d(left.col, right.col)
    left, right = (
        sparse.csr_array((m.data, (m.row, np.searchsorted(used, m.col))), (m.shape[0], len(used)))
        for m in (left, right)
    )
    half = left.T @ right
    return Sparse((half + half.T).tocsr())


def _shifted(
    factor: Expression, offsets: Array, columns: Mapping[str, slice], shape: tuple[int, int]
) -> sparse.coo_array:
    """The factor's coefficients, each row moved right by its offset."""
    parts = [(block.sparse().tocoo(), columns[name].start) for name, block in factor.linear.items()]
    entries = [(m.data, m.row, offsets[m.row] + start + m.col) for m, start in parts]
    data, down, across = map(np.concatenate, zip(*entries, strict=True))
    return sparse.coo_array((data, (down, across)), shape)


def _symmetrised(
    halves: Mapping[tuple[str, str], Operator], columns: Mapping[str, slice], width: int
) -> Hessian:
    """Q + Qᵀ, from the blocks of Q."""
    diagonal = np.zeros(width)
    coupled = {
        name
        for (first, second), block in halves.items()
        if first != second or not block.is_diagonal()
        for name in (first, second)
    }
    for (name, _), block in halves.items():
        if name not in coupled:
            diagonal[columns[name]] = 2 * block.diagonal()
    names = [name for name in columns if name in coupled]
    inside = np.flatnonzero(
        np.repeat(
            [name in coupled for name in columns], [s.stop - s.start for s in columns.values()]
        )
    )
    if not names:
        return Hessian(diagonal, inside, Diagonal(np.zeros(0)))
    if len(names) == 1:
        half = halves[names[0], names[0]]
    else:
        places = layout({name: columns[name].stop - columns[name].start for name in names})
        pick = {name: Diagonal.identity(len(inside)).take(places[name]) for name in names}
        filled = sum(block.stored for block in halves.values() if block.is_dense)
        if 4 * filled < len(inside) ** 2 or any(block.is_lazy for block in halves.values()):
            halves = {pair: b if b.is_lazy else Sparse(b.sparse()) for pair, b in halves.items()}
        placed = (
            pick[first].transposed() @ (block @ pick[second])
            for (first, second), block in halves.items()
            if first in coupled
        )
        half = reduce(add, placed)
    return Hessian(diagonal, inside, half.doubled_symmetric_part())
