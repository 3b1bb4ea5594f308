"""A general solver on a working set of rows, which is how a solver that is named takes many rows.

Newton's method finds the scores that are near a kink. The risk in those is written as a `Problem`,
with a slack for each hinge, and the answer is the solver's own. If the certificate for all the rows
does not hold, the set grows.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from svmdsl.problem import Answer, Array, Dense, Expression, Grid, Problem, Rows, Sparse, Variables
from svmdsl.problem.deadline import Deadline
from svmdsl.risk.gap import Certificate, certify
from svmdsl.risk.losses import Hinge, Largest
from svmdsl.risk.methods import rows as working
from svmdsl.risk.methods.job import Job
from svmdsl.risk.methods.newton import Newton
from svmdsl.risk.methods.parts import Part
from svmdsl.risk.methods.scales import Scales
from svmdsl.risk.risk import Iterate, Risk

NEAR = 1e-9
"""The gap to which Newton's method is taken first, as a share of the objective. Its multipliers
then give the bound for the solver's point."""

ROWS_PER_VARIABLE, GROWTH = 2, 4
"""The first set's rows for each variable, and the factor by which each later set is larger."""


def takes(risk: Risk) -> bool:
    """Whether the risk can be written as a linear or quadratic programme by `as_problem`."""
    return risk.is_piecewise_quadratic and not risk.kernel


def minimise(
    solve: Callable[[Problem, Deadline], Answer], risk: Risk, start: Iterate | None, job: Job
) -> Certificate:
    """Minimise the risk on growing working sets. `solve` returns the solver's checked answer to a
    problem, and `TimeoutError` is raised if no set gives one that is certified."""
    near = working.minimise(risk, start, replace(job, tolerance=NEAR, verbose=False))
    start = Iterate(near.x, near.multipliers, 1e3)
    newton = Newton(risk, Scales.of(risk), start, job.deadline)
    points, steps, slopes = newton.rounded()
    envelopes = zip(newton.losses, points, steps, strict=True)
    distances = [loss.kink_distance(v, step) for loss, v, step in envelopes]
    count = ROWS_PER_VARIABLE * risk.width + 20
    while True:
        kept = [np.flatnonzero(r <= np.sort(r)[min(count, len(r) - 1)]) for r in distances]
        part = Part.of(newton, kept, slopes)
        answer = solve(as_problem(part.risk), job.deadline)
        if answer.status == "optimal" and answer.x:
            found = certify(risk, answer.x["x"], near.multipliers)
            if found.meets():
                return found
        if count >= max(map(len, distances)) or job.deadline.passed:
            raise TimeoutError
        count *= GROWTH


def as_problem(risk: Risk) -> Problem:
    """Write the risk as a linear or quadratic programme in the block `x`.

    A hinge of z is the least `upper * p - lower * q + s² / (2 * softness)` with `p - q + s == z`,
    where p and q are not negative.
    """
    problem, x = Problem({}, {}, {}, None), Variables.added("x", risk.width)
    objective = x.expression.mapped_by(Dense.row(risk.linear)) + risk.constant
    blocks: list[Variables | Rows] = [x]

    def squares(block: Variables, weights: Array) -> Expression:
        return Expression.product(block.expression, block.expression, Dense.row(weights / 2))

    objective += squares(x, risk.ridge) if risk.ridge.any() else 0.0
    for number, cost in enumerate(risk.costs):
        loss, name, design = cost.loss, f"scores {number}", cost.design
        matrix = Sparse(design.sparse()) if design.is_sparse else Dense.of(design.dense())
        z = Expression(cost.offset, {"x": matrix})
        if isinstance(loss, Largest):
            top = Variables.added(f"largest {number}", loss.owners.max() + 1)
            above = top.expression.take(loss.owners) - z
            blocks += [top, Rows(name, above, ">=", Grid.plain(z.size))]
            loss, name, z = loss.outer, f"outer {number}", top.expression
        assert isinstance(loss, Hinge)
        body, ones = -z, np.ones(z.size)
        for letter, sign, price in (("p", 1.0, loss.upper), ("q", -1.0, -loss.lower)):
            if np.all(np.isfinite(price)) and (sign > 0 or np.any(price)):
                slack = Variables.added(f"{letter} {number}", z.size, 0)
                blocks.append(slack)
                body += slack.expression.scaled(sign)
                objective += slack.expression.mapped_by(Dense.row(price * ones))
        if not loss.is_kinked:
            soft = Variables.added(f"s {number}", z.size)
            blocks.append(soft)
            body += soft.expression
            objective += squares(soft, ones / loss.softness)
        blocks.append(Rows(name, body, "==" if np.any(loss.lower) else ">=", Grid.plain(z.size)))
    return replace(problem.including(*blocks), objective=objective)
