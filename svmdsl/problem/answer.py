"""What a backend claims about a problem, and what is left of the claim once it is checked."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

from svmdsl.problem.expression import Point
from svmdsl.problem.operators import Array

Status: TypeAlias = Literal["optimal", "feasible", "infeasible", "unbounded", "unsolved"]


@dataclass(frozen=True, eq=False)
class Answer:
    """Everything is in terms of the minimised objective f and the Lagrangian f - Σ duals·body.

    So the dual of an inequality is never negative. A block of cones has the duals of its heads,
    followed by those of its tails.
    """

    status: Status
    x: Point | None = None
    duals: Point | None = None
    bound: float | None = None
    """A lower bound on the minimum."""
    bound_source: Literal["checked", "solver"] | None = None
    farkas: Point | None = None
    """For `infeasible`: multipliers, signed as duals, that add the rows up to a contradiction."""
    ray: Point | None = None
    """For `unbounded`: a direction that stays feasible while the objective falls. For `unsolved`:
    one along which every point can be bettered, so that there is no optimum."""
    reason: str | None = None
    squared: tuple[tuple[Array, Array], ...] = ()
    """Each squared expression's value, and the rounding error in working it out from x. Where its
    terms cancel, as in a dual's w, the multipliers give it better than that."""

    @property
    def is_settled(self) -> bool:
        """Whether there is no use in solving again. Only a checked answer is asked this."""
        return self.status != "unsolved" or self.ray is not None
