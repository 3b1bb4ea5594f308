"""A convex function of one unknown, made of polynomials of degree at most 2."""

from __future__ import annotations

from svmdsl.atoms.atom import Atom
from svmdsl.atoms.builders import Array, Epigraph, Numbers, Parts


class Piecewise(Atom):
    """The knots ascend. Piece j lies below knot j, and is `pieces[j] @ (1, e, e²)`. The last axis
    of each array runs over the entries, and has length 1 if they are all alike."""

    name, written = "piecewise", "a function made of these pieces"
    curvature = "convex"

    def __init__(self, knots: Array, pieces: Array, is_smooth: bool) -> None:
        import numpy as np

        self.knots, self.polynomials, self.is_smooth = knots, pieces, is_smooth
        end = np.full_like(knots[:1], np.inf)
        self._starts, self._ends = np.vstack([-end, knots]), np.vstack([knots, end])
        (_, first, first_bend), (_, last, last_bend) = pieces[0], pieces[-1]
        nearest = np.full(1, np.finfo(float).smallest_subnormal)
        below, above = self.slopes(-nearest)[0], self.slopes(nearest)[0]
        if np.all(first >= 0) and not first_bend.any():
            self.monotonicity = ("increasing",)
        elif np.all(last <= 0) and not last_bend.any():
            self.monotonicity = ("decreasing",)
        elif np.all(below <= 0) and np.all(above >= 0):
            self.monotonicity = ("with size",)

    def _polynomial(self, e: Array) -> Array:
        import numpy as np

        places = (e > self.knots).sum(axis=0)
        return np.take_along_axis(self.polynomials, places[None, None], axis=0)[0]

    def value(self, *arguments: Array) -> Array:
        (e,) = arguments
        level, slope, bend = self._polynomial(e)
        return level + e * (slope + e * bend)

    def slopes(self, e: Array) -> tuple[Array, Array]:
        _, slope, bend = self._polynomial(e)
        return slope + 2 * bend * e, 2 * bend

    def trend(self, least: float, most: float) -> int:
        return 0  # a piece may be level

    def helper_range(self, lows: Numbers, highs: Numbers, size: int) -> tuple[Array, Array]:
        import numpy as np

        ends = self.helper_value(lows, size), self.helper_value(highs, size)
        return self.helper_floor(lows, size), np.maximum(*ends)

    def helper_floor(self, floors: Numbers, size: int) -> Array:
        import numpy as np

        level, slope, bend = self.polynomials.transpose(1, 0, 2)
        with np.errstate(all="ignore"):
            lowest = np.clip(np.where(slope == 0, 0, -slope / (2 * bend)), self._starts, self._ends)
            values = np.where(np.isinf(lowest), -np.inf, level + lowest * (slope + lowest * bend))
        return np.broadcast_to(values.min(axis=0), size).copy()

    def epigraph(self, graph: Epigraph, parts: Parts) -> None:
        """Going from 0 to e takes a step within each piece. As the slope never falls, the cheapest
        steps that add up to e are the true ones."""
        import numpy as np

        ((left, owners),) = parts
        points = np.clip(0, self._starts, self._ends)
        room, tails = graph.u + -self.value(np.zeros(left.size)), []
        for place, (_, slope, bend) in enumerate(self.polynomials):
            lower, upper = self._starts[place] - points[place], self._ends[place] - points[place]
            step = graph.variable(lower=lower, upper=upper)
            left -= step
            room -= step.scaled(_spread(slope + 2 * bend * points[place], step.size))
            if bend.any():
                tails.append((step.scaled(_spread(2 * np.sqrt(bend), step.size)), owners))
        graph.require(left, "==")  # in rows of its own, where an intercept can be found
        graph.cones(room + 1.0, [*tails, (room + -1.0, owners)])


def _spread(values: Array, size: int) -> Array:
    return values if len(values) == size else values.repeat(size)
