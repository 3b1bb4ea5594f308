"""`e ^ p` for an unknown e, and any p but 0, 1 and 2."""

from dataclasses import dataclass

from svmdsl.atoms.atom import Atom, Conjugate, fraction
from svmdsl.atoms.builders import Array, Epigraph, Numbers, Parts, cones, ones


def _conjugate(p: float) -> Conjugate:
    """Return the conjugate of e^p, with 1/p + 1/q = 1. For p > 1, a slope below 0 is the multiplier
    of e >= 0."""
    size, q = fraction(abs(p)), fraction(p / (p - 1))
    if p == -1:
        return Conjugate("slope", upper=0, cost="-2 * sqrt(-u)")
    if p < 1:
        scale = fraction(p - 1 if p < 0 else 1 - p)
        return Conjugate("slope", upper=0, cost=f"{scale} * (-u / {size})^{q}")
    base = f"max(0, u / {size})" if p % 2 else f"abs(u / {size})"
    return Conjugate("slope", cost=f"{fraction(p - 1)} * {base}^{q}")


@dataclass(unsafe_hash=True)
class RealPower(Atom):
    """`e^p` for one fixed p, on which its curvature, direction and domain depend."""

    p: float

    name, is_smooth = "power", True

    def __post_init__(self) -> None:
        p = self.p
        self.written = "sqrt(e)" if p == 0.5 else f"e^{p:g}"
        self.curvature = "concave" if 0 < p < 1 else "convex"
        self.monotonicity = ("decreasing" if p < 0 else "increasing" if p < 1 else "with size",)
        self.is_odd = p > 0 and p % 2 == 1
        self.value_sign = "of argument" if self.is_odd else "not negative"
        if p % 1:
            self.domain = "implied"
        elif p < 0 or self.is_odd:
            self.domain = "declared"
        self.conjugate = _conjugate(p)

    def value(self, *arguments: Array) -> Array:
        return arguments[0] ** self.p

    def trend(self, least: float, most: float) -> int:
        return 1 if self.is_odd else super().trend(least, most)

    def helper_range(self, lows: Numbers, highs: Numbers, size: int) -> tuple[Array, Array]:
        if self.is_odd:
            return self.helper_value(lows, size), self.helper_value(highs, size)
        return super().helper_range(lows, highs, size)

    def slopes(self, e: Array) -> tuple[Array, Array]:
        p, scale = self.p, -self.p if self.curvature == "concave" else self.p
        return scale * e ** (p - 1), scale * (p - 1) * e ** (p - 2)

    def epigraph(self, graph: Epigraph, parts: Parts) -> None:

        ((e, owners),) = parts
        p, u, one = self.p, graph.u, ones(e)
        if p == -1:  # u·e >= 1
            graph.cones(u + e, [(one[0].scaled(2), owners), (u - e, owners)])
        elif p == 0.5:  # e >= u²
            graph.cones(e + 1.0, [(u.scaled(2), owners), (e + -1.0, owners)])
        elif p < 0:
            graph.cones(u, [one, *parts], cones.Power(1 - p))
        elif p < 1:
            graph.cones(e, [(u, owners), one], cones.Power(1 / p))
        else:
            graph.cones(u, [*parts, one], cones.Power(p))
            if self.domain == "implied" and (graph.floor(e) < 0).any():
                graph.require(e)
