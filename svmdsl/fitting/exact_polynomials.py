"""Polynomials in numbered unknowns, whose coefficients are fractions.

An operation whose result is not such a polynomial, of degree at most 2, raises `TypeError`.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

ZERO, ONE = Fraction(0), Fraction(1)


@dataclass(eq=False)
class Polynomial:
    """A coefficient for each monomial, which is the sorted numbers of the unknowns in it."""

    terms: dict[tuple[int, ...], Fraction]

    @staticmethod
    def of(value: Any) -> Polynomial:
        if isinstance(value, Fraction | int):
            return Polynomial({(): Fraction(value)} if value else {})
        if not isinstance(value, Polynomial):
            raise TypeError("a coefficient is not a fraction")
        return value

    @property
    def degree(self) -> int:
        return max(map(len, self.terms), default=0)

    def add(self, other: Polynomial, factor: Fraction | int = 1) -> Polynomial:
        """Add a multiple of another polynomial to this one in place, and return this one."""
        for key, value in other.terms.items():
            self.terms[key] = self.terms.get(key, 0) + (value if factor == 1 else factor * value)
            if not self.terms[key]:
                del self.terms[key]
        return self

    def at(self, x: Any) -> Any:
        """Return the value where the unknown k is `x[k]`."""
        total = ZERO
        for key, value in self.terms.items():
            for k in key:
                value = value * x[k]
            total += value
        return total

    def __add__(self, other: Any) -> Polynomial:
        return Polynomial(dict(self.terms)).add(Polynomial.of(other))

    def __mul__(self, other: Any) -> Polynomial:
        product, other = Polynomial({}), Polynomial.of(other)
        if self.degree + other.degree > 2:
            raise TypeError("the degree is above 2")
        for key, value in other.terms.items():
            shifted = {tuple(sorted(own + key)): each for own, each in self.terms.items()}
            product.add(Polynomial(shifted), value)
        return product

    def __neg__(self) -> Polynomial:
        return self * -1

    __radd__, __rmul__ = __add__, __mul__


@dataclass(eq=False)
class Norm:
    """A multiple of a quadratic's square root. It may be squared, or be the whole objective."""

    squares: Polynomial
    factor: Fraction = ONE

    def __mul__(self, other: Any) -> Any:
        if isinstance(other, Norm) and other.squares.terms == self.squares.terms:
            return self.squares * (self.factor * other.factor)
        if not isinstance(other, Fraction):
            raise TypeError("a norm is multiplied by an unknown")
        return Norm(self.squares, self.factor * other)

    def __neg__(self) -> Norm:
        return Norm(self.squares, -self.factor)

    __rmul__ = __mul__


def total(values: Iterable[Any]) -> Any:
    """Add up numbers or polynomials, with no copy of the sum for each."""
    items: Sequence[Any] = list(values)
    if not any(isinstance(each, Polynomial) for each in items):
        return sum(items[1:], items[0]) if items else ZERO
    found = Polynomial({})
    for each in items:
        found.add(Polynomial.of(each))
    return found
