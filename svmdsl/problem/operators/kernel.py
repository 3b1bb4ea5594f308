"""A matrix made from kernel values, which are worked out in tiles whenever they are needed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from svmdsl.problem.deadline import NEVER, Deadline
from svmdsl.problem.operators.base import Array, Operator, chunks, is_one
from svmdsl.problem.operators.dense import Dense
from svmdsl.problem.operators.diagonal import Diagonal
from svmdsl.problem.operators.pairwise.gram import SAMPLE, SMALL, Gram
from svmdsl.problem.operators.sparse import Sparse
from svmdsl.problem.tolerances import ROUNDING

MIXED = 64
"""A row of a side that mixes more data rows than this is long."""


@dataclass(frozen=True, eq=False)
class Term:
    """`left @ gram @ right`. The sides are nearly always diagonal or sparse: they scale by the
    labels, pick a class's coefficients, or subtract two blocks as regression does."""

    left: Operator
    gram: Gram
    right: Operator
    _columns: dict[int, Array] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def picks(self) -> tuple[Array, Array, Array, Array] | None:
        """i, s, j and t, if entry (r, c) is `s[r] * gram[i[r], j[c]] * t[c]`."""
        down, across = picked(self.left), picked(self.right.transposed())
        return None if down is None or across is None else (*down, *across)

    @cached_property
    def used_rows(self) -> Array | None:
        """The rows of the Gram matrix that it reads, unless that is most of them."""
        if not isinstance(self.left, Sparse):
            return None
        used = np.flatnonzero(np.bincount(self.left.matrix.indices))
        return used if 2 * len(used) < self.gram.shape[0] else None

    @cached_property
    def is_zero(self) -> bool:
        """From its sides: a kernel that happens to be 0 everywhere is not looked for."""
        return self.left.is_zero() or self.right.is_zero()

    @property
    def weight(self) -> float | None:
        """c, if this is `c * right.T @ gram @ right`."""
        return 0.0 if self.is_zero else ratio(self.right.transposed(), self.left)

    def reached(self, rows: Array | slice) -> Array | slice:
        """The rows of the Gram matrix that these rows read."""
        if self.picks is not None:
            return self.picks[0][rows][self.picks[1][rows] != 0]
        return self.left.matrix[rows].indices if isinstance(self.left, Sparse) else slice(None)

    def transposed(self) -> Term:
        return Term(self.right.transposed(), self.gram.transposed, self.left.transposed())

    def formed(self) -> Operator:
        left, rows = self.left.formed(), self.used_rows
        if rows is None:
            return left @ Dense.of(self.gram.dense()) @ self.right.formed()
        whole = Dense.of(self.gram.tile(rows, slice(None)))
        return Sparse(left.sparse()[:, rows]) @ whole @ self.right.formed()

    def block(self, rows: Array, columns: Array, dtype: Any) -> Array:
        if self.left.is_lazy or self.right.is_lazy:
            part = Term(self.left.take(rows), self.gram, self.right)
            return part.formed().block(np.arange(len(rows)), columns, dtype)
        if self.picks is None:
            return self._mixed_block(rows, columns).astype(dtype)
        i, s, j, t = self.picks
        tile = self.gram.tile(i[rows], j[columns], dtype)
        for scale in (s[rows, None], t[columns]):
            if np.any(scale != 1):
                tile *= scale.astype(dtype)
        return tile

    def _mixed_block(self, rows: Array, columns: Array) -> Array:
        """Where a side mixes data rows, as for pairs. A column that mixes many, as for a mean of
        scores, is worked out whole, once."""
        left, right = self._mirror._lines[rows], self._lines[columns]
        long = self._mirror.long[rows], self.long[columns]
        p, q = (Sparse(e).scaled(1.0 * ~m).matrix for e, m in zip((left, right), long, strict=True))
        i, j = (np.unique(side.indices[side.data != 0]) for side in (p, q))
        block = p[:, i] @ (q[:, j] @ self.gram.tile(i, j).T).T
        for k in np.flatnonzero(long[1]):
            block[:, k] = left @ self.column(columns[k])
        for k in np.flatnonzero(long[0]):
            block[k] = right @ self._mirror.column(rows[k])
        return block

    @cached_property
    def _mirror(self) -> Term:
        return self.transposed()

    @cached_property
    def _lines(self) -> csr_array:
        return self.right.transposed().sparse()

    @cached_property
    def long(self) -> Array:
        """The columns that mix many data rows."""
        return self.right.transposed().row_counts() > MIXED

    def column(self, place: int) -> Array:
        """Of `gram @ right`."""
        if place not in self._columns:
            self._columns[place] = self.gram.dot(self._lines[[place]].toarray().T)[:, 0]
        return self._columns[place]

    def diagonal(self) -> Array:
        size = min(self.left.shape[0], self.right.shape[1])
        if self.picks is None:
            parts = (np.arange(size)[part] for part in chunks(size, 1, 4 * MIXED))
            return np.concatenate([self.block(at, at, float).diagonal().copy() for at in parts])
        i, s, j, t = (each[:size] for each in self.picks)
        values, used = s * t, np.flatnonzero(s * t)
        values[used] *= self.gram.entries(i[used], j[used])
        return values

    def absolute_dot(self, x: Array) -> Array:
        inner = self.right.absolute_dot(x)
        if not self.gram.is_small and (bounds := self.gram.bounds()):
            return self.left.absolute_dot(bounds[0] * (bounds[1] @ inner))
        total, used = np.zeros(self.gram.shape[0]), np.flatnonzero(inner)
        wanted = np.arange(len(total)) if self.used_rows is None else self.used_rows
        for part in chunks(len(wanted), len(used), 1 << 22):
            total[wanted[part]] = np.abs(self.gram.tile(wanted[part], used)) @ inner[used]
        return self.left.absolute_dot(total)


@dataclass(frozen=True, eq=False)
class Kernel(Operator):
    """The sum of some terms and a sparse `rest`, such as a ridge. Questions about the size of a
    large one's entries are answered by upper bounds, which need no pass over them."""

    terms: tuple[Term, ...]
    rest: Operator | None = None

    is_dense = is_lazy = True

    @staticmethod
    def of(gram: Gram) -> Kernel:
        left, right = map(Diagonal.identity, gram.shape)
        return Kernel((Term(left, gram, right),))

    @property
    def shape(self) -> tuple[int, int]:
        return self.terms[0].left.shape[0], self.terms[0].right.shape[1]

    @property
    def stored(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def grams(self) -> list[Gram]:
        sides = (side for term in self.terms for side in (term.left, term.right))
        inner = [gram for side in sides if isinstance(side, Kernel) for gram in side.grams]
        return [*(term.gram for term in self.terms), *inner]

    @property
    def _parts(self) -> list[Term | Operator]:
        return [*self.terms] if self.rest is None else [*self.terms, self.rest]

    @cached_property
    def _by_gram(self) -> dict[Gram, list[Term]]:
        return {t.gram: [each for each in self.terms if each.gram is t.gram] for t in self.terms}

    @cached_property
    def _shared_picks(self) -> tuple[Array, Array, Array, Array] | None:
        """As a term's, but with a column of s and of t for each, where several terms read the same
        entries of one Gram matrix, as those of the classes do."""
        picks = [term.picks for term in self.terms if term.picks]
        if not (1 == len(self._by_gram) < len(picks) == len(self._parts)):
            return None
        i, s, j, t = (np.column_stack(each) for each in zip(*picks, strict=True))
        down, across = np.max(i * (s != 0), axis=1), np.max(j * (t != 0), axis=1)
        agree = np.all((i == down[:, None]) | (s == 0)) and np.all(
            (j == across[:, None]) | (t == 0)
        )
        return (down, s, across, t) if agree else None

    def _with(self, change: Callable[[Term], Term], rest: Callable[[Operator], Operator]) -> Kernel:
        return Kernel(tuple(map(change, self.terms)), self.rest and rest(self.rest))

    def _rows(self, change: Callable[[Operator], Operator]) -> Kernel:
        return self._with(lambda term: Term(change(term.left), term.gram, term.right), change)

    def _columns(self, change: Callable[[Operator], Operator]) -> Kernel:
        return self._with(lambda term: Term(term.left, term.gram, change(term.right)), change)

    def dot(self, x: Array) -> Array:
        return self.dot_by(x, NEVER)

    def dot_by(self, x: Array, deadline: Deadline) -> Array:
        """Terms on one Gram matrix, as for several classes, share one pass over it."""
        total = np.zeros(self.shape[0]) if self.rest is None else self.rest.dot(x)
        for gram, terms in self._by_gram.items() if x.any() else ():
            used = [term.used_rows for term in terms if term.used_rows is not None]
            rows = reduce(np.union1d, used) if len(used) == len(terms) else None
            products = np.zeros((gram.shape[0], len(terms)))
            inner = np.column_stack([term.right.dot(x) for term in terms])
            products[slice(None) if rows is None else rows] = gram.dot(inner, rows, deadline)
            for term, product in zip(terms, products.T, strict=True):
                total += term.left.dot(product)
        return total

    def tdot(self, y: Array) -> Array:
        return self._transposed.dot(y)

    def partial_dot(
        self,
        rows: Array | None,
        columns: Array,
        weights: Array,
        dtype: Any = float,
        deadline: Deadline = NEVER,
    ) -> Array:
        wanted = slice(None) if rows is None else rows
        x = np.bincount(columns, weights, self.shape[1])
        total = (np.zeros(self.shape[0]) if self.rest is None else self.rest.dot(x))[wanted]
        for gram, terms in self._by_gram.items():
            inner = np.column_stack([term.right.dot(x * ~term.long) for term in terms])
            used, needed = np.flatnonzero(inner.any(axis=1)), np.zeros(gram.shape[0], dtype=bool)
            for term in terms:
                needed[term.reached(wanted)] = True
            at = slice(None) if needed.all() else np.flatnonzero(needed)
            products = np.zeros((len(needed), len(terms)))
            products[at] = gram.partial_dot(at, used, inner[used], dtype, deadline)
            for term, product in zip(terms, products.T, strict=True):
                for place in np.flatnonzero(x * term.long):
                    product += x[place] * term.column(int(place))
                total += term.left.dot(product)[wanted]
        return total

    def block(self, rows: Array, columns: Array, dtype: Any = float) -> Array:
        if self._shared_picks is not None:
            i, s, j, t = self._shared_picks
            tile = self.terms[0].gram.tile(i[rows], j[columns], dtype)
            tile *= s[rows] @ t[columns].T
            return tile
        return reduce(add, (each.block(rows, columns, dtype) for each in self._parts))

    def take(self, rows: Array | slice) -> Kernel:
        return self._rows(lambda side: side.take(rows))

    def scaled(self, by: Array | float) -> Kernel:
        return self if is_one(by) else self._rows(lambda side: side.scaled(by))

    def scaled_columns(self, by: Array) -> Kernel:
        return self._columns(lambda side: side.scaled_columns(by))

    @cached_property
    def _transposed(self) -> Kernel:
        return self._with(Term.transposed, lambda rest: rest.transposed())

    def transposed(self) -> Kernel:
        return self._transposed

    def after(self, left: Operator) -> Kernel:
        return self._rows(lambda side: left @ side)

    def __matmul__(self, other: Operator) -> Operator:
        return other.after(self) if other.is_lazy else self._columns(lambda side: side @ other)

    def __add__(self, other: Operator) -> Operator:
        terms, rest = (other.terms, other.rest) if isinstance(other, Kernel) else ((), other)
        rests = [each for each in (self.rest, rest) if each is not None]
        return Kernel(_merged(self.terms, terms), reduce(add, rests) if rests else None)

    def formed(self) -> Operator:
        self.terms[0].gram.reserve(self.stored)
        return reduce(add, [*(term.formed() for term in self.terms), *filter(None, [self.rest])])

    def dense(self) -> Array:
        return self.formed().dense()

    def sparse(self) -> csr_array:
        return self.formed().sparse()

    def mapped(self, function: Callable[[Array], Array]) -> Operator:
        return self.formed().mapped(function)

    def premultiplied(self, left: Array | csr_array) -> Any:
        return self.formed().premultiplied(left)

    def diagonal(self) -> Array:
        return reduce(add, (each.diagonal() for each in self._parts))

    def absolute_dot(self, x: Array) -> Array:
        return reduce(add, (each.absolute_dot(x) for each in self._parts))

    def row_range(self) -> tuple[Array, Array]:
        if max(self.shape) ** 2 <= 4 * SMALL and all(gram.is_small for gram in self.grams):
            return self.formed().row_range()
        peak = np.zeros(self.shape[0]) if self.rest is None else self.rest.row_peak()
        for term in self.terms:
            if bounds := term.gram.bounds():
                reach = (bounds[1] * term.right.row_peak()).max(initial=0)
                peak = peak + term.left.absolute_dot(bounds[0]) * reach
            else:
                peak = peak + term.absolute_dot(np.ones(self.shape[1]))
        return -peak, peak

    def row_counts(self) -> Array:
        """Every entry is taken not to be 0."""
        return np.full(self.shape[0], float(self.shape[1]))

    def finite_witness(self, finite: Sequence[Array]) -> Array:
        """An entry of a large Gram matrix that has no value is an error once it is reached."""
        sides = [side for term in self.terms for side in (term.left, term.right)]
        parts = [each.finite_witness(finite) for each in filter(None, [*sides, self.rest])]
        grams = [g.squared for g in self.grams]
        return np.concatenate(
            [*parts, *(g.dense().ravel() if g.is_small else g.diagonal for g in grams)]
        )

    def is_zero(self) -> bool:
        zero = all(term.is_zero for term in self.terms)
        return zero and (self.rest is None or self.rest.is_zero())

    def is_diagonal(self) -> bool:
        return False

    def is_plainly_semidefinite(self) -> bool:
        """Whether each part of it is, with no more formed than a Gram matrix that has no proof."""
        weights = [term.weight for term in self.terms]
        if any(weight is None or weight < 0 for weight in weights):
            return False
        whole = all(term.gram.is_semidefinite for term in self.terms)
        return whole and (self.rest is None or self.rest.is_semidefinite())

    def is_semidefinite(self, parts: int = 1) -> bool:
        if self.is_plainly_semidefinite():
            return True
        sample = np.arange(0, self.shape[0], 1 + self.shape[0] // SAMPLE)
        is_cheap = all(term.picks for term in self.terms)
        if is_cheap and not Dense.of(self.block(sample, sample)).is_semidefinite():
            return False
        return self.formed().is_semidefinite(parts)

    def is_definite(self, scale: Array, lift: float) -> bool:
        return self.formed().is_definite(scale, lift)


def _merged(terms: Iterable[Term], more: Iterable[Term]) -> tuple[Term, ...]:
    """Two terms on one Gram matrix become one, if they have a side in common."""
    kept, waiting = list(terms), list(more)
    while waiting:
        new = waiting.pop(0)
        for old in (each for each in kept if each.gram.equals(new.gram)):
            if (c := ratio(old.right, new.right)) is not None:
                joined = Term(old.left + new.left.scaled(c), old.gram, old.right)
            elif (c := ratio(old.left, new.left)) is not None:
                joined = Term(old.left, old.gram, old.right + new.right.scaled(c))
            else:
                new = Term(new.left, old.gram, new.right)
                continue
            kept.remove(old)
            waiting.insert(0, joined)
            break
        else:
            kept.append(new)
    return tuple(term for term in kept if not term.is_zero) or (kept[0],)


def picked(side: Operator) -> tuple[Array, Array] | None:
    """The column and value of each row's entry, if no row has more than one."""
    if (diagonal := side.as_diagonal()) is not None:
        return np.arange(len(diagonal)), diagonal
    if not isinstance(side, Sparse) or np.diff(side.matrix.indptr).max(initial=0) > 1:
        return None
    columns, values = np.zeros(side.shape[0], dtype=int), np.zeros(side.shape[0])
    filled = np.diff(side.matrix.indptr) > 0
    columns[filled], values[filled] = side.matrix.indices, side.matrix.data
    return columns, values


def ratio(a: Operator, b: Operator) -> float | None:
    """c with `b = c * a`, for sparse matrices that have one."""
    if a is b:
        return 1.0
    if a.is_dense or b.is_dense or a.shape != b.shape:
        return None
    first, second = a.as_diagonal(), b.as_diagonal()
    if first is None or second is None:
        p, q = (_canonical(each.sparse()) for each in (a, b))
        if not (np.array_equal(p.indptr, q.indptr) and np.array_equal(p.indices, q.indices)):
            return None
        first, second = p.data, q.data
    if not first.any():
        return None
    top = np.argmax(np.abs(first))
    c = float(second[top] / first[top])
    return c if np.all(np.abs(second - c * first) <= ROUNDING * np.abs(second)) else None


def _canonical(matrix: csr_array) -> csr_array:
    if matrix.has_canonical_format and matrix.data.all():
        return matrix
    matrix = matrix.copy()
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix
