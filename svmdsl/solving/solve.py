"""Running a plan, from its rewrites to its checked answer.

Forming a large kernel, factorising it and copying it from one rewrite to the next all happen before
any solver is called, and nothing can interrupt them. So with a large square matrix, the whole solve
runs in a child process, where the time limit and Ctrl-C stop it.
"""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from svmdsl import child, progress
from svmdsl.backends import Settings
from svmdsl.backends.external import GRACE
from svmdsl.certify import confirm
from svmdsl.errors import SvmError
from svmdsl.problem import Answer, Array, Point, Problem, Status
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.feature import SEARCHED, Feature
from svmdsl.problem.threads import threads_for
from svmdsl.solving.attempt import Attempt, Clock
from svmdsl.solving.conditioning import answers
from svmdsl.solving.guess import for_search, guessed_point
from svmdsl.solving.plan import Route, plan
from svmdsl.wording import advice

SEARCH_SECONDS = 60.0
"""The time limit for branch and bound, where the user gives none."""

NEEDS_SEARCH = "its convex relaxation settled nothing"

LARGE = 1500
"""Factorising a dense matrix with this many rows and columns takes about half a second."""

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
    problem: Problem,
    solver: str,
    settings: Settings,
    start: Answer | None = None,
    guess: Mapping[str, Array] | None = None,
) -> Outcome:
    """Solve the problem. `start` and `guess` can save time, and prove nothing.

    `start` is the `Outcome.start` of a like problem. `guess` has a value for each of the model's
    own variables, in its declared shape. A search begins with it as its incumbent, and if it is
    feasible, an `unsolved` answer has a point that is at least as good.
    """
    if settings.options and solver.lower() == "auto":
        remedy = advice("add --solver NAME", "give solver=NAME")
        raise SvmError("a solver's own options need that solver's name", help=remedy)
    with np.errstate(all="ignore"):
        x = guessed_point(problem, guess) if guess else None
        settings = replace(settings, guess=for_search(problem, x) if x else {})
        outcome = _solve_anywhere(problem, solver, settings, start)
        return _no_worse(outcome, problem, x) if x and not outcome.answer.is_settled else outcome


def _no_worse(outcome: Outcome, problem: Problem, x: Point) -> Outcome:
    """Return the outcome with x as its point, if x is feasible and is the better of the two."""
    answer = outcome.answer
    checked, violation = confirm(problem, replace(answer, x=x, duals=None, squared=()))
    if checked.x is None or (answer.x and problem.cost(answer.x) <= problem.cost(checked.x)):
        return outcome
    return replace(outcome, answer=checked, violation=violation)


def _solve_anywhere(
    problem: Problem, solver: str, settings: Settings, start: Answer | None
) -> Outcome:
    """Solve the problem, in a child process if one of its steps could be long."""
    job = partial(_solve_here, problem, solver, settings, start)
    shapes = [m.shape for each in problem.expressions() for m in each.matrices if m.is_dense]
    if all(min(shape) < LARGE for shape in shapes + [gram.shape for gram in problem.grams]):
        return job()
    if settings.time_limit is not None and not child.can_fork():
        child.call(Clock)  # Starting an interpreter, and importing this package, is not timed.
    started, deadline = time.perf_counter(), Deadline.after(settings.time_limit)
    try:
        return child.call(job, deadline.at + GRACE, settings.verbose)
    except TimeoutError:
        reason = "the time limit was reached"
    except child.Died:
        reason = "the solve crashed, or ran out of memory"
    return Outcome(Answer("unsolved", reason=reason), solver, None, time.perf_counter() - started)


def _solve_here(problem: Problem, solver: str, settings: Settings, start: Answer | None) -> Outcome:
    """Follow the plan's routes in this process, until one settles the problem."""
    started, clock = time.perf_counter(), Clock(Deadline.after(settings.time_limit))
    # Overflow on extreme numbers is no fault here: no such value passes the checks.
    with np.errstate(all="ignore"), threads_for(problem.coefficients):
        planned = plan(problem, solver)
        features = planned.first.features
        # A linear programme or a search often has many optima, and a start would pick one.
        start = start if problem.objective and features and not features & SEARCHED else None
        outcome, status = _followed(planned.first, solver, settings, start, clock)
        reasons = [outcome.answer.reason]
        for route in planned.later:
            if outcome.answer.status == "unsolved" and status in route.after:
                if Feature.NONCONVEX in route.features and not settings.may_search:
                    return replace(outcome, answer=Answer("unsolved", reason=NEEDS_SEARCH))
                outcome, _ = _followed(route, outcome.solver, settings, start, clock)
                reasons.append(outcome.answer.reason)
    answer = outcome.answer
    if answer.status == "unsolved":
        answer = replace(answer, reason="; ".join(filter(None, reasons)))
    seconds = time.perf_counter() - started - clock.loading - clock.checking
    return replace(outcome, answer=answer, solve_seconds=seconds, certify_seconds=clock.checking)


def _followed(
    route: Route, last_solver: str, settings: Settings, start: Answer | None, clock: Clock
) -> tuple[Outcome, Status]:
    """Try the route's solvers in turn. Return the first answer that passes its checks, and the
    status of the rewritten problem."""
    if not route.candidates:
        return Outcome(Answer("unsolved", reason=route.why), last_solver), "unsolved"
    chain, deadline, searching = route.centred, clock.deadline, route.features & SEARCHED
    if searching and settings.time_limit is None:
        deadline = Deadline.after(SEARCH_SECONDS)
    failures: list[Outcome] = []
    for backend, suits in route.candidates:
        started, name = time.perf_counter(), backend.name
        backend.load(chain.problem, replace(settings, time_limit=deadline.limit))
        clock.loading += time.perf_counter() - started
        last = deadline.extended(clock.loading)
        # A search that is cut short loses its tree, and the next has to begin again.
        gives_way = backend is not route.candidates[-1][0] and not searching
        own = last.within(min(suits.patience, SHARE * last.left)) if gives_way else last
        attempt = Attempt(backend, settings, clock, own, last).through(chain)
        progress.report(f"solving with {name}")
        for inner in answers(chain.problem, route.features, attempt, start):
            answer = chain.back(inner)
            if inner.status != "unsolved" and answer.status == "unsolved":
                return Outcome(answer, name), inner.status
            started = time.perf_counter()
            answer, violation = confirm(chain.original, answer)
            clock.checking += time.perf_counter() - started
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
