"""One problem, from its rewrites to its checked answer."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace

from svmdsl import backends
from svmdsl.backends import Settings
from svmdsl.certify import check_point, within_domains
from svmdsl.errors import SvmError
from svmdsl.problem import Answer, Problem, features
from svmdsl.rewrites import Step, square, strict, unit_norm


@dataclass(frozen=True)
class Outcome:
    answer: Answer
    solver: str
    violation: float | None
    solve_seconds: float
    certify_seconds: float


def solve(problem: Problem, solver: str, settings: Settings) -> Outcome:
    started = time.perf_counter()
    backend = backends.find("highs" if solver == "auto" else solver)
    steps: list[Step] = []
    inner = problem
    for rewrite in (unit_norm, strict, square):
        if step := rewrite(inner):
            steps.append(step)
            inner = step.problem
    found = features(inner)
    if not backend.takes(frozenset(found)):
        feature, span = list(found.items())[-1]
        raise SvmError(f"{backend.name} cannot solve a model with {feature.value}", span)
    answer = backend.solve(inner, settings)
    solved = time.perf_counter()
    if answer.status == "optimal" and answer.x is not None:
        if inner.objective is None:
            answer = Answer("feasible", answer.x)
        elif answer.bound is None:
            answer = replace(answer, bound=inner.cost(answer.x or {}), bound_source="solver")
    for step in reversed(steps):
        answer = step.back(answer)
    violation = None
    if answer.x is not None:
        x = problem.completed(within_domains(problem, answer.x))
        check = check_point(problem, x)
        answer, violation = replace(answer, x=x), check.violation
        if check.broken:
            answer = Answer("unsolved", reason=f"the solver's point breaks {check.broken}")
    return Outcome(answer, backend.name, violation, solved - started, time.perf_counter() - solved)
