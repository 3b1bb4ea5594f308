"""A problem's choices as rows, of which at least one in each group must hold."""

from __future__ import annotations

import numpy as np

from svmdsl.problem.cones.choice import CHOICE, smallest
from svmdsl.problem.expression import Expression, Point
from svmdsl.problem.problem import Cones, Grid, Problem, Rows
from svmdsl.problem.tolerances import RELATIVE


def choices(problem: Problem) -> list[Cones]:
    """Return the problem's blocks of choices."""
    return [cones for cones in problem.cones.values() if cones.kind is CHOICE]


def options(cones: Cones) -> Expression:
    """Return the body of each row that a block of choices offers. `cones.owners` gives each row's
    group."""
    return cones.head.take(cones.owners) - cones.tail


def decided(problem: Problem, x: Point | None, ray: Point | None = None) -> Problem:
    """Return the problem with each choice replaced by one of its rows. The row that is kept is the
    one that holds best at x, among those that do not fall along the ray. With no x, the choices are
    left out."""
    found, rows = choices(problem), []
    for cones in found if x is not None else ():
        assert x is not None
        body = options(cones)
        misses = -body.value(x)
        if ray is not None:
            falls = body.change(ray) < -RELATIVE * body.magnitudes(ray).sum(axis=0)
            misses = np.where(falls, np.inf, misses)
        body = body.take(smallest(misses, cones.owners))
        rows.append(Rows(cones.name, body, ">=", Grid.plain(body.size), cones.span))
    return problem.without(each.name for each in found).including(*rows) if found else problem
