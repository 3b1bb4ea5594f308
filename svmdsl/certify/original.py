"""The last check, of an answer that has come back through the rewrites, in the user's own terms."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmdsl.certify.rows import check_point, within_domains
from svmdsl.certify.unbounded import is_unbounded
from svmdsl.problem import Answer, Array, Diagonal, Point, Problem
from svmdsl.problem.lagrangian import reduced_costs
from svmdsl.problem.tolerances import RELATIVE, ROUNDING

ROUNDED = 1e-12
"""A distance from a bound that is this share of the block's largest value is only rounding."""

FARTHEST = 1e-5
"""No variable is moved by more than this share of the point's largest value."""

SAME_SLOPE = 1e-4
"""The move may change the slopes of the objective by this share, and no more."""


def confirm(problem: Problem, answer: Answer) -> tuple[Answer, float | None]:
    """Return the answer if it holds in the problem as written, and otherwise `unsolved`. Also
    return the most by which its point misses a row."""
    if answer.x is None:
        return answer, None
    solved = within_domains(problem, answer.x)
    if answer.status == "unbounded":
        if answer.ray is None or not is_unbounded(problem, solved, answer.ray):
            return Answer("unsolved", reason="its ray does not hold in the model as written"), None
        return replace(answer, x=solved), check_point(problem, solved).violation
    x = problem.completed(_with_zeros(problem, solved))
    if answer.status == "optimal" and not _is_near(problem, x, answer.bound):
        reason = "its objective is not within 1e-6 of its bound in the model as written"
        answer = replace(answer, status="unsolved", duals=None, reason=reason)
    written = problem.without(_superseded(problem))
    check = check_point(written, x)
    if check.broken:
        block = problem.rows.get(check.broken) or problem.cones.get(check.broken)
        name = block.constraint if block and block.constraint else "a constraint"
        return Answer("unsolved", reason=f"its point breaks {name} in the model as written"), None
    if answer.status == "optimal" and (exact := _on_bounds(problem, x, answer.duals)):
        exact = problem.completed(exact)
        again = check_point(written, exact)
        if not again.broken and _is_near(problem, exact, answer.bound):
            x, check = exact, again
    bound = None if answer.bound is None else min(answer.bound, problem.cost(x))
    return replace(answer, x=x, bound=bound), check.violation


def _with_zeros(problem: Problem, x: Point) -> Point:
    """Return the point with exactly 0 for each variable that the search left out of a 0-norm, also
    from inside a norm or an absolute value. A solver may leave 1e-10 there, which would count."""
    point, zeros = dict(x), dict[str, Array]()
    for name, block in reversed([*problem.variables.items()]):
        if block.definition is None:
            continue
        atom, (part, owners) = block.definition.atom, block.definition.parts[0]
        if atom.jumps_at_zero or (name in zeros and atom.value_sign == "of size"):
            is_zero = (x[name] < 0.5 if atom.jumps_at_zero else zeros[name])[owners]
            lone = np.flatnonzero(is_zero & (part.term_counts() == 1) & (part.constant == 0))
            for own, matrix in part.take(lone).linear.items():
                is_used = matrix.mapped(np.abs).tdot(np.ones(len(lone))) > 0
                zeros[own] = zeros.get(own, False) | is_used
                point[own] = np.where(is_used, 0.0, point[own])
    return point


def _on_bounds(problem: Problem, x: Point, duals: Point | None) -> Point | None:
    """Return the point with each variable that is at a bound put exactly on it, or None if no
    variable moves.

    A solver leaves 2e-16, or an interior-point method 1e-9, where the optimum has 0. A model that
    asks which variables are strictly inside their bounds, as `0 < a[i] < C` does, would count them.

    At an optimum, either a variable's distance from a bound or its reduced cost is 0. Each is
    measured on its own scale, and the smaller is taken to be 0.
    """
    largest = max((np.abs(values).max(initial=0) for values in x.values()), default=0.0)
    nearest = {
        name: np.where(x[name] - block.lower <= block.upper - x[name], block.lower, block.upper)
        for name, block in problem.variables.items()
        if block.definition is None
    }
    offsets = {name: x[name] - bound for name, bound in nearest.items()}
    if not any(np.any((d != 0) & (np.abs(d) <= FARTHEST * largest)) for d in offsets.values()):
        return None
    origin = {name: np.zeros(len(values)) for name, values in x.items()}
    slopes, reduced = reduced_costs(problem, x, {}), reduced_costs(problem, x, duals or {})
    terms = slopes, reduced, reduced_costs(problem, origin, {})
    scales = {name: max(np.abs(each[name]).max(initial=0) for each in terms) or 1.0 for name in x}
    moved, is_priced = dict(x), duals is not None
    for name, offset in offsets.items():
        share = np.clip(np.sign(offset) * reduced[name] / scales[name], 0, FARTHEST) * is_priced
        reach = np.maximum(share * largest, ROUNDED * np.abs(x[name]).max(initial=0))
        moved[name] = np.where(np.abs(offset) <= reach, nearest[name], x[name])
    if all(np.array_equal(moved[name], x[name]) for name in offsets):
        return None
    # The slopes of a dual are its decisions, which on data far from 0 even a tiny move can spoil.
    after = reduced_costs(problem, moved, {})
    same = (np.abs(after[name] - slopes[name]) <= SAME_SLOPE * scales[name] for name in x)
    return moved if all(map(np.all, same)) else None


def _superseded(problem: Problem) -> list[str]:
    """Return the blocks that bound a helper variable through further helpers. Once the first is set
    to its exact value, the further ones are out of date, so those blocks are not checked."""
    inner = {name for name, v in problem.variables.items() if v.helper and v.definition is None}
    names = {rows.name: (rows.defines, rows.body.names) for rows in problem.rows.values()}
    names |= {c.name: (c.defines, c.head.names | c.tail.names) for c in problem.cones.values()}
    return [
        name for name, (held, used) in names.items() if held and held not in inner and used & inner
    ]


def _is_near(problem: Problem, x: Point, bound: float | None) -> bool:
    """Return whether the objective at x is within the tolerance of the bound."""
    if bound is None:
        return False
    cost = problem.cost(x)
    excess = abs(cost - bound) - RELATIVE * abs(cost)
    return excess <= 0 or excess <= _floor(problem, x)


def _helper_rounding(problem: Problem, x: Point) -> Point:
    """Return the rounding error of each helper, which includes that of the helpers inside it."""
    rounding: dict[str, Array] = {}
    for name, block in problem.variables.items():
        for part, owners in block.definition.parts if block.definition else ():
            inner = (part.linear[n].absolute_dot(rounding[n]) for n in part.linear if n in rounding)
            errors = sum(inner, ROUNDING * part.magnitude(x))
            rounding[name] = rounding.get(name, 0) + np.bincount(owners, errors, block.size)
    return rounding


def _floor(problem: Problem, x: Point) -> float:
    """Return the rounding in the objective, if the objective is itself no more than rounding."""
    assert problem.objective is not None
    slopes = problem.objective.gradient(x, np.ones(1))
    floor = ROUNDING * float(problem.objective.magnitude(x)[0])
    sizes = dict(x)
    for rows in problem.rows.values():  # a variable that an equation sets has that row's rounding
        for name, block in rows.body.linear.items() if rows.relation == "==" else ():
            if isinstance(block, Diagonal) and block.values.all():
                sizes[name] = rows.body.magnitude(x) / np.abs(block.values)
    for each in problem.objective.products:  # factors that are 0 still have their rounding
        errors = ROUNDING**2 * each.left.magnitude(sizes) * each.right.magnitude(sizes)
        floor += float(each.weights.absolute_dot(errors)[0])
    for name, rounding in _helper_rounding(problem, x).items():
        floor += float(np.sum(np.abs(slopes.get(name, 0)) * rounding))
    return floor if abs(problem.cost(x)) <= 1000 * floor else 0.0
