"""The choices of a linear programme as binary variables, where the bounds prove a big-M.

Before: at least one of the rows g_k >= 0 holds.
After:  g_k >= L_k·(1 - z_k) and Σ z_k == 1, with z binary and L_k the least that g_k can be.

L comes from the declared bounds, by interval arithmetic. Without it the choices stay as they are.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmdsl.problem import Feature, Grid, Problem, Rows, Sparse, Variables, features
from svmdsl.problem.choices import choices, options
from svmdsl.problem.intervals import Intervals
from svmdsl.rewrites.step import Step

LARGEST = 1e5
"""The most that L may be, over the row's largest coefficient. Beyond this, a z that is nearly whole
would open the row."""


def switches(problem: Problem) -> Step | None:
    found = choices(problem)
    if not found or features(problem).keys() - {Feature.CHOICES, Feature.INTEGERS}:
        return None
    intervals, after = Intervals(problem.variables), problem.without(each.name for each in found)
    binaries = {}
    for cones in found:
        body = options(cones)
        least = np.minimum(intervals.of(body)[0], 0)
        peaks = np.max([block.row_peak() for block in body.linear.values()], axis=0)
        if not np.all(-least <= LARGEST * peaks):
            return None
        z = Variables.added(problem.fresh(f"{cones.name}_chosen"), body.size, 0, 1)
        binaries[z.name] = cones.name
        total = z.expression.mapped_by(Sparse.selecting(cones.owners, cones.size).transposed())
        opened = body + z.expression.scaled(least) + -least
        after = after.including(
            replace(z, integer=True, span=cones.span),
            Rows(cones.name, opened, ">=", z.grid, cones.span),
            Rows(problem.fresh(f"{cones.name}_one"), total + -1.0, "==", Grid.plain(cones.size)),
        )
    summary = "choose each piece with a binary variable, within what the declared bounds allow"
    step = Step("switches", summary, after, lambda answer: replace(answer, farkas=None))
    return replace(step, forward=lambda guess: {z: guess[name] for z, name in binaries.items()})
