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
from svmdsl.rewrites.step import Step, changing


def relax(problem: Problem) -> Step | None:
    fixed = [sphere for sphere in spheres(problem) if sphere.rows.relation == "=="]
    if not fixed:
        return None
    signs = {sphere.rows.name: -np.sign(sphere.slope) for sphere in fixed}
    blocks = {name for sphere in fixed for name in sphere.blocks}
    rows = (problem.rows[name] for name in signs)
    relaxed = problem.including(
        *(replace(r, body=r.body.scaled(signs[r.name]), relation=">=") for r in rows),
        *(replace(c, exact=False) for name, c in problem.cones.items() if name in blocks),
    )
    if Feature.NONCONVEX in features(relaxed):
        return None

    def signed(y: Point) -> Point:
        return {name: values * signs.get(name, 1) for name, values in y.items()}

    def back(answer: Answer) -> Answer:
        if answer.status == "unbounded":
            reason = "with its norm capped and not fixed, the model is unbounded"
            return Answer("unsolved", reason=reason)
        for sphere in fixed if answer.x is not None else ():
            norm = np.linalg.norm(sphere.vector.value(answer.x or {}))
            if norm < sphere.radius * (1 - RELATIVE / 20):
                reason = f"with {sphere.rows.name} relaxed to <=, the best norm is only {norm:.3g}"
                return Answer("unsolved", reason=answer.reason or reason)
        return changing(duals=signed, farkas=signed)(answer)

    summary = "cap the norm in place of fixing it, and accept the answer only if it meets the cap"
    return Step("relax", summary, relaxed, back)
