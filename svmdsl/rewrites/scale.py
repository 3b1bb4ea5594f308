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
from svmdsl.rewrites.step import Step, substituted


def scale(problem: Problem, scales: Scales | None = None) -> Step:
    scales = scales or equilibrate(problem)
    columns, rows, divisor = scales.columns, dict(scales.rows), scales.objective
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
            replace(c, head=c.head.scaled(rows[name]), tail=c.tail.scaled(rows[name][c.owners]))
            for name, c in after.cones.items()
        ),
    )
    rows |= {name: np.append(rows[name], rows[name][c.owners]) for name, c in after.cones.items()}

    def back(answer: Answer) -> Answer:
        return replace(
            answer,
            x=_times(answer.x, columns),
            ray=_times(answer.ray, columns),
            duals=_times(answer.duals, rows, divisor),
            farkas=_times(answer.farkas, rows),
            bound=None if answer.bound is None else answer.bound * divisor,
        )

    def forward(start: Answer) -> Answer:
        return replace(start, x=_over(start.x, columns), duals=_over(start.duals, rows, divisor))

    summary = "scale the variables, rows and objective to sizes near 1"
    return Step("scale", summary, after, back, forward)


def _times(point: Point | None, scales: Point, factor: float = 1.0) -> Point | None:
    return point and {name: values * scales[name] * factor for name, values in point.items()}


def _over(point: Point | None, scales: Point, factor: float = 1.0) -> Point | None:
    return point and {name: values / scales[name] / factor for name, values in point.items()}
