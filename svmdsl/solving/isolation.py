"""Running the whole of a long solve in a child process, where the time limit and Ctrl-C stop it.

Forming a large kernel, factorising it and copying it from one rewrite to the next all happen before
any solver is called, and nothing can interrupt them. So with a large square matrix, the rewrites
and the proof are isolated as well as the solver.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from functools import partial

from svmdsl.backends import Settings, child
from svmdsl.backends.external import GRACE
from svmdsl.problem import Answer, Expression, Operator, Problem
from svmdsl.problem.deadline import Deadline
from svmdsl.solving.solve import Outcome
from svmdsl.solving.solve import solve as solve_here

LARGE = 1500
"""Factorising a dense matrix with this many rows and columns takes about half a second."""


def solve(
    problem: Problem, solver: str, settings: Settings, start: Answer | None = None
) -> Outcome:
    """Solve the problem, in a child process if one of its steps could be long."""
    job = partial(solve_here, problem, solver, settings, start)
    if not _has_large_matrix(problem):
        return job()
    if settings.time_limit is not None and not child.can_fork():
        child.call(partial(_has_large_matrix, Problem({}, {}, {}, None)))  # starts an interpreter
    started = time.perf_counter()
    try:
        deadline = Deadline.after(settings.time_limit).extended(GRACE)
        return child.call(job, deadline, settings.verbose)
    except TimeoutError:
        reason = "the time limit was reached"
    except child.Died:
        reason = "the solve crashed, or ran out of memory"
    return Outcome(Answer("unsolved", reason=reason), solver, None, time.perf_counter() - started)


def _has_large_matrix(problem: Problem) -> bool:
    shapes = [b.shape for each in problem.expressions() for b in _blocks(each) if b.is_dense]
    return any(min(shape) >= LARGE for shape in shapes + [gram.shape for gram in problem.grams])


def _blocks(expression: Expression) -> Iterator[Operator]:
    yield from expression.linear.values()
    for each in expression.products:
        yield from (each.weights, *_blocks(each.left), *_blocks(each.right))
