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

from svmdsl.problem import Answer, Diagonal, Expression, Point, Problem
from svmdsl.rewrites.equilibration import FAR, Scales, equilibrate
from svmdsl.rewrites.step import Step, restoring, substituted


def scale(problem: Problem, scales: Scales | None = None) -> Step:
    scales = scales or equilibrate(problem)
    columns, rows, divisor = scales.columns, scales.rows, scales.objective
    changes = {
        name: Expression(np.zeros(len(s)), {name: Diagonal(s)})
        for name, s in columns.items()
        if np.any(s != 1)
    }
    after = substituted(problem, changes)
    variables = (
        replace(
            v,
            lower=np.where(v.lower > -FAR * columns[name], v.lower / columns[name], -np.inf),
            upper=np.where(v.upper < FAR * columns[name], v.upper / columns[name], np.inf),
            definition=None,
        )
        for name, v in after.variables.items()
    )
    objective = after.objective and after.objective.scaled(1 / divisor)
    after = replace(after, objective=objective).including(
        *variables,
        *(replace(r, body=r.body.scaled(rows[name])) for name, r in after.rows.items()),
        *(
            replace(
                c,
                head=c.head.scaled(rows[name][: c.size]),
                tail=c.tail.scaled(rows[name][c.size :]),
            )
            for name, c in after.cones.items()
        ),
    )

    def times(y: Point, factor: float = 1.0) -> Point:
        return {name: values * rows[name] * factor for name, values in y.items()}

    def back(answer: Answer) -> Answer:
        answer = restoring(changes, duals=lambda y: times(y, divisor), farkas=times)(answer)
        return answer if answer.bound is None else replace(answer, bound=answer.bound * divisor)

    def forward(x: Point, y: Point) -> tuple[Point, Point]:
        return {n: x[n] / columns[n] for n in x}, {n: y[n] / rows[n] / divisor for n in y}

    summary = "scale the variables, rows and objective to sizes near 1"
    return Step("scale", summary, after, back, forward)
