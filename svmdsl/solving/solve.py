"""Running a plan, from its rewrites to its checked answer."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, replace

import numpy as np

from svmdsl import progress
from svmdsl.backends import Settings
from svmdsl.certify import confirm
from svmdsl.errors import SvmError
from svmdsl.problem import Answer, Problem, Status
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.feature import SEARCHED
from svmdsl.problem.threads import threads_for
from svmdsl.solving.attempt import Attempt, Clock
from svmdsl.solving.conditioning import answers, lost_to_rounding
from svmdsl.solving.plan import Plan, Route, plan
from svmdsl.wording import advice

SEARCH_SECONDS = 60.0
"""The time limit for branch and bound, where the user gives none."""

SHARE = 0.5
"""The share of the time that is left that a solver gets, if there is another in reserve."""


@dataclass(frozen=True)
class Outcome:
    """A checked answer, with the solver that gave it and the time that it took."""

    answer: Answer
    solver: str
    violation: float | None = None
    solve_seconds: float = 0.0
    certify_seconds: float = 0.0
    start: Answer | None = None
    """The answer to the rewritten problem, from which a solve of a like problem can start."""


def solve(
    problem: Problem, solver: str, settings: Settings, start: Answer | None = None
) -> Outcome:
    """Solve in this process. `start`, an `Outcome.start`, can save time and proves nothing."""
    if settings.options and solver.lower() == "auto":
        remedy = advice("add --solver NAME", "give solver=NAME")
        raise SvmError("a solver's own options need that solver's name", help=remedy)
    started, clock, deadline = time.perf_counter(), Clock(), Deadline.after(settings.time_limit)
    try:
        # Overflow on extreme numbers is no fault here: no such value passes the checks.
        with np.errstate(all="ignore"), threads_for(problem.coefficients):
            planned = plan(problem, solver)
            hint = start if _is_curved(planned) else None
            outcome = _Run(settings, hint, deadline, clock).outcome(planned)
    except MemoryError:
        raise SvmError("solving this needs more memory than the machine has free") from None
    seconds = time.perf_counter() - started - clock.loading - clock.checking
    return replace(outcome, solve_seconds=seconds, certify_seconds=clock.checking)


def _is_curved(planned: Plan) -> bool:
    """Return whether a start is safe to use. A linear programme or a search often has many optima,
    and a start would pick one."""
    features = planned.first.features
    return bool(planned.problem.objective and features and not features & SEARCHED)


@dataclass(frozen=True)
class _Run:
    """One run of a plan."""

    settings: Settings
    start: Answer | None
    deadline: Deadline
    """The deadline, before the time spent loading solvers is added to it."""
    clock: Clock

    def outcome(self, plan: Plan) -> Outcome:
        """Follow the plan's routes until one settles the problem."""
        outcome, status = self._followed(plan.first, plan.first.solver)
        reasons = [outcome.answer.reason]
        for route in plan.later:
            if outcome.answer.status == "unsolved" and status in route.after:
                outcome, _ = self._followed(route, outcome.solver)
                reasons.append(outcome.answer.reason)
        if outcome.answer.status != "unsolved":
            return outcome
        if status == "unsolved":
            reasons.insert(0, lost_to_rounding(plan.problem))
        reason = "; ".join(filter(None, reasons))
        return replace(outcome, answer=replace(outcome.answer, reason=reason))

    def _followed(self, route: Route, last_solver: str) -> tuple[Outcome, Status]:
        """Try the route's solvers in turn. Return the first answer that passes its checks, and the
        status of the rewritten problem."""
        if not route.candidates:
            return Outcome(Answer("unsolved", reason=route.why), last_solver), "unsolved"
        chain, deadline, searching = route.centred, self.deadline, route.features & SEARCHED
        if searching and self.settings.time_limit is None:
            deadline = Deadline.after(SEARCH_SECONDS)
        failures: list[Outcome] = []
        for backend, suits in route.candidates:
            started, name = time.perf_counter(), backend.name
            backend.load(chain.problem, replace(self.settings, time_limit=deadline.limit))
            self.clock.loading += time.perf_counter() - started
            last = deadline.extended(self.clock.loading)
            # A search that is cut short loses its tree, and the next has to begin again.
            gives_way = backend is not route.candidates[-1][0] and not searching
            own = last.within(min(suits.patience, SHARE * last.left)) if gives_way else last
            attempt = Attempt(backend, self.settings, self.clock, own, last)
            progress.report(f"solving with {name}")
            for inner in answers(chain.problem, route.features, attempt, self.start):
                answer = chain.back(inner)
                if inner.status != "unsolved" and answer.status == "unsolved":
                    return Outcome(answer, name), inner.status
                started = time.perf_counter()
                answer, violation = confirm(chain.original, answer)
                self.clock.checking += time.perf_counter() - started
                if answer.status != "unsolved":
                    return Outcome(answer, name, violation, start=inner), inner.status
                if inner.status == "unsolved" and inner.is_settled:
                    return Outcome(replace(answer, reason=inner.reason), name), inner.status
                failures.append(Outcome(answer, name, violation))
            if last.passed:
                break
        return _best(failures, chain.original), "unsolved"


def _best(failures: list[Outcome], problem: Problem) -> Outcome:
    """Return the best feasible point and the best bound, with each solver's first reason for
    failing."""
    best = min(failures, key=lambda f: math.inf if f.answer.x is None else problem.cost(f.answer.x))
    bounded = max(failures, key=lambda f: -math.inf if f.answer.bound is None else f.answer.bound)
    bound, source = bounded.answer.bound, bounded.answer.bound_source
    reasons = {each.solver: each.answer.reason for each in reversed(failures)}
    reason = "; ".join(dict.fromkeys(filter(None, reversed(reasons.values()))))
    answer = replace(best.answer, bound=bound, bound_source=source, reason=reason)
    return replace(best, answer=answer)
