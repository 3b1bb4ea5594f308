"""A matrix that is made from kernel values, and held as products with Gram matrices until it is
formed.

The compiler and the first rewrites read that structure, to tell which kernel it is and whether it
is semidefinite. A method that needs the entries forms them.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np
from scipy.sparse import csr_array

from svmdsl.problem.operators.base import Array, Dense, Diagonal, Operator
from svmdsl.problem.operators.pairwise.gram import Gram
from svmdsl.problem.tolerances import ROUNDING


@dataclass(frozen=True, eq=False)
class Term:
    """The matrix `left @ gram @ right`. The sides are stored, and nearly always diagonal or
    sparse: they scale by the labels, pick a class's coefficients, or subtract two blocks."""

    left: Operator
    gram: Gram
    right: Operator

    def is_zero(self) -> bool:
        """Return whether either side is 0. A kernel that is 0 everywhere is not looked for."""
        return self.left.is_zero() or self.right.is_zero()

    @property
    def weight(self) -> float | None:
        """The number c, if this term is `c * right.T @ gram @ right`, and otherwise None."""
        return 0.0 if self.is_zero() else _ratio(self.right.transposed(), self.left)

    def transposed(self) -> Term:
        return Term(self.right.transposed(), self.gram.transposed, self.left.transposed())

    def formed(self) -> Operator:
        return self.left @ Dense.of(self.gram.dense()) @ self.right

    def dot(self, x: Array) -> Array:
        return self.left.dot(self.gram.dot(self.right.dot(x)[:, None])[:, 0])

    def absolute_dot(self, x: Array) -> Array:
        inner = Dense.of(self.gram.dense()).absolute_dot(self.right.absolute_dot(x))
        return self.left.absolute_dot(inner)


@dataclass(frozen=True, eq=False)
class Kernel(Operator):
    """A lazy matrix: the sum of some kernel terms and a stored matrix `rest`, such as a ridge."""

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
    def grams(self) -> list[Gram]:
        return [term.gram for term in self.terms]

    @property
    def _parts(self) -> list[Term | Operator]:
        return [*self.terms, self.rest] if self.rest else [*self.terms]

    def _with(self, change: Callable[[Term], Term], rest: Callable[[Operator], Operator]) -> Kernel:
        return Kernel(tuple(map(change, self.terms)), self.rest and rest(self.rest))

    def _rows(self, change: Callable[[Operator], Operator]) -> Kernel:
        """Return the matrix with the same change made to the rows of each of its parts."""
        return self._with(lambda term: Term(change(term.left), term.gram, term.right), change)

    def dot(self, x: Array) -> Array:
        if not x.any():
            return np.zeros(self.shape[0])
        return reduce(add, (each.dot(x) for each in self._parts))

    def tdot(self, y: Array) -> Array:
        return self.transposed().dot(y)

    def take(self, rows: Array | slice) -> Kernel:
        return self._rows(lambda side: side.take(rows))

    def scaled(self, by: Array | float) -> Kernel:
        return self._rows(lambda side: side.scaled(by))

    def transposed(self) -> Kernel:
        return self._with(Term.transposed, lambda rest: rest.transposed())

    def after(self, left: Operator) -> Kernel:
        return self._rows(lambda side: left @ side)

    def __matmul__(self, other: Operator) -> Operator:
        if other.is_lazy:
            return other.after(self.formed())
        return self._with(lambda term: replace(term, right=term.right @ other), lambda e: e @ other)

    def __add__(self, other: Operator) -> Operator:
        terms, rest = (other.terms, other.rest) if isinstance(other, Kernel) else ((), other)
        rests = [each for each in (self.rest, rest) if each is not None]
        merged = reduce(_merged, terms, self.terms)
        kept = tuple(term for term in merged if not term.is_zero()) or merged[:1]
        return Kernel(kept, reduce(add, rests) if rests else None)

    def formed(self) -> Operator:
        self.terms[0].gram.reserve(self.stored)
        return reduce(add, (each.formed() for each in self._parts))

    def dense(self) -> Array:
        return self.formed().dense()

    def sparse(self) -> csr_array:
        return self.formed().sparse()

    def mapped(self, function: Callable[[Array], Array]) -> Operator:
        return self.formed().mapped(function)

    def absolute_dot(self, x: Array) -> Array:
        return reduce(add, (each.absolute_dot(x) for each in self._parts))

    def row_range(self) -> tuple[Array, Array]:
        return self.formed().row_range()

    def row_counts(self) -> Array:
        """Return the width of each row, since a kernel is assumed to have no entry that is 0."""
        return np.full(self.shape[0], float(self.shape[1]))

    def is_finite(self) -> bool:
        """Return whether the entries are finite. A large Gram matrix is judged by its diagonal, and
        any other entry that has no value is an error once it is reached."""
        grams = (gram.squared for gram in self.grams)
        if not all(np.isfinite(g.dense() if g.is_small else g.diagonal).all() for g in grams):
            return False
        sides = (side for term in self.terms for side in (term.left, term.right))
        return all(each.is_finite() for each in filter(None, [*sides, self.rest]))

    def is_zero(self) -> bool:
        return all(each.is_zero() for each in self._parts)

    def is_diagonal(self) -> bool:
        return False

    def is_plainly_semidefinite(self) -> bool:
        """Return whether each term is semidefinite by itself, and the rest too. Nothing is formed
        but a Gram matrix whose formula gives no proof."""
        if any((weight := term.weight) is None or weight < 0 for term in self.terms):
            return False
        whole = all(gram.is_semidefinite for gram in self.grams)
        return whole and (self.rest is None or self.rest.is_semidefinite())

    def is_semidefinite(self) -> bool:
        return self.is_plainly_semidefinite() or self.formed().is_semidefinite()


def _merged(terms: tuple[Term, ...], new: Term) -> tuple[Term, ...]:
    """Return the terms with one more. Two terms on one Gram matrix become one if they have a side
    in common, up to a factor."""
    for old in (each for each in terms if each.gram.equals(new.gram)):
        others, new = tuple(each for each in terms if each is not old), replace(new, gram=old.gram)
        if (c := _ratio(old.right, new.right)) is not None:
            return _merged(others, replace(old, left=old.left + new.left.scaled(c)))
        if (c := _ratio(old.left, new.left)) is not None:
            return _merged(others, replace(old, right=old.right + new.right.scaled(c)))
    return (*terms, new)


def _ratio(a: Operator, b: Operator) -> float | None:
    """Return the number c with `b = c * a`, or None if there is none or a matrix is dense. c is
    read at one random point and tested at another. The same point would not do, since any two
    matrices of one row are in proportion there."""
    if a is b:
        return 1.0
    if a.is_dense or b.is_dense or a.shape != b.shape:
        return None
    point, other = np.random.default_rng(0).uniform(1, 2, (2, a.shape[1]))
    first, second = a.dot(point), b.dot(point)
    if not first.any():
        return None
    top = np.argmax(np.abs(first))
    c = float(second[top] / first[top])
    misses = np.abs(b.dot(other) - c * a.dot(other))
    return c if np.all(misses <= ROUNDING * b.absolute_dot(other)) else None
