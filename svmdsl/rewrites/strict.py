"""Strict inequalities, which no solver takes, without weakening them.

With an objective, the language allows them only as a bound on the variable being optimised. They
are solved as `>=`, and an optimum that only touches the bound means that no point is feasible.

With no objective and homogeneous rows, any solution can be scaled. So `e > 0` becomes `e >= 1`,
the box round the origin is dropped, and the answer is shrunk back into it. The multipliers that
contradict `e >= 1` contradict `e > 0` too.

Otherwise `e > 0` becomes `e >= s`, and one common s <= 1 is maximised. The system is feasible
exactly when s can be positive; if not, the duals are the certificate.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmdsl.problem import Answer, Point, Problem, Rows, Variables
from svmdsl.problem.tolerances import ROUNDING, SOLVER_NOISE
from svmdsl.rewrites.step import Step


def strict(problem: Problem) -> Step | None:
    blocks = [rows for rows in problem.rows.values() if rows.relation == ">"]
    if not blocks:
        return None
    if problem.objective is not None:
        weak = problem.including(*(replace(rows, relation=">=") for rows in blocks))
        summary = "allow the strict bound to be met, and refuse an optimum that only touches it"
        return Step("strict", summary, weak, lambda answer: _judged(answer, blocks))
    return _scaled(problem, blocks) if _is_homogeneous(problem) else _widest(problem, blocks)


def _judged(answer: Answer, blocks: list[Rows]) -> Answer:
    """Return the answer, or `infeasible` if its optimum only touches a strict row. An optimum gives
    those rows the most room that they can have, so they hold there or nowhere."""
    if answer.status != "optimal" or (x := answer.x) is None:
        return answer
    noise = SOLVER_NOISE if answer.bound_source == "solver" else 0.0
    if all(np.all(r.body.value(x) > noise + ROUNDING * r.body.magnitude(x)) for r in blocks):
        return answer
    reason = "a strict inequality can at best be met with equality"
    return Answer(
        "infeasible", farkas=answer.duals, bound_source=answer.bound_source, reason=reason
    )


def _is_homogeneous(problem: Problem) -> bool:
    if problem.has_integers or any(e.products or e.constant.any() for e in problem.expressions()):
        return False
    return all(np.all((v.lower <= 0) & (v.upper >= 0)) for v in problem.variables.values())


def _scaled(problem: Problem, blocks: list[Rows]) -> Step:
    unboxed = [
        replace(v, lower=np.where(v.lower < 0, -np.inf, 0), upper=np.where(v.upper > 0, np.inf, 0))
        for v in problem.variables.values()
    ]
    raised = [replace(rows, body=rows.body + -1.0, relation=">=") for rows in blocks]

    def back(answer: Answer) -> Answer:
        if answer.x is None:
            return answer
        overshoot = max(_overshoot(v, answer.x) for v in problem.variables.values())
        x = {name: value / (overshoot or 1) for name, value in answer.x.items()}
        return replace(answer, x=x, duals=None)

    summary = (
        "the rows scale with the point, so ask for >= 1, then scale the point to fit its bounds"
    )
    return Step("strict", summary, problem.including(*unboxed, *raised), back)


def _overshoot(block: Variables, x: Point) -> float:
    """Return the largest ratio of a value to its bound on the same side."""
    bound = np.where(x[block.name] > 0, block.upper, block.lower)
    return float(np.max(x[block.name][bound != 0] / bound[bound != 0], initial=0))


def _widest(problem: Problem, blocks: list[Rows]) -> Step:
    slack = Variables.added(problem.fresh("slack"), 1, 0, 1)
    widest = replace(problem.including(slack), objective=-slack.expression, maximize=True)
    for rows in blocks:
        room = slack.expression.take(np.zeros(rows.size, int))
        widest = widest.including(replace(rows, body=rows.body - room, relation=">="))

    def back(answer: Answer) -> Answer:
        answer = _judged(answer, blocks)
        if answer.status != "optimal":
            return replace(answer, duals=None, bound=None)
        return Answer("feasible", answer.x)

    summary = "maximise the room that all strict rows have in common, which must come out positive"
    return Step("strict", summary, widest, back, changes_objective=True)
