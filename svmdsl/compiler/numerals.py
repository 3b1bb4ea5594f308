"""A parameter's value as a user gives it: a number, or text such as 0.5, 1/3 or 2^-5."""

import math
import re
from fractions import Fraction
from typing import Any, NamedTuple

from svmdsl.errors import SvmError
from svmdsl.wording import advice

_DECIMAL = r"(?:\d+(?:\.\d+)?|\.\d+)"
_POWER = re.compile(rf"([+-]?)({_DECIMAL})(?:\^|\*\*)(?:([+-]?{_DECIMAL})|\(([+-]?{_DECIMAL})\))")
_RATIO = re.compile(rf"([+-]?{_DECIMAL})/([+-]?{_DECIMAL})")


class Ratio(float):
    """A number that was given as a fraction or a whole power, and remembers its exact value."""

    exact: Fraction

    @staticmethod
    def of(exact: Fraction) -> "Ratio":
        ratio = Ratio(exact)
        ratio.exact = exact
        return ratio


class Power(NamedTuple):
    """A number written as a power. As in mathematics, -2^2 is -4."""

    sign: float
    base: float
    exponent: float

    @property
    def value(self) -> float:
        """The number, or NaN if a float cannot hold it."""
        try:
            value = self.sign * math.pow(self.base, self.exponent) or math.nan
            if math.isfinite(value) and self.exponent.is_integer() and abs(self.exponent) <= 100:
                return Ratio.of(int(self.sign) * Fraction(repr(self.base)) ** int(self.exponent))
            return value
        except (OverflowError, ValueError):
            return math.nan


def as_power(given: Any) -> Power | None:
    """Return the power that a text such as 2^-5 spells, or None for any other value."""
    found = _POWER.fullmatch("".join(given.split())) if isinstance(given, str) else None
    return found and Power(float(found[1] + "1"), float(found[2]), float(found[3] or found[4]))


def as_number(name: str, given: Any) -> float:
    """Return the number that was given for the parameter `name`, or raise an error if it is
    none."""
    try:
        if isinstance(given, str) and (parts := _RATIO.fullmatch("".join(given.split()))):
            return Ratio.of(Fraction(parts[1]) / Fraction(parts[2]))
        if isinstance(given, Fraction | Ratio):
            return Ratio.of(given.exact if isinstance(given, Ratio) else given)
        number = power.value if (power := as_power(given)) else float(given)
    except (TypeError, ValueError, OverflowError, ZeroDivisionError):
        number = math.nan
    if not math.isnan(number):
        return number
    fix = "that power is out of range" if as_power(given) else None
    if isinstance(given, str) and ".." in given:
        fix = f"to try a range of values, use {advice('svmdsl compare', 'svmdsl.compare')}"
    raise SvmError(f"{name} must be a number, and it is {given!r}", help=fix)
