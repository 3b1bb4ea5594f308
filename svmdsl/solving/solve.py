"""One problem, from its rewrites to its checked answer."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, replace

import numpy as np

from svmdsl import progress
from svmdsl.backends import Backend, Settings
from svmdsl.certify import confirm
from svmdsl.errors import SvmError
from svmdsl.problem import Answer, Problem, Status
from svmdsl.solving import conditioning, ties
from svmdsl.solving.attempt import Attempt, Clock
from svmdsl.solving.choice import Choice, choose, refusal
from svmdsl.solving.routes import GLOBAL, Route, routes
from svmdsl.solving.threads import threads_for
from svmdsl.solving.working_set import rounds

SEARCH_SECONDS = 60.0
"""The time limit for branch and bound, where the user gives none."""

STALL_SECONDS = 1.0
"""With other solvers in reserve, HiGHS gets this long: its active-set method can crawl or cycle."""


@dataclass(frozen=True)
class Outcome:
    answer: Answer
    solver: str
    violation: float | None = None
    solve_seconds: float = 0.0
    certify_seconds: float = 0.0


def first_route(problem: Problem, solver: str) -> tuple[Route, Choice]:
    """How a solve starts. A named solver that cannot take the problem is refused."""
    route = next(routes(problem, []))
    return route, _first_choice(route, solver)


def _first_choice(route: Route, solver: str) -> Choice:
    choice = choose(route, solver)
    if not choice.backends and solver.lower() != "auto":
        raise refusal(route, solver)
    return choice


def solve(problem: Problem, solver: str, settings: Settings) -> Outcome:
    if settings.options and solver.lower() == "auto":
        raise SvmError("a solver's own options need that solver's name", help="add --solver NAME")
    try:
        # Overflow on extreme numbers is no fault here: no such value passes the checks.
        with np.errstate(all="ignore"), threads_for(problem.coefficients):
            return _solve(problem, solver, settings)
    except MemoryError:
        raise SvmError("solving this needs more memory than the machine has free") from None


def _solve(problem: Problem, solver: str, settings: Settings) -> Outcome:
    clock = Clock()
    clock.deadline = clock.started + (settings.time_limit or math.inf)
    seen: list[Status] = []
    outcome = Outcome(Answer("unsolved"), solver)
    for route in routes(problem, seen):
        choice = choose(route, solver) if seen else _first_choice(route, solver)
        before = outcome.answer.reason
        if choice.backends:
            outcome, status = _follow(route, choice, settings, clock)
        else:
            outcome, status = (
                Outcome(Answer("unsolved", reason=choice.why), outcome.solver),
                "unsolved",
            )
        if outcome.answer.status != "unsolved":
            break
        reason = "; ".join(filter(None, (before, outcome.answer.reason)))
        outcome = replace(outcome, answer=replace(outcome.answer, reason=reason))
        if status == "unsolved" and not route.begins_with("endless margin"):
            break
        seen.append(status)
    seconds = time.perf_counter() - clock.started
    return replace(outcome, solve_seconds=seconds - clock.checking, certify_seconds=clock.checking)


def _follow(
    route: Route, choice: Choice, settings: Settings, clock: Clock
) -> tuple[Outcome, Status]:
    """The first answer that holds up, and the status of the route's own problem."""
    if route.features & GLOBAL and settings.time_limit is None:
        clock.deadline = time.perf_counter() + SEARCH_SECONDS
    failures: list[Outcome] = []
    for backend in choice.backends:
        attempt = _attempt(backend, route, choice, settings, clock)
        progress.report(f"solving with {backend.name}")
        if route.split:
            answers = rounds.answers(route.split, route.features, attempt)
        else:
            answers = conditioning.answers(route.problem, route.features, attempt)
        for inner in answers:
            answer = route.back(ties.centred(route.problem, inner))
            if inner.status != "unsolved" and answer.status == "unsolved":
                return Outcome(answer, backend.name), inner.status
            started = time.perf_counter()
            answer, violation = confirm(route.start, answer)
            clock.checking += time.perf_counter() - started
            if answer.status != "unsolved":
                return Outcome(answer, backend.name, violation), inner.status
            failures.append(Outcome(answer, backend.name, violation))
        if clock.left <= 0:
            break
    return _best(failures, route.start), "unsolved"


def _attempt(
    backend: Backend, route: Route, choice: Choice, settings: Settings, clock: Clock
) -> Attempt:
    started = time.perf_counter()
    backend.load()
    now = time.perf_counter()
    clock.started += now - started
    clock.deadline += now - started
    deadline = clock.deadline
    if (
        backend.name == "highs"
        and backend is not choice.backends[-1]
        and not route.features & GLOBAL
    ):
        deadline = now + min(STALL_SECONDS, clock.left / 2)
    return Attempt(backend, settings, clock, deadline)


def _best(failures: list[Outcome], problem: Problem) -> Outcome:
    """The best feasible point and the best bound, with each solver's first reason for failing."""
    best = min(failures, key=lambda f: math.inf if f.answer.x is None else problem.cost(f.answer.x))
    bounded = max(
        failures, key=lambda f: -math.inf if f.answer.bound is None else f.answer.bound
    ).answer
    reasons = {each.solver: each.answer.reason for each in reversed(failures)}
    reason = "; ".join(dict.fromkeys(filter(None, reversed(reasons.values()))))
    answer = replace(
        best.answer, bound=bounded.bound, bound_source=bounded.bound_source, reason=reason
    )
    return replace(best, answer=answer)
