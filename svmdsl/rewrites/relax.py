"""A fixed norm, relaxed to a cap, which is convex.

Before: ‖e‖ == r.    After: ‖e‖ <= r.

An optimum of the relaxation that has norm r is an optimum before, and if the relaxation is
infeasible so is the problem. Any other outcome settles nothing. It does not apply where the
rest of the problem is not convex.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmdsl.problem import Answer, Feature, Point, Problem, features
from svmdsl.problem.tolerances import RELATIVE
from svmdsl.rewrites.sphere import spheres
from svmdsl.rewrites.step import Step


def relax(problem: Problem) -> Step | None:
    fixed = [sphere for sphere in spheres(problem) if sphere.rows.relation == "=="]
    if not fixed:
        return None
    signs = {sphere.rows.name: -np.sign(sphere.slope) for sphere in fixed}
    relaxed = problem.including(
        *(
            replace(s.rows, body=s.rows.body.scaled(signs[s.rows.name]), relation=">=")
            for s in fixed
        ),
        *(
            replace(c, exact=False)
            for s in fixed
            for c in problem.cones.values()
            if c.name in s.blocks
        ),
    )

    if Feature.NONCONVEX in features(relaxed):
        return None

    def signed(y: Point | None) -> Point | None:
        return y and {name: values * signs.get(name, 1) for name, values in y.items()}

    def back(answer: Answer) -> Answer:
        if answer.status == "unbounded":
            return Answer(
                "unsolved", reason="with its norm capped and not fixed, the model is unbounded"
            )
        for sphere in fixed if answer.x is not None else ():
            norm = np.linalg.norm(sphere.vector.value(answer.x or {}))
            if norm < sphere.radius * (1 - RELATIVE / 20):
                reason = f"with {sphere.rows.name} relaxed to <=, the best norm is only {norm:.3g}"
                return Answer("unsolved", reason=answer.reason or reason)
        return replace(answer, duals=signed(answer.duals), farkas=signed(answer.farkas))

    summary = "cap the norm in place of fixing it, and accept the answer only if it meets the cap"
    return Step("relax", summary, relaxed, back, lambda a: replace(a, duals=signed(a.duals)))
