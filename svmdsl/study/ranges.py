"""The values that a parameter is given: numbers, and ranges FROM..TO:COUNT."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from svmdsl.compiler.numerals import Power, as_number, as_power
from svmdsl.errors import SvmError
from svmdsl.wording import quoted


@dataclass(frozen=True)
class Range:
    """Evenly spaced numbers, with both ends. They are exponents if there is a `power` for them."""

    first: float
    last: float
    count: int
    power: Power | None = None

    def __iter__(self) -> Iterator[float]:
        # In decimals, so that 0.1..0.5:5 has 0.3 itself.
        first, last = Fraction(repr(self.first)), Fraction(repr(self.last))
        for k in range(self.count):
            place = float(first + (last - first) * k / (self.count - 1))
            yield self.power._replace(exponent=place).value if self.power else place


@dataclass(frozen=True)
class Values:
    """A parameter's distinct values in order, which can be counted before a range is expanded."""

    parts: tuple[float | Range, ...]

    @staticmethod
    def of(name: str, given: Any, most: int) -> Values:
        """Read what was given for a parameter. Of an endless iterable, only one more than `most`
        are read."""
        several = np.iterable(given) and not isinstance(given, str)
        items = itertools.islice(given, most + 1) if several else [given]
        parts = tuple(dict.fromkeys(_part(name, item) for item in items))
        if not parts:
            raise SvmError(f"{name} is given no values", help="give at least one, or leave it out")
        return Values(parts)

    @property
    def count(self) -> int:
        """The most values that there can be. Ranges may overlap, and then there are fewer."""
        return sum(part.count if isinstance(part, Range) else 1 for part in self.parts)

    def __iter__(self) -> Iterator[float]:
        parts = (part if isinstance(part, Range) else [part] for part in self.parts)
        return iter(dict.fromkeys(itertools.chain.from_iterable(parts)))


def _part(name: str, given: Any) -> float | Range:
    if not isinstance(given, str) or ".." not in given:
        return as_number(name, given)

    def malformed(cause: str) -> SvmError:
        fix = f"write FROM..TO:COUNT, as in {name}=2^-5..2^15:11 or {name}=0.1..0.9:5"
        return SvmError(f"the range {quoted(given)} of {name} {cause}", help=fix)

    span, _, count = given.partition(":")
    ends, count = span.split(".."), count.strip()
    if len(ends) != 2 or "..." in span or not all(end.strip() for end in ends):
        raise malformed("needs two ends, with two dots between them")
    first, last = (as_number(name, end) for end in ends)
    if not (math.isfinite(first) and math.isfinite(last)):
        raise malformed("has an end that is not finite")
    if not count.isdecimal() or float(count) < 2:
        raise malformed("needs a count of at least 2")
    size = int(min(float(count), 1e18))
    low, high = map(as_power, ends)
    if low and high and (low.sign, low.base) == (high.sign, high.base):
        return Range(low.exponent, high.exponent, size, low)
    return Range(first, last, size)
