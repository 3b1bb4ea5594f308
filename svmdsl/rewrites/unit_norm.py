"""The widest margin along a unit normal is one over the shortest normal with a margin of 1.

Before: maximise k·M with ‖e‖ == r (or <=), where each block of variables has a weight of 1, if it
        scales with M, or 0, and all the terms of any other row, cone or bound weigh the same.
After:  minimise N = ‖e‖ with M = 1, each block of weight 1 standing for its old self over M.

Then M = r/N. A row of weight ω was divided by M^ω, so its dual is k·M²/(r·M^ω) times the new one.
This is exact only for 0 < M < ∞: see `_back` for the two ends.

Where N comes out as 0, `endless_margin` shows that M has no limit. With M = 1 and e = 0, it finds a
point at which every inequality of weight 1 holds strictly. That point's blocks of weight 1 are a
ray, and far enough along it the rows have room for any normal of the right length. The point and
the ray are only proposed here: they are checked like any other.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from svmdsl.problem import Answer, Array, Cones, Expression, Grid, Point, Problem, Rows, Variables
from svmdsl.rewrites.sphere import Sphere, sole_term, spheres
from svmdsl.rewrites.step import Step, substituted

MAX_OPEN_BLOCKS = 14
"""Weights are found by trying them all, for at most this many blocks."""


@dataclass(frozen=True, eq=False)
class MarginProblem:
    """A problem that this rewrite applies to, taken apart."""

    problem: Problem
    margin: str
    gain: float
    sphere: Sphere
    weights: Mapping[str, int]
    """The weight of each block of variables and of rows."""
    rest: Problem
    """The problem without the sphere, with M = 1."""
    positive: bool
    """Whether M > 0 is declared."""

    def point(self, x: Point, size: float) -> dict[str, Array]:
        """Convert a point of `rest` to the point of the problem at which M is `size`."""
        point = {name: x[name] * size ** self.weights[name] for name in self.rest.variables}
        for name in self.problem.variables.keys() & self.sphere.blocks:
            point[name] = np.array([self.sphere.radius])
        return {**point, self.margin: np.array([size])}


def unit_norm(problem: Problem) -> Step | None:
    if not (parts := _find_margin(problem)):
        return None
    vector = parts.sphere.vector
    norm = Variables.added(problem.fresh("norm"), 1, lower=0)
    owners = np.zeros(vector.size, dtype=int)
    cone = Cones(problem.fresh("norm_cone"), norm.expression, vector, owners, defines=norm.name)
    shortest = replace(parts.rest.including(norm, cone), objective=norm.expression, maximize=False)
    summary = f"divide through by {parts.margin}, and minimise the norm in place of fixing it"
    return Step("unit norm", summary, shortest, partial(_back, parts), changes_objective=True)


def endless_margin(problem: Problem) -> Step | None:
    if not (parts := _find_margin(problem)):
        return None
    vector, rest = parts.sphere.vector, parts.rest
    roomy = [
        replace(rows, relation=">")
        for name, rows in rest.rows.items()
        if rows.relation == ">=" and parts.margin in problem.rows[name].body.names
    ]
    flat = Rows(problem.fresh("no_normal"), vector, "==", Grid.plain(vector.size))

    def back(answer: Answer) -> Answer:
        blocks = (problem.variables[name] for name in vector.names)
        normal = {b.name: np.select([b.upper > 0, b.lower < 0], [1.0, -1.0]) for b in blocks}
        if answer.x is None or not (norm := np.linalg.norm(vector.value(normal))):
            return Answer("unsolved")
        x, ahead = parts.point(answer.x, 0.0), parts.point(answer.x, 1.0)
        ray = {name: (ahead[name] - x[name]) * (name not in normal) for name in x}
        x |= {name: each * parts.sphere.radius / norm for name, each in normal.items()}
        needs = (-problem.rows[r.name].body.value(x) / r.body.value(ahead) for r in roomy)
        far = 2 * max((need.max(initial=1) for need in needs), default=1)
        return Answer("unbounded", {name: x[name] + far * ray[name] for name in x}, ray=ray)

    summary = f"look for a direction in which {parts.margin} grows for ever"
    search = rest.including(*roomy, flat)
    return Step("endless margin", summary, search, back, changes_objective=True)


def _find_margin(problem: Problem) -> MarginProblem | None:
    """Return the parts of a problem of the widest margin, or None if it is not one."""
    margin, slope = sole_term(problem.objective)
    if slope >= 0 or problem.variables[margin].upper[0] <= 0:
        return None
    signs = [rows for rows in problem.rows.values() if _says_positive(rows, margin)]
    for sphere in spheres(problem):
        rest = problem.without([*sphere.blocks, *(rows.name for rows in signs)])
        normal = sphere.vector
        if margin in normal.names or normal.constant.any() or margin not in rest.variables:
            continue
        weights = _weights(rest, {margin, *normal.names})
        if weights and not any(rows.relation == ">" for rows in rest.rows.values()):
            fixed = substituted(replace(rest, objective=None), {margin: Expression(np.ones(1))})
            fixed, positive = fixed.without([margin]), any(r.relation == ">" for r in signs)
            return MarginProblem(problem, margin, -slope, sphere, weights, fixed, positive)
    return None


def _says_positive(rows: Rows, margin: str) -> bool:
    name, slope = sole_term(rows.body)
    return name == margin and slope > 0 and rows.relation != "==" and not rows.body.constant.any()


def _weights(problem: Problem, scaled: set[str]) -> dict[str, int] | None:
    """Return a weight of 0 or 1 for each block of variables such that the terms of each constraint
    have one total weight, and those totals. The blocks `scaled` have the weight 1."""
    free = {name for name, block in problem.variables.items() if _can_scale(block)}
    open_ = sorted(free - scaled)
    if not scaled <= free or len(open_) > MAX_OPEN_BLOCKS:
        return None
    terms = {name: _monomials(rows.body) for name, rows in problem.rows.items()}
    terms |= {name: _monomials(c.head) | _monomials(c.tail) for name, c in problem.cones.items()}
    for choice in itertools.product((1, 0), repeat=len(open_)):
        weights = {name: int(name in scaled) for name in problem.variables}
        weights |= dict(zip(open_, choice, strict=True))
        totals = {
            block: {sum(weights[name] for name in monomial) for monomial in monomials}
            for block, monomials in terms.items()
        }
        if all(len(total) <= 1 for total in totals.values()):
            return weights | {block: max(total, default=0) for block, total in totals.items()}
    return None


def _can_scale(block: Variables) -> bool:
    bounds = (block.lower, block.upper)
    return not block.integer and all(np.all(np.isinf(side) | (side == 0)) for side in bounds)


def _monomials(expression: Expression) -> set[tuple[str, ...]]:
    """Return the names of the blocks that are multiplied together in each term."""
    found: set[tuple[str, ...]] = {(name,) for name in expression.linear}
    if expression.constant.any():
        found.add(())
    for each in expression.products:
        found |= {a + b for a in _monomials(each.left) for b in _monomials(each.right)}
    return found


def _back(parts: MarginProblem, answer: Answer) -> Answer:
    """Convert an answer for the shortest normal to one for the widest margin."""
    problem, margin, sphere = parts.problem, parts.margin, parts.sphere
    if answer.status == "infeasible":
        reason = f"no point has {margin} > 0, so the best {margin} is 0 or less"
        return answer if parts.positive else Answer("unsolved", reason=reason)
    if answer.x is None:
        return answer
    norm = float(np.linalg.norm(sphere.vector.value(answer.x)))
    if norm == 0 or (answer.status == "optimal" and (answer.bound or 0) <= 0):
        reason = f"{margin} has no largest value that could be found: the normal can shrink to 0"
        return Answer("unsolved", reason=reason)
    size = sphere.radius / norm
    x, duals, bound = parts.point(answer.x, size), None, None
    if answer.duals is not None:
        rate = parts.gain * size**2 / sphere.radius
        duals = {name: np.zeros(rows.size) for name, rows in problem.rows.items()}
        for name in (*parts.rest.rows, *(n for n, c in parts.rest.cones.items() if c.constraint)):
            duals[name] = answer.duals[name] * rate / size ** parts.weights[name]
        duals[sphere.rows.name] = np.array([-parts.gain / (norm * sphere.slope)])
    if answer.bound is not None and answer.bound > 0:
        bound = problem.cost(x) + parts.gain * (size - sphere.radius / answer.bound)
    return replace(answer, x=x, duals=duals, bound=bound)
