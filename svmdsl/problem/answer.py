"""A backend's answer to a problem, before or after it is checked."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

from svmdsl.problem.expression import Point
from svmdsl.problem.operators import Array

Status: TypeAlias = Literal["optimal", "local", "feasible", "infeasible", "unbounded", "unsolved"]


@dataclass(frozen=True, eq=False)
class Answer:
    """A status, with the point, multipliers and bound that support it.

    Everything is in terms of the minimised objective f and the Lagrangian f - Σ duals·body. So the
    dual of an inequality is never negative. A block of cones has the duals of its heads, followed
    by those of its tails.
    """

    status: Status
    x: Point | None = None
    duals: Point | None = None
    bound: float | None = None
    """A lower bound on the minimum."""
    bound_source: Literal["checked", "solver"] | None = None
    """Whether svmdsl checked the bound, or only the solver reports it."""
    farkas: Point | None = None
    """The proof of `infeasible`: multipliers, signed as duals, that add the rows up to a
    contradiction."""
    ray: Point | None = None
    """The proof of `unbounded`: a direction that stays feasible while the objective falls. With
    `unsolved`, it is a direction along which every point can be improved, so that there is no
    optimum."""
    reason: str | None = None
    squared: tuple[tuple[Array, Array], ...] = ()
    """Each squared expression's value, and the rounding error in working it out from x. Where its
    terms cancel, as in a dual's w, the multipliers give it better than that."""

    @property
    def is_settled(self) -> bool:
        """Whether solving again would be of no use. This has a meaning only for a checked
        answer."""
        return self.status != "unsolved" or self.ray is not None
