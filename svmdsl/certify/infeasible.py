"""Proving that no point is feasible, by multipliers that add the rows up to a contradiction."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from svmdsl.certify.multipliers import RESIDUAL, Dual, repair
from svmdsl.certify.recovery import combine
from svmdsl.problem import Answer, Array, Expression, Flat, Point, Problem, flatten
from svmdsl.problem.deadline import NEVER, Deadline
from svmdsl.problem.quadratic import expand
from svmdsl.problem.sizes import without_negligible
from svmdsl.problem.tolerances import ROUNDING


def prove_infeasible(
    problem: Problem, farkas: Point | None, deadline: Deadline = NEVER
) -> Answer | None:
    """Return `infeasible` with a checked certificate, or None. The certificate is the solver's
    `farkas` repaired, or else one that is found here."""
    flat = replace(flatten(problem), objective=expand(Expression(np.zeros(1)), problem.columns()))
    with np.errstate(all="ignore"):
        for y in _candidates(flat, None if farkas is None else flat.join_duals(farkas), deadline):
            if y is None or not y.any():
                continue
            y = repair(Dual(flat, y, np.zeros(problem.width)), deadline).y
            if is_contradiction(flat, y := _sparser(flat, y, 1e-14)):
                return Answer("infeasible", farkas=flat.duals(y), bound_source="checked")
            if deadline.passed:
                break
    return None


def is_contradiction(flat: Flat, y: Array) -> bool:
    """Return whether `y @ (A x + c)` is negative for every x within the bounds. No feasible point
    makes it negative, so then there is none.

    What is left on an unbounded variable must be rounding, column by column: at 1e-7, separable
    data with a thin margin passes for infeasible.
    """
    if not np.array_equal(y, flat.into_dual(y)):
        return False
    slope, size = flat.matrix.tdot(y), flat.matrix.power_tdot(np.abs(y))
    corner = np.where(slope > 0, flat.upper, np.where(slope < 0, flat.lower, 0))
    open_ = np.isinf(corner)
    residual = np.max(np.abs(slope[open_]) / size[open_], initial=0)
    corner[open_] = 0
    highest = y @ flat.constant + slope @ corner
    terms = np.abs(y) @ np.abs(flat.constant) + size @ np.abs(corner)
    return bool(residual <= RESIDUAL and highest < -(ROUNDING + 1e6 * residual) * terms)


def _candidates(flat: Flat, claimed: Array | None, deadline: Deadline) -> Iterator[Array | None]:
    """Yield multipliers to try. Those on few rows come first, as they explain the most clearly."""
    if claimed is not None and np.isfinite(claimed).all():
        claimed = flat.into_dual(claimed)
        support = np.flatnonzero(claimed[: flat.plain])
        if len(support) > len(flat.lower) + 1:
            heaviest = np.argsort(-np.abs(claimed[support]))[: 20 * len(flat.lower) + 200]
            yield _fewest(flat, np.sort(support[heaviest]), deadline)
        yield _sparser(flat, claimed, 1e-7)
        yield claimed
    yield _fewest(flat, np.arange(flat.plain), deadline)


def _fewest(flat: Flat, rows: Array, deadline: Deadline) -> Array | None:
    """Return multipliers on as few of these rows as will add up to `-1 >= 0`, or nearly so."""
    bounds, target = np.isfinite([flat.lower, flat.upper]), np.append(np.zeros(len(flat.lower)), -1)
    y = combine(flat, rows, bounds, target, deadline)
    return None if y is None else _sparser(flat, y, 1e-13)


def _sparser(flat: Flat, y: Array, share: float) -> Array:
    return flat.into_dual(without_negligible(y, share))
