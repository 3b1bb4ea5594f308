"""Proving that a point is optimal for a convex problem, or as near as can be shown."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from svmdsl.certify.bound import Gap, measure
from svmdsl.certify.correction import restore
from svmdsl.certify.polish import polish
from svmdsl.certify.recovery import recover
from svmdsl.certify.rows import check_point
from svmdsl.certify.sequential import polish_cones
from svmdsl.problem import Answer, Array, Flat, Problem, flatten
from svmdsl.problem.deadline import NEVER, Deadline
from svmdsl.problem.tolerances import RELATIVE

LARGEST = 1e12
"""At a scaled point larger than this, a row's value says more about rounding than about the row."""

EXACT = 1e-15
"""A gap this small, for each row, leaves nothing to polish."""

HOPELESS = 0.1
"""A gap of this share that polishing has not closed is beyond mending."""

BROKEN = Answer("unsolved", reason="its point breaks the constraints")


def prove_optimal(problem: Problem, claim: Answer, deadline: Deadline = NEVER) -> Answer:
    """Return `optimal` with a checked bound, or `unsolved` with the best feasible point and bound
    found. With no objective, the most that can be proved is `feasible`.

    Until the deadline, the point may be corrected and polished: the answer is then the optimum that
    the claim led to.
    """
    assert claim.x is not None
    flat = flatten(problem)
    x = np.clip(flat.join_point(claim.x), flat.lower, flat.upper)
    y = None if claim.duals is None else flat.join_duals(claim.duals)
    with np.errstate(all="ignore"):
        if problem.objective is None:
            if _is_feasible(problem, x) or _is_feasible(problem, x := restore(flat, x, deadline)):
                return Answer("feasible", flat.point(x))
            return BROKEN
        if y is None or not np.isfinite(y).all():
            y = recover(flat, x, deadline)
        if (gap := _least_gap(problem, x, y, deadline)) is None:
            return BROKEN
    point, bound = flat.point(gap.x), min(gap.bound, gap.value)
    if gap.closes():
        return Answer("optimal", point, flat.duals(gap.y), bound, "checked")
    answer = Answer("unsolved", point, reason="its point could not be shown to be optimal")
    return replace(answer, bound=bound, bound_source="checked") if np.isfinite(bound) else answer


def _least_gap(problem: Problem, x: Array, y: Array, deadline: Deadline) -> Gap | None:
    """Return the best gap among the candidates that are feasible, if any is."""
    flat, best = flatten(problem), None
    for tried, candidate in enumerate(_candidates(problem, x, y, deadline)):
        if candidate and _is_feasible(problem, candidate[0]):
            gap = measure(flat, *candidate, deadline)
            best = min(gap, best or gap, key=_rank)
        if best and best.closes(RELATIVE if tried else EXACT * max(100, len(y))):
            break
        hopeless = best is not None and HOPELESS * (1 + abs(best.value)) < best.error < np.inf
        if tried and (hopeless or deadline.passed):
            break
    return best


def _is_feasible(problem: Problem, x: Array) -> bool:
    is_moderate = np.abs(x).max(initial=0) <= LARGEST
    return bool(is_moderate) and not check_point(problem, flatten(problem).point(x)).broken


def _rank(gap: Gap) -> tuple[bool, float, float]:
    return not gap.closes(), np.nan_to_num(gap.error, nan=np.inf, posinf=np.inf), gap.value


def _candidates(
    problem: Problem, x: Array, y: Array, deadline: Deadline
) -> Iterator[tuple[Array, Array] | None]:
    """Yield points with multipliers to measure, the cheapest first. A polish that fails yields
    None."""
    flat = flatten(problem)

    def snapped(found: tuple[Array, Array] | None) -> tuple[Array, Array] | None:
        return found and (_snapped(flat, found[0], 1e-15), found[1])

    yield x, y
    if flat.cones:
        yield snapped(polish_cones(problem, x, y, deadline))
    else:
        yield snapped(polish(flat, x, y, deadline, 1 if len(y) < 500 else 0.25))
    yield restore(flat, x, deadline), y
    # An optimum of 0 has no relative gap: it must be met exactly.
    yield _snapped(flat, x, 1e-9), np.zeros(len(y))
    yield snapped(polish(flat, x, y, deadline, 3))


def _snapped(flat: Flat, x: Array, near: float) -> Array:
    """Return the point with entries that are nearly 0, or nearly on a bound, put there."""
    reach = near * max(1.0, np.abs(x).max(initial=0))
    for level in (0.0, flat.lower, flat.upper):
        x = np.where(np.abs(x - level) <= reach, level, x)
    return np.clip(x, flat.lower, flat.upper)
