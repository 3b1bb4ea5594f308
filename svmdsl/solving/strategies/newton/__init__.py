"""Newton's method for smooth functions of many rows, which would otherwise be a cone for each.

1. Replace each function by its tangent, and add its curvature, at its price, to the objective. With
   no constraints that is a linear system, and otherwise a problem for a solver.
2. Step towards that optimum, as far as the curvature holds good.
3. When the steps vanish, the tangents alone give a relaxation whose bound closes the gap.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from svmdsl.problem import Answer, Array, Feature, Point, features
from svmdsl.rewrites import Chain
from svmdsl.solving.attempt import Attempt
from svmdsl.solving.strategies.direct import Strategy
from svmdsl.solving.strategies.newton.iteration import minimise
from svmdsl.solving.strategies.newton.reading import DENSE, Smooth, read


@dataclass(frozen=True)
class NewtonStrategy(Strategy):
    """Its features are those of its steps."""

    name = title = "newton"

    smooth: Smooth

    @classmethod
    def of(cls, opening: Chain) -> NewtonStrategy | None:
        if (smooth := read(opening)) is None or (smooth.width > DENSE and not smooth.is_free):
            return None
        blocks = (block for term in smooth.terms for block in term.argument.linear.values())
        if not smooth.is_free and any(each.as_diagonal() is not None for each in blocks):
            return None  # With a variable for each row the steps are dense, and the cones are not.
        # With more variables than norms, as in a group lasso, many end at 0, with no slope.
        norms = (t for t in smooth.terms if t.argument.size > t.size and not t.is_monotone)
        found = frozenset(features(smooth.plain)) | {Feature.QUADRATIC}
        if Feature.NONCONVEX in found or any(term.size < smooth.width for term in norms):
            return None
        return cls(smooth.chain.problem, found, smooth)

    @property
    def summary(self) -> str:
        count = sum(term.size for term in self.smooth.terms)
        return f"take Newton steps on the {count:,} functions, and bound them by their tangents"

    @property
    def working_core(self) -> int:
        return self.smooth.width

    def centred(self, answer: Answer) -> Answer:
        """Each step is centred already."""
        return answer

    def answers(self, attempt: Attempt, start: Answer | None = None) -> Iterator[Answer]:
        smooth, flat = self.smooth, self.smooth.flat
        guesses: list[tuple[Array, Point]] = [(np.zeros(len(flat.lower)), {})]
        if start is not None and start.x is not None:
            names = [*smooth.rest.rows, *smooth.rest.cones]
            given = {name: start.duals[name] for name in names} if start.duals else {}
            guesses.insert(0, (flat.join_point(start.x), given))
        for guess, duals in guesses:
            x = np.clip(guess, flat.lower, flat.upper)
            at = [term.at_point(flat.point(x)) for term in smooth.terms]
            if all(np.isfinite(e.value).all() and np.isfinite(e.second).all() for e in at):
                yield smooth.back(*minimise(smooth, x, at, duals, attempt))
                return
        yield Answer("unsolved", reason="Newton's method found no point to start from")
