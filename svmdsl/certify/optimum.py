"""Proving that a point is optimal for a convex problem, or as near as can be shown."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from svmdsl.certify.bound import Gap, measure
from svmdsl.certify.polish import active_set, polish
from svmdsl.certify.recovery import recover
from svmdsl.certify.restoration import restore
from svmdsl.certify.rows import check_point
from svmdsl.certify.sequential import polish_cones
from svmdsl.certify.slacks import Slacks
from svmdsl.problem import Answer, Array, Flat, Problem, flatten
from svmdsl.problem.deadline import NEVER, Deadline
from svmdsl.problem.sizes import without_negligible
from svmdsl.problem.tolerances import RELATIVE

LARGEST = 1e12
"""At a scaled point larger than this, a row's value says more about rounding than about the row."""

EXACT = 1e-15
"""A gap this small, for each row, leaves nothing to polish."""

TIPS = (1e-6, 1e-3, 1e-10)
"""How near a cone's tip or edge is taken to be on it, in the order that they are tried."""

HOPELESS = 0.1
"""A gap of this share that polishing has not closed is beyond mending."""


def prove_optimal(problem: Problem, claim: Answer, deadline: Deadline = NEVER) -> Answer:
    """`optimal` with a checked bound, or `unsolved` with the best feasible point and bound found.

    Until the deadline, the point may be polished: the answer is then the optimum
    that the claim led to.
    """
    assert claim.x is not None
    flat = flatten(problem)
    slacks = Slacks.of(problem)
    x = np.clip(flat.join_point(claim.x), flat.lower, flat.upper)
    y = None if claim.duals is None else flat.join_duals(claim.duals)
    if y is not None and not np.isfinite(y).all():
        y = None
    best: Gap | None = None
    candidates = _candidates(problem, slacks, x, y, deadline)
    if is_lazy := flat.objective.hessian.matrix.is_lazy:  # any other point costs a pass over it
        candidates = iter([(x, np.zeros(len(flat.constant)) if y is None else y, True)])
    with np.errstate(all="ignore"):
        for point, multipliers, final in candidates:
            if _is_feasible(problem, point):
                gap = measure(slacks, point, multipliers, deadline)
                if best is None or _rank(gap) <= _rank(best):
                    best = gap
            if best and best.closes(RELATIVE if final else EXACT * max(100, len(multipliers))):
                break
            hopeless = best is not None and HOPELESS * (1 + abs(best.value)) < best.error < np.inf
            if final and (hopeless or deadline.passed):
                break
    if best is None:
        return Answer("unsolved", reason="its point breaks the constraints")
    answer = best.unsolved(flat.point(best.x))
    if best.closes():
        return replace(answer, status="optimal", duals=flat.duals(best.y))
    duals = flat.duals(best.y) if is_lazy else None  # they are the point of a kernel's primal
    return replace(answer, duals=duals, reason="its point could not be shown to be optimal")


def prove_feasible(problem: Problem, claim: Answer, deadline: Deadline = NEVER) -> Answer:
    """`feasible` if the point, or one that a solver's rounding hides, meets the constraints."""
    assert claim.x is not None
    flat = flatten(problem)
    slacks = Slacks.of(problem)
    x = np.clip(flat.join_point(claim.x), flat.lower, flat.upper)
    with np.errstate(all="ignore"):
        for point, _, final in _candidates(
            problem, slacks, x, np.zeros(len(flat.constant)), deadline
        ):
            if _is_feasible(problem, point):
                return Answer("feasible", flat.point(point))
            if final and deadline.passed:
                break
    return Answer("unsolved", reason="its point breaks the constraints")


def _is_feasible(problem: Problem, x: Array) -> bool:
    if not np.abs(x).max(initial=0) <= LARGEST:
        return False
    return not check_point(problem, flatten(problem).point(x)).broken


def _rank(gap: Gap) -> tuple[bool, float, float]:
    return not gap.closes(), np.nan_to_num(gap.error, nan=np.inf, posinf=np.inf), gap.value


def _candidates(
    problem: Problem, slacks: Slacks, x: Array, y: Array | None, deadline: Deadline
) -> Iterator[tuple[Array, Array, bool]]:
    """Points with multipliers, and whether a gap that merely closes should end the search there."""
    flat = slacks.flat
    recovered = (recover(flat, x, near, deadline) for near in (1e-7, 1e-5, 1e-3))
    for guess in recovered if y is None else [y]:
        yield x, guess, False
        if exact := polish(slacks, x, guess, deadline, 1 if len(guess) < 500 else 0.25):
            yield _snapped(flat, exact[0], 1e-15), exact[1], True
            yield *exact, True
        if flat.cones and (exact := polish_cones(problem, x, guess, deadline, TIPS[0])):
            yield *exact, False
            yield _snapped(flat, exact[0], 1e-15), exact[1], False
        yield slacks.reset(x), guess, True
        clean = without_negligible(guess, 1e-9)
        yield x, clean, True
        # An optimum of 0 has no relative gap: it must be met exactly.
        for zeroed in (clean, np.zeros(len(guess))):
            yield _snapped(flat, x, 1e-9), zeroed, True
        corner, sparser = _purified(flat, x, guess)
        yield restore(flat, corner, deadline), sparser, True
        yield restore(flat, x, deadline), guess, True
        if flat.cones:  # near its tip, a cone has no room for a solver's rounding
            yield restore(flat, _snapped(flat, x, TIPS[0]), deadline), guess, True
        for near in _other_tips(flat, x):
            if exact := polish_cones(problem, x, guess, deadline, near):
                yield *exact, True
        for start, effort in ((guess, 3), (0 * guess, 0.4)):
            if exact := polish(slacks, x, start, deadline, effort):
                yield *exact, True
                yield _snapped(flat, exact[0], 1e-12), 0 * guess, True
                break


def _other_tips(flat: Flat, x: Array) -> list[float]:
    """Those after the first that hold other cones than it does."""
    first: dict[int, float] = {}
    s = flat.slacks(x)
    for near in TIPS:
        normals = (b.kind.tangents(s[b.place], b.owners, near) for b in flat.cones)
        first.setdefault(sum(each.shape[1] for each in normals), near)
    return [*first.values()][1:]


def _purified(flat: Flat, x: Array, y: Array) -> tuple[Array, Array]:
    """With exact zeros and bounds where an interior point only comes near them."""
    active, side = active_set(flat, x, y)
    active[flat.plain :] = True
    corner = np.where(side < 0, flat.lower, np.where(side > 0, flat.upper, x))
    near = np.abs(corner - x) <= 1e-5 * np.abs(x).max(initial=0)
    kept = np.abs(y) > np.where(active, 1e-8, 1e-5) * np.abs(y).max(initial=0)
    return _snapped(flat, np.where(near, corner, x), 1e-12), y * kept


def _snapped(flat: Flat, x: Array, near: float) -> Array:
    """The point with entries that are nearly 0, or nearly on a bound, put there."""
    reach = near * max(1.0, np.abs(x).max(initial=0))
    for level in (0.0, flat.lower, flat.upper):
        x = np.where(np.abs(x - level) <= reach, level, x)
    return np.clip(x, flat.lower, flat.upper)
