"""`e ^ p`, for a known p."""

from svmdsl.atoms.atom import Argument, Atom, Setting
from svmdsl.atoms.builders import Builder, V
from svmdsl.atoms.divide import RECIPROCAL
from svmdsl.atoms.quadratic import SQUARE
from svmdsl.atoms.real_power import RealPower
from svmdsl.atoms.sqrt import SQRT
from svmdsl.errors import Span, SvmError


class Power(Atom):
    """The operator `^`, which builds the atom that suits its exponent."""

    name, arity, curvature = "^", (2, 2), "convex"
    settings = {1: Setting("an exponent")}
    ufunc, undefined = "power", "this power is not defined: its base is zero or negative"

    def degree(self, arguments: list[Argument], span: Span) -> int:
        base, p = arguments[0].degree, arguments[1].number
        return base if p in (None, 0, 1) else 2 if p == 2 else 1

    def build(self, builder: Builder[V], arguments: list[V]) -> V:
        base, exponent = arguments
        match exponent.constant:
            case 2:
                return SQUARE.build(builder, [base])
            case _ if not base.degree:
                return builder.each(self, base, exponent)
            case 1:
                return base
            case 0:
                return builder.ones(base)
            case -1:
                return builder.each(RECIPROCAL, base)
            case 0.5:
                return SQRT.build(builder, [base])
            case p if p is not None and abs(p) < float("inf"):
                return builder.each(RealPower(p), base)
        raise SvmError("the exponent of an unknown must be one finite number")


ATOM = Power()
