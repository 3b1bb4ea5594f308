"""Vectors of linear and quadratic functions of named blocks of variables."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TypeAlias

import numpy as np

from svmdsl.problem.operators import Array, Diagonal, Gram, Kernel, Operator

Point: TypeAlias = Mapping[str, Array]
"""A flat vector for each named block."""


@dataclass(frozen=True, eq=False)
class Products:
    """The quadratic part `weights @ (left * right)` of an expression, where both factors are
    affine. In a sum of squares the two factors are the same object."""

    weights: Operator
    left: Expression
    right: Expression

    @property
    def is_squares(self) -> bool:
        return self.left is self.right

    @property
    def names(self) -> set[str]:
        return self.left.names | self.right.names

    def with_factors(self, change: Callable[[Expression], Expression]) -> Products:
        """Return the products with this change made to each factor. Squares stay squares."""
        left = change(self.left)
        return Products(self.weights, left, left if self.is_squares else change(self.right))

    def magnitude(self, x: Point) -> Array:
        """Return the size of the terms in each row at x, for an estimate of the rounding error."""
        spread = self.left.magnitude(x) * np.abs(self.right.value(x))
        if not self.is_squares:
            spread = (spread + self.right.magnitude(x) * np.abs(self.left.value(x))) / 2
        return self.weights.absolute_dot(spread)


@dataclass(frozen=True, eq=False)
class Expression:
    """A vector whose entries, or rows, are `constant + Σ linear[name] @ x[name] + Σ products`."""

    constant: Array
    linear: Mapping[str, Operator] = field(default_factory=dict)
    products: tuple[Products, ...] = ()

    @staticmethod
    def of(name: str, size: int) -> Expression:
        """Return the expression that equals this block of variables."""
        return Expression(np.zeros(size), {name: Diagonal.identity(size)})

    @staticmethod
    def product(left: Expression, right: Expression, weights: Operator) -> Expression:
        return Expression(np.zeros(weights.shape[0]), {}, (Products(weights, left, right),))

    @property
    def size(self) -> int:
        return len(self.constant)

    @property
    def degree(self) -> int:
        return 2 if self.products else 1 if self.linear else 0

    @property
    def names(self) -> set[str]:
        """The blocks of variables that appear in the expression."""
        return set(self.linear).union(*(p.names for p in self.products))

    @property
    def widths(self) -> dict[str, int]:
        """The size of each block of variables that appears in the expression."""
        return {name: block.shape[1] for e in self._parts for name, block in e.linear.items()}

    @property
    def grams(self) -> list[Gram]:
        """The Gram matrix of each use of a kernel that is not formed."""
        return [gram for each in self.matrices if isinstance(each, Kernel) for gram in each.grams]

    @property
    def coefficients(self) -> int:
        """The number of coefficients that the expression holds."""
        return sum(block.stored for each in self._parts for block in each.linear.values())

    @property
    def _parts(self) -> list[Expression]:
        """The expression itself, and then each factor of its products, once."""
        return [self, *dict.fromkeys(e for each in self.products for e in (each.left, each.right))]

    @property
    def matrices(self) -> list[Operator]:
        """Every matrix in the expression and in the factors of its products."""
        blocks = [block for each in self._parts for block in each.linear.values()]
        return blocks + [each.weights for each in self.products]

    def is_finite(self) -> bool:
        """Return whether every coefficient is finite."""
        constants = all(np.isfinite(each.constant).all() for each in self._parts)
        return constants and all(each.is_finite() for each in self.matrices)

    def term_counts(self) -> Array:
        """Return the number of unknowns in the linear part of each row."""
        return sum((block.row_counts() for block in self.linear.values()), np.zeros(self.size))

    @property
    def affine_part(self) -> Expression:
        return Expression(self.constant, self.linear)

    def without_constant(self) -> Expression:
        return self + -self.constant

    def dense(self, columns: Mapping[str, slice]) -> Array:
        """Return the linear part as one array, with each block at these columns."""
        whole = np.zeros((self.size, max(place.stop for place in columns.values())))
        for name, block in self.linear.items():
            whole[:, columns[name]] = block.dense()
        return whole

    def __add__(self, other: Expression | Array | float) -> Expression:
        if not isinstance(other, Expression):
            return Expression(self.constant + other, self.linear, self.products)
        linear = dict(self.linear)
        for name, block in other.linear.items():
            linear[name] = linear[name] + block if name in linear else block
        return Expression(self.constant + other.constant, linear, self.products + other.products)

    def __sub__(self, other: Expression) -> Expression:
        return self + -other

    def __neg__(self) -> Expression:
        return self.scaled(-1.0)

    def scaled(self, by: Array | float) -> Expression:
        """Return the expression with each row multiplied by its entry of `by`."""
        return self._rows(self.constant * by, lambda block: block.scaled(by))

    def without(self, name: str) -> Expression:
        """Return the expression less every term that has this block in it."""
        linear = {other: block for other, block in self.linear.items() if other != name}
        kept = tuple(p for p in self.products if name not in p.names)
        return Expression(self.constant, linear, kept)

    def take(self, rows: Array | slice) -> Expression:
        return self._rows(self.constant[rows], lambda block: block.take(rows))

    def mapped_by(self, matrix: Operator) -> Expression:
        """Return `matrix @ self`."""
        constant = matrix.dot(self.constant) if self.constant.any() else np.zeros(matrix.shape[0])
        return self._rows(constant, lambda block: matrix @ block)

    def _rows(self, constant: Array, change: Callable[[Operator], Operator]) -> Expression:
        """Return the expression with this constant, and with the same change made to the rows of
        every matrix."""
        linear = {name: change(block) for name, block in self.linear.items()}
        products = tuple(Products(change(p.weights), p.left, p.right) for p in self.products)
        return Expression(constant, linear, products)

    def substituted(self, replacements: Mapping[str, Expression]) -> Expression:
        """Return the expression with each named block replaced by an expression of the same
        size."""
        kept = {name: block for name, block in self.linear.items() if name not in replacements}
        result = Expression(self.constant, kept)
        for name in self.linear:
            if name in replacements:
                result += replacements[name].mapped_by(self.linear[name])
        change = partial(Expression.substituted, replacements=replacements)
        products = tuple(each.with_factors(change) for each in self.products)
        return Expression(result.constant, result.linear, result.products + products)

    def simplified(self) -> Expression:
        """Return the expression with no blocks of zeros, and no products that have a constant
        factor."""
        linear = {name: block for name, block in self.linear.items() if not block.is_zero()}
        result = Expression(self.constant, linear)
        for each in self.products:
            if each.weights.is_zero():
                continue
            each = each.with_factors(Expression.simplified)
            if each.left.degree and each.right.degree:
                result += Expression.product(each.left, each.right, each.weights)
            else:
                fixed, other = sorted((each.left, each.right), key=lambda factor: factor.degree)
                result += other.scaled(fixed.constant).mapped_by(each.weights)
        return result

    def multiplied_out(self) -> Expression:
        """Return the same expression, with no constant inside any product."""
        result = self.affine_part
        for each in self.products:
            bare = each.with_factors(Expression.without_constant)
            rest = each.left.scaled(each.right.constant) + bare.right.scaled(each.left.constant)
            result += rest.mapped_by(each.weights)
            result += Expression.product(bare.left, bare.right, each.weights)
        return result.simplified()

    def value(self, x: Point) -> Array:
        total = self.change(x)
        for each in self.products:
            left = each.left.value(x)
            total += each.weights.dot(left * (left if each.is_squares else each.right.value(x)))
        total += self.constant  # last, so that large terms which cancel do not swallow it
        return total

    def change(self, direction: Point) -> Array:
        """Return the change in the linear part along a direction."""
        changes = (block.dot(direction[name]) for name, block in self.linear.items())
        return sum(changes, np.zeros(self.size))

    def magnitudes(self, x: Point) -> Array:
        """Return the size of what each linear block and each product adds to each row, before any
        terms cancel. The result has a row for each block or product."""
        sizes = [block.absolute_dot(x[name]) for name, block in self.linear.items()]
        sizes += [each.magnitude(x) for each in self.products]
        return np.array(sizes).reshape(len(sizes), self.size)

    def magnitude(self, x: Point) -> Array:
        """Return `|constant| + |A| |x|`. The rounding error of the value is a few ε times this."""
        return self.magnitudes(x).sum(axis=0) + np.abs(self.constant)

    def gradient(self, x: Point, weights: Array) -> dict[str, Array]:
        """Return the gradient of `weights @ self` at x."""
        parts = {name: block.tdot(weights) for name, block in self.linear.items()}
        for each in self.products:
            inner = each.weights.tdot(weights)
            for factor, other in ((each.left, each.right), (each.right, each.left)):
                for name, part in factor.gradient(x, inner * other.value(x)).items():
                    parts[name] = parts.get(name, 0) + part
        return parts


def proportion(a: Expression, b: Expression) -> Array | None:
    """Return the vector r with `b = r * a`, row by row, for two affine expressions. Return None if
    there is none."""
    if a is b:
        return np.ones(a.size)
    if a.size != b.size or a.linear.keys() != b.linear.keys():
        return None
    if a.grams or b.grams:  # a probe would cost a pass over the kernel
        rest = (a - b).simplified() if a.grams and b.grams else a
        return None if rest.linear or rest.constant.any() else np.ones(a.size)
    # Two rows that are proportional at three random points are proportional.
    random = np.random.default_rng(0)
    probes = [{name: _probe(block, random) for name, block in a.linear.items()} for _ in range(3)]
    pairs = [(a.constant, b.constant, np.abs(a.constant))]
    bare_a, bare_b = a.without_constant(), b.without_constant()
    pairs += [(bare_a.value(x), bare_b.value(x), bare_a.magnitude(x)) for x in probes]
    above, below = sum(u * v for u, v, _ in pairs), sum(u * u for u, _, _ in pairs)
    ratio = np.divide(above, below, out=np.zeros(a.size), where=np.asarray(below) > 0)
    agree = all(np.all(np.abs(v - ratio * u) <= 1e-13 * np.abs(ratio) * s) for u, v, s in pairs)
    return ratio if agree else None


def _probe(block: Operator, random: np.random.Generator) -> Array:
    """Return a random point, scaled so that no column of the block drowns another."""
    size = np.abs(block.tdot(random.standard_normal(block.shape[0])))
    return random.standard_normal(block.shape[1]) / np.where(size > 0, size, 1)
