"""An optimum in fractions, and the square roots of fractions in which norms are given."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import total_ordering
from typing import Any

from svmdsl.results.rows import Rows


@total_ordering
@dataclass(frozen=True)
class Root:
    """The square root of a fraction that is not a square, or that root's negative. A sum that is no
    such root raises `TypeError`."""

    square: Fraction
    """The number's square, with the number's own sign."""

    def __str__(self) -> str:
        return f"{'-' * (self.square < 0)}sqrt({abs(self.square)})"

    def __float__(self) -> float:
        return math.copysign(math.sqrt(abs(self.square)), self.square)

    def __lt__(self, other: Any) -> bool:
        return self.square < _square(other)

    def __neg__(self) -> Root:
        return Root(-self.square)

    def __abs__(self) -> Root:
        return Root(abs(self.square))

    def __mul__(self, other: Any) -> Number:
        return root(self.square * _square(other))

    def __truediv__(self, other: Any) -> Number:
        return root(self.square / _square(other))

    def __rtruediv__(self, other: Any) -> Number:
        return root(_square(other) / self.square)

    def __add__(self, other: Any) -> Number:
        if isinstance(ratio := other / self, Root):
            raise TypeError("the sum is not the root of a fraction")
        return self * (1 + ratio)

    def __sub__(self, other: Any) -> Number:
        return self + -other

    def __rsub__(self, other: Any) -> Number:
        return -self + other

    __rmul__, __radd__ = __mul__, __add__


Number = Fraction | Root


def root(square: Fraction) -> Number:
    """Return the number that has this square, and the square's own sign."""
    near = Fraction(math.isqrt(abs(square.numerator)), math.isqrt(square.denominator))
    return Root(square) if near**2 != abs(square) else near if square > 0 else -near


def _square(number: Any) -> Fraction:
    if not isinstance(number, Root | Fraction | int):
        raise TypeError("a root is combined only with a root or a fraction")
    return number.square if isinstance(number, Root) else Fraction(number) * abs(Fraction(number))


@dataclass(frozen=True)
class Exact:
    """An optimum that was proved in rational arithmetic, or else the `reason` why there is none.

    A value is a `Fraction`, a `Root`, or nested lists of those, and `str` gives a number's text.
    """

    objective: Number | None = None
    variables: Mapping[str, Any] = field(default_factory=dict)
    """The variables, then each `let` that depends on them and has an exact value."""
    duals: Mapping[str, Any] = field(default_factory=dict)
    w: list[Number] | None = None
    b: Number | None = None
    """The decision's weights and offset, if it is one hyperplane."""
    margin: Number | None = None
    inverse_norm: Number | None = None
    """The margin and 1/‖w‖ are those of a hyperplane between two classes."""
    rows: Rows = Rows()
    """The table by row, with None for any figure that has no exact value."""
    reason: str | None = None

    @property
    def text(self) -> dict[str, Any] | None:
        """The objective, the variables and the duals, with each number as text such as "5/18"."""
        parts = {name: getattr(self, name) for name in ("objective", "variables", "duals")}
        return None if self.reason else as_text(parts)


def as_text(value: Any) -> Any:
    """Replace each exact number by its text, however deep in mappings and lists it lies."""
    if isinstance(value, Mapping):
        return {name: as_text(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(as_text, value))
    return str(value) if isinstance(value, Number) else value
