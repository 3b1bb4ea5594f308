"""A monotone function that was taken off the objective, and is put back on its optimum."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from svmdsl.problem.problem import Convex


@dataclass(frozen=True)
class Outer:
    """`scale · f(sign · cost) + offset`, where f is an atom's helper, and is strictly monotone
    between the ends of its argument."""

    atom: Convex
    scale: float
    offset: float
    sign: float
    ends: tuple[float, float]


def put_back(functions: Sequence[Outer], cost: float) -> tuple[float, float]:
    """The value of the functions, outermost first, and its slope in the cost."""
    slope = 1.0
    with np.errstate(all="ignore"):
        for each in reversed(functions):
            parts = [(np.clip([each.sign * cost], *each.ends) + 0.0, np.zeros(1, dtype=int))]
            slope *= each.scale * each.sign * float(each.atom.derivatives(parts, 1)[0][0])
            cost = each.scale * float(each.atom.helper_value(parts, 1)[0]) + each.offset
    return cost, slope
