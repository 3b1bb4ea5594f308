"""The matrix of a pairwise function on every pair of rows. A large one is worked out in tiles, and
is not held whole."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from svmdsl.errors import Span, SvmError
from svmdsl.problem.deadline import NEVER, Deadline
from svmdsl.problem.limits import MAX_ENTRIES, reserve
from svmdsl.problem.operators.base import Array, Dense, chunks
from svmdsl.problem.operators.pairwise.cholesky import Factor
from svmdsl.problem.operators.pairwise.definite import Trait, proved
from svmdsl.problem.operators.pairwise.formula import Pairwise, RowIndex, Tiles, places
from svmdsl.problem.operators.pairwise.held import MOST_HELD, HeldRows
from svmdsl.problem.operators.pairwise.metrics import DotProducts
from svmdsl.problem.operators.pairwise.polynomial import monomials
from svmdsl.problem.operators.pairwise.triangle import Triangle
from svmdsl.problem.threads import for_each
from svmdsl.problem.tolerances import ROUNDING

SMALL = 1 << 18
"""A matrix with no more entries than this is formed once, and kept."""

TILE_BYTES = 1 << 19
"""The size of a tile. It stays in one core's cache between the matrix product that makes it and its
use."""

PANEL = 512
"""The number of columns in a tile."""

TASK = 1 << 22
"""The number of entries in one thread's task. Ctrl-C is seen between tasks."""

REMEMBERED = 4
"""The number of whole products that are kept. The certificate, the last check and the training
predictions all ask for the same one."""

MOSTLY = 2 / 3
"""A product that needs more than this share of a symmetric matrix's columns is quicker from one
triangle of it."""

HUGE = 1e7
"""The size of entry whose rounding error comes near the tolerance of a solve whose other numbers
are 1."""

SAMPLE = 500
"""The number of rows that are tested first. They are nearly always enough to show that a kernel is
indefinite."""

_SHARED: ContextVar[tuple[list[Gram], Sequence[Gram], int]] = ContextVar("grams")
"""The matrices that are in use, those of the fit before, and how many entries their held rows may
take."""


@contextmanager
def sharing_grams(
    earlier: Sequence[Gram] | None = None, holding: bool = False
) -> Iterator[list[Gram]]:
    """Open a context in which equal kernels on equal rows are one object, and so share what they
    have worked out. The data must not be changed meanwhile.

    The context gives the list of the matrices that are used, which the next fit of a sweep may pass
    as `earlier`. With `holding`, the matrices keep their rows for that fit.
    """
    shared = _SHARED.get(([], (), 0)) if earlier is None else ([], earlier, holding * MOST_HELD)
    token = _SHARED.set(shared)
    try:
        yield shared[0]
    finally:
        _SHARED.reset(token)


@dataclass(eq=False)
class Gram:
    """The matrix whose entry (i, j) is the formula's value on rows i and j. `span` is the kernel's
    place in the model."""

    formula: Pairwise
    shape: tuple[int, int]
    span: Span | None = None
    _products: list[tuple[Array, Array]] = field(default_factory=list, repr=False)
    """The last few x that the matrix multiplied, newest first, each with its product."""
    held: HeldRows | None = field(default=None, repr=False)
    """The store of its rows, if a method or the later fits of a sweep will use them."""

    @staticmethod
    def of(formula: Pairwise, shape: tuple[int, int], span: Span | None = None) -> Gram:
        """Return the formula's matrix. Within `sharing_grams`, an equal matrix that exists already
        is returned instead."""
        gram, shared = Gram(formula, shape, span), _SHARED.get(None)
        if shared is None or shape[0] != shape[1]:
            return gram
        used, earlier, room = shared
        if found := next((each for each in used if each.equals(gram)), None):
            return found
        used.append(found := next((each for each in earlier if each.equals(gram)), gram))
        is_cheap = found.held or found.is_linear
        if sum(each.size for each in used) <= room and not is_cheap and found.is_symmetric:
            found.held = HeldRows.of(found.formula, shape[0])
        return found

    def holding_rows(self, share: float = 1.0) -> Gram:
        """Return this symmetric matrix with a store for its rows, if that needs no more than this
        share of the room. A new store lasts only as long as the matrix that is returned, and so
        does whatever the formula prepares for it. The two matrices share their products."""
        if self.held or self.size > share * MOST_HELD:
            return self
        other = object.__new__(Gram)
        vars(other).update(vars(self), held=HeldRows.of(self.formula.fresh(), self.shape[0]))
        return other

    def release_rows(self) -> None:
        """Free the rows that were held for later fits."""
        self.held = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the formula, and nothing that was worked out from it."""
        return type(self), (self.formula, self.shape, self.span)

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def is_small(self) -> bool:
        return self.size <= SMALL

    @property
    def _is_formed(self) -> bool:
        """Whether products use the whole matrix: it is small, and none of its rows are held."""
        return self.is_small and not (self.held and self.held.count)

    @property
    def is_linear(self) -> bool:
        return isinstance(self.formula, DotProducts)

    @cached_property
    def traits(self) -> Trait:
        """The properties that the formula proves of the matrix."""
        return proved(self.formula) if self.shape[0] == self.shape[1] else Trait.NOTHING

    @property
    def is_symmetric(self) -> bool:
        return Trait.SYMMETRIC in self.traits

    @property
    def is_proved(self) -> bool:
        """Whether the formula alone shows the matrix to be semidefinite."""
        return Trait.POSITIVE in self.traits

    @cached_property
    def is_semidefinite(self) -> bool:
        """Whether the matrix is semidefinite: by its formula, or else by factorising it."""
        if self.is_proved or self.shape[0] != self.shape[1]:
            return self.is_proved
        sample = np.arange(0, self.shape[0], 1 + self.shape[0] // SAMPLE)
        if not is_semidefinite_matrix(self.tile(sample, sample)):
            return False
        if self.size > MAX_ENTRIES:
            raise SvmError(
                "this kernel's formula does not show it to be semidefinite, and it has too many "
                f"rows to test by factorising: {self.shape[0]:,}, where the limit is "
                f"{int(MAX_ENTRIES**0.5):,}",
                self.span,
                help="build it from dot products and distances, or use fewer rows",
            )
        return len(sample) == self.shape[0] or is_semidefinite_matrix(self.dense())

    def equals(self, other: Gram) -> bool:
        if self is other or self.shape != other.shape:
            return self is other
        mirrored = self.is_symmetric and self.formula.equals(other.formula.transposed())
        return mirrored or self.formula.equals(other.formula)

    @cached_property
    def transposed(self) -> Gram:
        if self.is_symmetric:
            return self
        return Gram(self.formula.transposed(), (self.shape[1], self.shape[0]), self.span)

    @cached_property
    def diagonal(self) -> Array:
        both = np.arange(min(self.shape))
        return np.full(both.shape, self.formula.paired(both, both))

    @cached_property
    def features(self) -> Array | None:
        """Features Φ such that ΦΦᵀ is this matrix, if its entries are huge and its formula is a
        short polynomial. Otherwise None."""
        huge = self.is_proved and self.diagonal.max(initial=0) > HUGE
        return monomials(self.formula) if huge else None

    def entries(self, rows: Array, columns: Array) -> Array:
        """Return `self[rows[k], columns[k]]` for each k."""
        if np.array_equal(rows, columns):
            return self.diagonal[rows]
        return self.formula.paired(rows, columns)

    def dense(self) -> Array:
        """Return the whole matrix. A small one is kept, so the array must not be changed."""
        return self._formed if self.is_small else self.tile(slice(None), slice(None))

    @cached_property
    def _formed(self) -> Array:
        values = self._evaluated(slice(None), slice(None))
        return (values + values.T) / 2 if self.is_symmetric else values

    def tile(self, rows: RowIndex, columns: RowIndex) -> Array:
        """Return the entries in these rows and columns, as a new array. A small matrix is formed,
        unless its products have done without that."""
        if self.is_small and not self._products:
            return self._formed[rows][:, columns].astype(float)
        return self._evaluated(rows, columns)

    def reserve(self, count: int) -> None:
        """Raise an error at the kernel if holding this many of its entries is past the limit."""
        try:
            reserve(count)
        except SvmError as error:
            why = "this model, or this solver, needs the kernel for every pair of rows at once"
            able = "a QP with bounds and few equalities, its primal, or a smooth loss"
            fix = f"use fewer rows; only {able} need not"
            raise SvmError(error.message, self.span, why, fix) from None

    def _evaluated(self, rows: RowIndex, columns: RowIndex) -> Array:
        """Work out the entries in these rows and columns."""
        shape = len(places(rows, self.shape[0])), len(places(columns, self.shape[1]))
        self.reserve(shape[0] * shape[1])
        values = np.empty(shape)

        def fill(share: slice) -> None:
            for down, across, tile in self._tiles(rows, columns, float, share):
                values[down, across] = tile

        for_each(fill, _shares(*shape), values.size)
        return values

    def dot(self, x: Array, deadline: Deadline = NEVER) -> Array:
        """Return `self @ x`, where x may have several columns. The matrix is worked out only in the
        columns at which x differs from 0, or from a multiple of a recent x."""
        if self._products and np.array_equal(self._products[0][0], x):
            return self._products[0][1].copy()
        if self.features is not None:
            return self.features @ (self.features.T @ x)
        if self._is_formed and not self._products:
            return self._formed @ x
        base, rest, least = np.zeros(()), x, SMALL if self.held else 0
        for old, product in self._products:
            if old.shape == x.shape and np.count_nonzero(rest) * len(x) > least:
                top = np.argmax(np.abs(old))
                for ratio in dict.fromkeys((1.0, x.flat[top] / old.flat[top])):
                    change = x - ratio * old
                    change[np.abs(change) <= ROUNDING / 4 * np.abs(x)] = 0
                    # Taking away a far larger product would leave its rounding behind.
                    alike = abs(ratio) * np.abs(old).sum() <= 4 * np.abs(x).sum()
                    if alike and np.count_nonzero(change) < np.count_nonzero(rest):
                        base, rest = ratio * product, change
        used = np.flatnonzero(rest.reshape(len(rest), -1).any(axis=1))
        if base.ndim and not len(used):
            return base
        if len(used) > MOSTLY * len(x) and self.is_symmetric and not (self.held or self.is_linear):
            total = base + Triangle(self.formula, self.shape).dot(rest, deadline)
        else:
            total = base + self.partial_dot(slice(None), used, rest[used], float, deadline)
        if len(used):
            self._products[:] = [(x.copy(), total.copy()), *self._products[: REMEMBERED - 1]]
        return total

    def partial_dot(
        self,
        rows: RowIndex,
        columns: Array,
        weights: Array,
        dtype: Any = float,
        deadline: Deadline = NEVER,
    ) -> Array:
        """Return `self[rows, columns] @ weights`, with the tiles in `dtype` and the sums in
        float64."""
        if self._is_formed:
            return self._formed[rows][:, columns] @ weights
        if isinstance(self.formula, DotProducts):
            return self.formula.left[rows] @ (weights.T @ self.formula.right[columns]).T
        if self.held:
            self.held.add(columns, deadline)
            return self.held.combined(columns, weights)[rows]
        if dtype != np.float64 and self._may_overflow:
            dtype = np.float64
        height, weights = len(places(rows, self.shape[0])), weights.astype(dtype)
        total = np.zeros((height, *weights.shape[1:]))
        if not len(columns):
            return total
        panels = [_with_weight(weights[panel]) for panel in chunks(len(columns), 1, PANEL)]

        def add(share: slice) -> None:
            for down, across, tile in self._tiles(rows, columns, dtype, share):
                if deadline.passed:
                    raise TimeoutError
                used, part = panels[across.start // PANEL]
                total[(down, *used)] += tile @ part

        for_each(add, _shares(height, len(columns)), height * len(columns))
        return total

    @cached_property
    def _may_overflow(self) -> bool:
        """Whether single precision may overflow, as it does for a polynomial of unscaled rows."""
        return bool(np.abs(self.diagonal).max(initial=0) > np.sqrt(np.finfo(np.float32).max))

    def _tiles(
        self, rows: RowIndex, columns: RowIndex, dtype: Any, share: slice
    ) -> Iterator[tuple[slice, slice, Array]]:
        """Yield the tiles of this share of the rows, each with its place among the rows and
        columns."""
        across = places(columns, self.shape[1])
        whole = isinstance(rows, slice) and rows == slice(None)
        down = None if whole else places(rows, self.shape[0])
        for panel in chunks(len(across), 1, PANEL):
            tiles, width = self.formula.against(across[panel], dtype), panel.stop - panel.start
            room = TILE_BYTES // np.dtype(dtype).itemsize
            for part in chunks(share.stop - share.start, max(width, PANEL // 16), room):
                at = slice(share.start + part.start, share.start + part.stop)
                yield at, panel, tiles(at if down is None else down[at])

    @cached_property
    def root(self) -> Gram:
        """A square matrix R with R'R equal to this one. It is not factorised until an entry is
        needed."""
        return Gram(Root(self), self.shape, self.span)

    @property
    def squared(self) -> Gram:
        """The matrix whose `root` this is, or this matrix itself if it is no root."""
        return self.formula.of if isinstance(self.formula, Root) else self

    @cached_property
    def factor(self) -> Factor:
        return Factor.of(self.dense()) if self.features is None else Factor.from_rows(self.features)


def _with_weight(weights: Array) -> tuple[tuple[Array, ...], Array]:
    """Return an index of the columns of the weights that are not all 0, and those columns. With a
    fit for each pair of classes, few of the fits have any weight in one panel."""
    if weights.ndim == 1 or (used := weights.any(axis=0)).all():
        return (), weights
    return (np.flatnonzero(used),), weights[:, used]


def _shares(height: int, width: int) -> list[slice]:
    """Return the rows of each thread's task. A task is large enough to repay preparing the columns,
    and a tall matrix gets at least two."""
    step = min(max(TASK // max(1, width), 2 * PANEL), max(PANEL // 2, -(-height // 2)))
    return list(chunks(height, 1, step))


def is_semidefinite_matrix(matrix: Array) -> bool:
    """Return whether a dense matrix is symmetric and semidefinite, to within rounding."""
    return Dense.of(matrix).is_symmetric() and Dense.of(matrix).is_semidefinite()


@dataclass(frozen=True, eq=False)
class Root(Pairwise):
    """The entries of a square R with R'R = K, which are worked out when one of them is first
    needed."""

    of: Gram
    is_transposed: bool = False

    def transposed(self) -> Root:
        return Root(self.of, not self.is_transposed)

    @cached_property
    def _matrix(self) -> Array:
        factor = self.of.factor.matrix
        square = np.pad(factor, ((0, self.of.shape[0] - len(factor)), (0, 0)))
        return square.T if self.is_transposed else square

    def against(self, columns: RowIndex, dtype: Any) -> Tiles:
        matrix = self._matrix
        return lambda rows: matrix[rows][:, columns].astype(dtype)

    def paired(self, rows: RowIndex, columns: RowIndex) -> Array:
        return self._matrix[rows, columns]
