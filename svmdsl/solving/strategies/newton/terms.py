"""A smooth function of many rows, kept as a function: its values, slopes and curvature."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np
from scipy import sparse

from svmdsl.backends.schur.groups import FILLED, add_weighted_gram
from svmdsl.problem import Array, Diagonal, Expression, Operator, Point, Sparse
from svmdsl.problem.matrix import Matrix
from svmdsl.problem.operators.base import CACHE_ENTRIES, chunks
from svmdsl.problem.problem import Convex

FARTHEST, HALVINGS = 50.0, 60
"""A threshold is sought within ±sinh of the first, which so many bisections narrow to rounding."""

LEAST_CHUNK = 2000
"""Rows. BLAS needs so many to reach its speed."""


@dataclass(frozen=True, eq=False)
class AbsorbedSlack:
    """A slack t >= 0 that only one argument has, as `e + coefficient·t`, at `price` against the
    function's own. It makes up what e lacks of the threshold, where the slope equals that price.
    So the function goes on from there as a straight line, and the slack is not a variable."""

    name: str
    coefficient: Array
    price: Array
    threshold: Array

    def slack(self, e: Array) -> Array:
        return np.maximum((self.threshold - e) / self.coefficient, 0)


@dataclass(frozen=True, eq=False)
class Term:
    """The helper variable `name`, as a function of the affine `argument`."""

    name: str
    size: int
    atom: Convex
    argument: Expression
    owners: Array
    known: tuple[tuple[Array, Array], ...]
    """The atom's further parts."""
    absorbed: AbsorbedSlack | None = None
    is_one_sided: bool = False
    """The atom is taken of `max(0, argument)`. It has no slope at 0, so that is smooth too."""

    def value(self, e: Array) -> Array:
        """With the cost of any absorbed slack. It is infinite outside the domain."""
        if self.absorbed is None:
            return self.plain_value(e)
        slack = self.absorbed.slack(e)
        return self.plain_value(e + self.absorbed.coefficient * slack) + self.absorbed.price * slack

    def plain_value(self, e: Array) -> Array:
        e = np.maximum(e, 0) if self.is_one_sided else e
        value = self.atom.helper_value([(e, self.owners), *self.known], self.size)
        return np.where(e < 0, np.inf, value) if self.atom.domain else value

    def at(self, e: Array, value: Array | None = None) -> Expansion:
        shifted, slack = e, None
        if self.absorbed is not None:
            slack = self.absorbed.slack(e)
            shifted = np.where(slack > 0, self.absorbed.threshold, e)
        parts = [(shifted, self.owners), *self.known]
        first, second, outer = self.atom.derivatives(parts, self.size)
        if self.is_one_sided:
            first, second = (np.where(shifted > 0, each, 0) for each in (first, second))
        value = self.value(e) if value is None else value
        return Expansion(
            self, e, value, first, second if slack is None else second * (slack == 0), outer
        )

    def at_point(self, x: Point) -> Expansion:
        moved = any(x[name].any() for name in self.argument.linear)
        return self.at(self.argument.value(x) if moved else self.argument.constant)

    def within(self, names: Container[str]) -> Expression:
        """The argument's terms in these blocks alone."""
        linear = {name: block for name, block in self.argument.linear.items() if name in names}
        return Expression(self.argument.constant, linear)

    def absorbing(self, name: str, coefficient: Array, price: Array) -> Term:
        """Of a function that is taken entry by entry."""
        alike = not self.known and not (np.ptp(coefficient) or np.ptp(price))
        rate, cost = (coefficient[:1], price[:1]) if alike else (coefficient, price)
        # Along the slack's direction, `high` is always where more of it would not pay.
        low, high = np.full(len(rate), -FARTHEST), np.full(len(rate), FARTHEST)
        for _ in range(HALVINGS):
            middle = (low + high) / 2
            with np.errstate(all="ignore"):
                there = self.at(np.sign(rate) * np.sinh(middle))
            past = np.isfinite(there.value) & (there.first * rate + cost >= 0)
            low, high = np.where(past, low, middle), np.where(past, middle, high)
        absorbed = AbsorbedSlack(name, coefficient, price, np.sign(rate) * np.sinh(high))
        return replace(self, argument=self.argument.without(name), absorbed=absorbed)

    @property
    def is_monotone(self) -> bool:
        """Strictly, so that it can fall for ever towards a limit."""
        least = 0.0 if self.atom.domain else -np.inf
        return not self.is_one_sided and bool(self.atom.trend(least, np.inf))

    def drift(self, change: Array) -> Array:
        """If it is monotone, the part of a change along which it is strictly convex."""
        if not self.is_monotone or len(change) == self.size:
            return change * self.is_monotone
        return change - self.spread(self.totals(change) / self.totals(np.ones(len(change))))

    def summing(self, weights: Array) -> Operator:
        """The matrix that adds up each function's weighted arguments."""
        if len(weights) == self.size:
            return Diagonal(weights)
        places = self.owners, np.arange(len(weights))
        return Sparse(sparse.csr_array((weights, places), shape=(self.size, len(weights))))

    def totals(self, each: Array) -> Array:
        return each if len(each) == self.size else np.bincount(self.owners, each, self.size)

    def spread(self, each: Array) -> Array:
        return each if len(self.owners) == self.size else each[self.owners]


@dataclass(frozen=True, eq=False)
class Expansion:
    """A term where its arguments are e. One function's Hessian is `diag(second) - outer·outerᵀ`."""

    term: Term
    e: Array
    value: Array
    first: Array
    second: Array
    outer: Array | None

    def tangent(self, uses: Operator) -> Expression:
        """`uses` times the tangents, each of which lies below its function everywhere."""
        term = self.term
        level = self.value - term.totals(self.first * self.e)
        return term.argument.mapped_by(uses @ term.summing(self.first)) + uses.dot(level)

    def above_tangent(self, e: Array, value: Array) -> Array:
        """By how much the function's value at e is."""
        return value - self.value - self.term.totals(self.first * (e - self.e))

    def since(self, before: Expansion) -> Expansion:
        """With no less curvature than the mean on the way here, so that a row which has stepped
        over a narrow bend is held to it."""
        moved = self.e - before.e
        if self.outer is not None:
            return self
        mean = np.divide(
            self.first - before.first, moved, out=np.zeros(len(moved)), where=moved != 0
        )
        return replace(self, second=np.maximum(self.second, mean))

    def curvature(self, prices: Array, damping: float = 0.0) -> Curvature:
        """Of the priced sum. Damping adds this share of the curvature that would bring a typical
        slope to 0 over a typical argument, for a loss that is straight on most rows. It also stands
        in for prices that are all 0, as a budget's are at first."""
        weights = self.term.spread(prices if prices.any() else prices + damping)
        floor = damping * np.mean(weights * np.abs(self.first)) / (np.abs(self.e).mean() or 1.0)
        outer = None if self.outer is None else np.sqrt(weights) * self.outer
        return Curvature(self.term, weights * self.second + floor, outer)


def weighted_slopes(at: Sequence[Expansion], prices: Sequence[Array]) -> list[Array]:
    """The Lagrangian's slopes in each term's arguments."""
    return [each.term.spread(price) * each.first for each, price in zip(at, prices, strict=True)]


@dataclass(frozen=True, eq=False)
class Curvature:
    """A term's Hessian in its arguments."""

    term: Term
    diagonal: Array
    outer: Array | None

    def dot(self, change: Array) -> Array:
        if self.outer is None:
            return self.diagonal * change
        along = self.term.spread(self.term.totals(self.outer * change))
        return self.diagonal * change - self.outer * along

    def hessian(self, columns: Mapping[str, slice], sample: float = np.inf) -> Array:
        """In these blocks of variables; from about `sample` functions, drawn by their curvature."""
        term = self.term
        argument, sizes = term.within(columns), term.totals(self.diagonal)
        scale = np.ones(term.size)
        if sample < np.count_nonzero(sizes > 0):
            running = np.cumsum(sizes)
            gap = running[-1] / sample
            drawn = np.searchsorted(running, gap * np.arange(0.5, sample)).clip(max=term.size - 1)
            scale = np.zeros(term.size)
            scale[drawn] = np.maximum(gap / sizes[drawn], 1)
        total = _gram(argument, self.diagonal * term.spread(scale), columns)
        if self.outer is not None:
            summing = term.summing(self.outer).take(kept := np.flatnonzero(scale))
            total -= _gram(argument.mapped_by(summing), scale[kept], columns)
        return total


def _gram(rows: Expression, weights: Array, columns: Mapping[str, slice]) -> Array:
    width, kept = max(place.stop for place in columns.values()), np.flatnonzero(weights > 0)
    total = np.zeros((width, width))
    if rows.coefficients < FILLED * rows.size * width:
        add_weighted_gram(
            total, Matrix.stacking([rows.take(kept)], columns).sparse(), weights[kept]
        )
        return total
    for some in chunks(len(kept), 1, max(LEAST_CHUNK, width, CACHE_ENTRIES // 2 // width)):
        picked = some if len(kept) == rows.size else kept[some]
        part = rows.take(picked).scaled(np.sqrt(weights[picked]))
        blocks = [(columns[name], block.dense()) for name, block in part.linear.items()]
        for (down, left), (across, right) in combinations_with_replacement(blocks, 2):
            total[down, across] += (product := left.T @ right)
            if left is not right:
                total[across, down] += product.T
    return total
