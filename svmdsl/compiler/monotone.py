"""Taking off the objective those monotone functions that would make it non-convex.

If g rises, g(e) and e are least at the same points; if it falls, g(e) and -e are. Functions are
taken off from the outside, down to the last one that stands the wrong way round.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from svmdsl.atoms import Atom
from svmdsl.atoms.quadratic import QUADRATIC
from svmdsl.atoms.real_power import RealPower
from svmdsl.problem import Expression, Grid, Problem, Rows, Variables
from svmdsl.problem.intervals import Intervals
from svmdsl.problem.problem import Outer


def without_outer(problem: Problem, helpers: Mapping[str, Variables]) -> Problem:
    """Return the problem with such functions moved from its objective to its `outer` field."""
    intervals, best = Intervals({**problem.variables, **helpers}), problem
    while (cost := problem.objective) and (found := _outermost(cost, helpers)):
        atom, scale, inner = found
        least, most = (float(end[0]) for end in intervals.of(inner))
        follows, rows = best is problem and bool(problem.outer), []
        if atom.domain == "implied" and least < 0:
            name, least = problem.fresh("domain"), 0.0
            rows = [Rows(name, inner, ">=", Grid.plain(), problem.objective_span)]
        if not (trend := atom.trend(least, most)):
            break
        sign, own = float(np.sign(scale) * trend), -1.0 if problem.maximize else 1.0
        outer = Outer(atom, own * scale, own * float(cost.constant[0]), sign, (least, most))
        problem = replace(problem.including(*rows), outer=(*problem.outer, outer))
        problem = replace(problem, objective=inner.scaled(sign), maximize=False)
        is_curved = atom.curvature and not (atom.domain == "declared" and least < 0)
        if scale < 0 or not is_curved or (follows and atom is QUADRATIC):
            best = problem
    return best


def _outermost(
    cost: Expression, helpers: Mapping[str, Variables]
) -> tuple[Atom, float, Expression] | None:
    """Return f, k and e, if the cost is k·f(e) plus a constant, where e is a single number.
    Otherwise return None."""
    if len(cost.linear) + len(cost.products) != 1:
        return None
    for each in cost.products:
        if each.is_squares and each.left.size == 1 and not each.left.names.isdisjoint(helpers):
            return RealPower(2.0), float(each.weights.dense()[0, 0]), each.left
    for name, matrix in cost.linear.items():
        definition = helpers[name].definition if name in helpers else None
        if definition and matrix.shape == (1, 1) and len(definition.parts) == 1:
            atom, (inner, _) = definition.atom, definition.parts[0]
            if isinstance(atom, Atom) and not (atom.reduces or atom.is_piecewise_linear):
                return atom, float(matrix.dense()[0, 0]), inner
    return None
