"""The values that a parameter is given: numbers, and ranges FROM..TO:COUNT."""

import itertools
import math
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import numpy as np

from svmdsl.compiler.numerals import Ratio, as_number, as_power
from svmdsl.errors import SvmError
from svmdsl.wording import quoted


def values_of(name: str, given: Any, most: int) -> tuple[float, ...]:
    """Read a parameter's distinct values, in order. If there are more than `most`, as in an endless
    iterable, only one more is read, which is enough for the caller to refuse them."""
    items = given if np.iterable(given) and not isinstance(given, str) else [given]
    expanded = (value for item in items for value in _expanded(name, item))
    values = tuple(itertools.islice(expanded, most + 1))
    if not values:
        raise SvmError(f"{name} is given no values", help="give at least one, or leave it out")
    return values if len(values) > most else tuple(dict.fromkeys(values))


def _expanded(name: str, given: Any) -> Iterable[float]:
    """Give the values of one number or one range."""
    if not isinstance(given, str) or ".." not in given:
        return [as_number(name, given)]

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
        exponents = _spaced(low.exponent, high.exponent, size)
        return (low._replace(exponent=each).value for each in exponents)
    return _spaced(first, last, size)


def _spaced(first: float, last: float, size: int) -> Iterable[float]:
    """Space numbers evenly, with both ends. It works in decimals, so 0.1..0.5:5 has 0.3 itself."""
    start, end = (getattr(each, "exact", None) or Fraction(repr(each)) for each in (first, last))
    return (Ratio.of(start + (end - start) * k / (size - 1)) for k in range(size))
