"""Dot products and distances between rows. Each tile of them takes one library call."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.problem.operators.base import Array, chunks
from svmdsl.problem.operators.pairwise.formula import Pairwise, RowIndex, Tiles, places
from svmdsl.shifted import as_dense, stack_columns, unshifted

FILLED = 1 / 32
"""The share of a sparse column's entries from which it is quicker to multiply as a dense column."""

FEW_COLUMNS = 128
"""Up to this many sparse columns are made dense too, since they cost less than a second, sparse
product."""

CANCELLED = 1e-3
"""A squared distance below this share of a row's squared norm has lost too many digits."""

MILD = 1e3
"""The largest gamma·‖p‖² for which ‖p - q‖² is simply expanded. That moves exp(-gamma·‖p - q‖²) by
no more than about this many roundings."""


@dataclass(frozen=True, eq=False)
class _Split:
    """A matrix of rows, split into its well-filled columns, which are held dense, and the sparse
    rest."""

    dense: Array
    rest: sparse.csr_array | None

    def products(self, columns: Array, rest: Any, rows: RowIndex) -> Array:
        """Return the dot products of these rows with others, given as their dense `columns` and the
        `rest`, which is already transposed."""
        tile = self.dense[rows].astype(columns.dtype, copy=False) @ columns.T
        if self.rest is not None:
            tile += (self.rest[rows] @ rest).toarray()
        return tile

    def rest_of(self, rows: RowIndex) -> Any:
        """Return the sparse part of these rows, transposed, or None if there is no sparse part."""
        return None if self.rest is None else self.rest[rows].T.tocsr()


@dataclass(frozen=True, eq=False)
class Between(Pairwise):
    """A function of `left[i]` and `right[j]`, which are dense or sparse rows."""

    left: Any
    right: Any

    def transposed(self) -> Between:
        return self if self.left is self.right else replace(self, left=self.right, right=self.left)

    def paired(self, rows: RowIndex, columns: RowIndex) -> Array:
        down, across = places(rows, self.left.shape[0]), places(columns, self.right.shape[0])
        values = np.empty(len(down))
        for part in chunks(len(down), self.left.size // max(1, self.left.shape[0])):
            p, q = self.left[down[part]], self.right[across[part]]
            if sparse.issparse(p) != sparse.issparse(q):
                p, q = sparse.csr_array(p), sparse.csr_array(q)
            values[part] = self._terms(p, q).sum(axis=1)
        return values

    def _terms(self, p: Any, q: Any) -> Any:
        """Return the terms that are added up over the features, for matching rows of p and q."""
        raise NotImplementedError

    def _split(self) -> tuple[_Split, _Split]:
        """Split the left and the right rows by the same choice of dense columns."""
        left, right = self.left, self.right
        if not (sparse.issparse(left) or sparse.issparse(right)):
            return _Split(left, None), _Split(right, None)
        sides = [sparse.csr_array(each) for each in ([left] if left is right else [left, right])]
        counts = np.sum([np.bincount(m.indices, minlength=m.shape[1]) for m in sides], axis=0)
        filled = counts >= FILLED * sum(each.shape[0] for each in sides)
        if np.count_nonzero(counts[~filled]) <= FEW_COLUMNS:
            filled = counts > 0
        thin = ~filled & (counts > 0)
        made = [_Split(m[:, filled].toarray(), m[:, thin] if thin.any() else None) for m in sides]
        return made[0], made[-1]


@dataclass(frozen=True, eq=False)
class DotProducts(Between):
    """The dot products `left[i] @ right[j]`. The rows may also be `Shifted`."""

    @cached_property
    def _plain(self) -> DotProducts | None:
        """The same products between sparse rows, if the rows are `Shifted`, and otherwise None. The
        rows get two more columns, since (p - s)·(q - s) = p·q + h(p) + h(q), where h(p) = s·s/2 -
        p·s."""
        (left, right), shift = unshifted(self.left, self.right)
        if shift is None:
            return None
        p, q = (
            np.column_stack([shift @ shift / 2 - m @ shift, np.ones(m.shape[0])])
            for m in (left, right)
        )
        return DotProducts(stack_columns([left, p]), stack_columns([right, q[:, ::-1]]))

    @cached_property
    def _sides(self) -> tuple[_Split, _Split]:
        return (self._plain or self)._split()

    def paired(self, rows: RowIndex, columns: RowIndex) -> Array:
        return Between.paired(self._plain or self, rows, columns)

    def against(self, columns: RowIndex, dtype: Any) -> Tiles:
        left, right = self._sides
        fixed, rest = right.dense[columns].astype(dtype, copy=False), right.rest_of(columns)
        return lambda rows: left.products(fixed, rest, rows)

    def _terms(self, p: Any, q: Any) -> Any:
        return p * q


@dataclass(frozen=True, eq=False)
class Distances(Between):
    """The squared distances `‖left[i] - right[j]‖²`, worked out as ‖p‖² + ‖q‖² - 2 p·q.

    That loses the digits of rows far from 0. So the rows are centred, and the pairs for which the
    sum still cancels are subtracted one by one.
    """

    @cached_property
    def _sides(self) -> tuple[_Split, _Split]:
        """The left and right rows. Each dense row is centred, and followed by its squared norm and
        1."""
        left, right = self._split()
        centre = np.full(count := len(right.dense), 1 / max(count, 1)) @ right.dense

        def extended(side: _Split) -> _Split:
            rows = np.empty((side.dense.shape[0], side.dense.shape[1] + 2))
            centred = np.subtract(side.dense, centre, out=rows[:, :-2])
            rows[:, -2], rows[:, -1] = np.vecdot(centred, centred), 1.0
            if side.rest is not None:
                rows[:, -2] += side.rest.power(2).sum(axis=1)
            return _Split(rows, side.rest)

        first = extended(left)
        return first, first if self.left is self.right else extended(right)

    @cached_property
    def _single(self) -> _Split:
        """The left rows in single precision."""
        return replace(self._sides[0], dense=self._sides[0].dense.astype(np.float32))

    @cached_property
    def reach(self) -> float:
        """The largest squared norm of a centred row."""
        return max(float(side.dense[:, -2].max(initial=0)) for side in set(self._sides))

    def expanded(self, columns: RowIndex, dtype: Any, scale: float) -> Tiles:
        """Return the distances times `scale`, to within a few roundings of `scale * reach`."""
        left, right = self._single if dtype == np.float32 else self._sides[0], self._sides[1]
        picked, rest = right.dense[columns], right.rest_of(columns)
        fixed = (picked * (-2 * scale)).astype(dtype, copy=False)
        fixed[:, -2], fixed[:, -1] = scale, scale * picked[:, -2]
        rest = None if rest is None else rest * (-2 * scale)
        return lambda rows: left.products(fixed, rest, rows)

    def against(self, columns: RowIndex, dtype: Any) -> Tiles:
        rough, across = self.expanded(columns, float, 1.0), places(columns, self.right.shape[0])
        norms = self._sides[0].dense[:, -2]

        def tile(rows: RowIndex) -> Array:
            with np.errstate(all="ignore"):
                values = rough(rows)
                lost = np.flatnonzero(~(values >= CANCELLED * norms[rows, None]))
            if len(lost):
                i, j = np.divmod(lost, len(across))
                values[i, j] = self.paired(places(rows, len(norms))[i], across[j])
            return values.astype(dtype, copy=False)

        return tile

    def paired(self, rows: RowIndex, columns: RowIndex) -> Array:
        if self.left is self.right and rows is columns:
            return np.zeros(len(places(rows, self.left.shape[0])))
        return super().paired(rows, columns)

    def _terms(self, p: Any, q: Any) -> Any:
        return (p - q) ** 2


@dataclass(frozen=True, eq=False)
class Gaussian(Pairwise):
    """The kernel `exp(-gamma * distances)` for a positive gamma, whose one operand is the squared
    distances. A tile takes one matrix product and one `exp`."""

    gamma: float
    operands: tuple[Distances]

    def against(self, columns: RowIndex, dtype: Any) -> Tiles:
        # In single precision, NumPy finds a power of 2 twice as quickly as one of e.
        power, unit = (np.exp2, 1 / np.log(2)) if dtype == np.float32 else (np.exp, 1.0)
        rate = self.gamma * unit
        spread, exponents = rate * self.operands[0].reach, self._exponents(columns, dtype, rate)
        # Below this, exp and all later arithmetic meet subnormal numbers, which are very slow.
        floor = unit * np.log(np.finfo(dtype).tiny) / 2

        def tile(rows: RowIndex) -> Array:
            values = exponents(rows)
            if 4 * spread <= -floor or values.min(initial=0) >= floor:
                return power(values, out=values).astype(dtype, copy=False)
            if values.dtype == np.float32:  # for a search, which needs no exact zeros
                return power(np.maximum(values, np.float32(floor), out=values), out=values)
            kept, found = np.flatnonzero(~(values < floor)), np.zeros(values.size, dtype)
            found[kept] = power(values.take(kept))
            return found.reshape(values.shape)

        return tile

    def _exponents(self, columns: RowIndex, dtype: Any, rate: float) -> Tiles:
        """Return the distances times `-rate`, worked out in the cheapest way that is as accurate as
        `dtype` asks."""
        (distances,) = self.operands
        for working in (np.finfo(dtype), np.finfo(float)):
            roundings = self.gamma * distances.reach * float(working.eps / np.finfo(dtype).eps)
            if roundings <= MILD and distances.reach <= np.sqrt(working.max):
                expanded = distances.expanded(columns, working.dtype, -rate)
                return lambda rows: expanded(rows).astype(dtype, copy=False)
        exact = distances.against(columns, float)
        return lambda rows: np.multiply(values := exact(rows), -rate, out=values)

    def paired(self, rows: RowIndex, columns: RowIndex) -> Array:
        return np.exp(-self.gamma * self.operands[0].paired(rows, columns))


@dataclass(frozen=True, eq=False)
class Manhattan(Between):
    """The distances `‖left[i] - right[j]‖₁`."""

    def against(self, columns: RowIndex, dtype: Any) -> Tiles:
        from scipy.spatial.distance import cdist

        fixed = self.right[columns]
        if not sparse.issparse(fixed):
            return lambda rows: cdist(as_dense(self.left[rows]), fixed, "cityblock").astype(dtype)
        used = np.bincount(fixed.indices, minlength=fixed.shape[1]) > 0
        fixed = fixed[:, used].toarray()

        def tile(rows: RowIndex) -> Array:
            part = self.left[rows]
            alone = abs(part[:, ~used]).sum(axis=1)[:, None]
            return (cdist(as_dense(part[:, used]), fixed, "cityblock") + alone).astype(dtype)

        return tile

    def _terms(self, p: Any, q: Any) -> Any:
        return abs(p - q)
