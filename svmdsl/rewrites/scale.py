"""Scaling variables, rows and the objective by powers of two, which changes no digit.

After: x = s·x′, each row times its r, and the objective over κ. So a multiplier is κ·r times the
new one. The aim is that coefficients, constants, and the optimal point and value are all near 1,
where solvers' absolute tolerances mean what they should.

A bound that then lies beyond `FAR` is left out. That is a relaxation, so its proofs hold, and a
point or a ray that passes such a bound fails the last check, which is on the model as written.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmdsl.problem import Answer, Cones, Diagonal, Expression, Point, Problem, Rows, Variables
from svmdsl.rewrites.equilibration import FAR, Scales, equilibrate
from svmdsl.rewrites.step import Step, restoring, substituted


def scale(problem: Problem, scales: Scales | None = None) -> Step:
    scales = scales or equilibrate(problem)
    columns, rows, divisor = scales.columns, scales.rows, scales.objective
    resized = {name: s for name, s in columns.items() if np.any(s != 1)}
    changes = {n: Expression(np.zeros(len(s)), {n: Diagonal(s)}) for n, s in resized.items()}
    after = substituted(problem, changes)
    blocks: list[Variables | Rows | Cones] = []
    for name, v in after.variables.items():
        lower = np.where(v.lower > -FAR * columns[name], v.lower / columns[name], -np.inf)
        upper = np.where(v.upper < FAR * columns[name], v.upper / columns[name], np.inf)
        blocks.append(replace(v, lower=lower, upper=upper, definition=None))
    blocks += [replace(r, body=r.body.scaled(rows[name])) for name, r in after.rows.items()]
    for name, c in after.cones.items():
        heads, tails = np.split(rows[name], [c.size])
        blocks.append(replace(c, head=c.head.scaled(heads), tail=c.tail.scaled(tails)))
    objective = after.objective and after.objective.scaled(1 / divisor)
    after = replace(after, objective=objective).including(*blocks)

    def times(y: Point, factor: float = 1.0) -> Point:
        return {name: values * rows[name] * factor for name, values in y.items()}

    def back(answer: Answer) -> Answer:
        answer = restoring(changes, duals=lambda y: times(y, divisor), farkas=times)(answer)
        return answer if answer.bound is None else replace(answer, bound=answer.bound * divisor)

    summary = "scale the variables, rows and objective to sizes near 1"
    return Step("scale", summary, after, back)
