"""`e ^ p`. An unknown may be squared, or raised to 1, 0, 1/2 or -1."""

from __future__ import annotations

from collections.abc import Sequence

from svmdsl.atoms.atom import (
    CLASSES,
    Argument,
    Atom,
    Setting,
    at_most_quadratic,
)
from svmdsl.atoms.builders import Builder, V
from svmdsl.atoms.divide import RECIPROCAL
from svmdsl.atoms.sqrt import SQRT
from svmdsl.errors import Span, SvmError


class Power(Atom):
    name, arity, curvature = "^", (2, 2), "convex"
    settings = {1: Setting("an exponent")}
    ufunc, undefined = "power", "this power is not defined: its base is zero or negative"

    def degree(self, arguments: Sequence[Argument], span: Span) -> int:
        base, p = arguments[0].degree, arguments[1].number
        if p is None or p == 0:
            return base
        if p == -1 or (p == 0.5 and base == 2):
            return 1
        if p < 0 or not p.is_integer():
            raise SvmError(f"cannot raise an unknown to the power {p:g}", span, help=CLASSES)
        return at_most_quadratic(base * p, span)

    def build(self, builder: Builder[V], arguments: Sequence[V]) -> V:
        base, exponent = arguments
        match exponent.constant:
            case 2:
                return builder.product(base, base)
            case _ if not base.degree:
                return builder.each(self, base, exponent)
            case 1:
                return base
            case 0:
                return builder.ones(base)
            case -1:
                return RECIPROCAL.build(builder, [base])
            case 0.5:
                return SQRT.build(builder, [base])
        raise SvmError("an unknown can be squared, but not raised to this power")


ATOM = Power()
