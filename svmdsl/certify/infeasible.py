"""Proving that no point is feasible, by multipliers that add the rows up to a contradiction."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from svmdsl.certify.combination import combine
from svmdsl.certify.multipliers import RESIDUAL, Dual, exposed, repair
from svmdsl.certify.slacks import Slacks
from svmdsl.problem import Answer, Array, Flat, Point, Problem, flatten
from svmdsl.problem.deadline import NEVER, Deadline
from svmdsl.problem.sizes import without_negligible
from svmdsl.problem.tolerances import ROUNDING


def prove_infeasible(
    problem: Problem, farkas: Point | None, deadline: Deadline = NEVER
) -> Answer | None:
    """Return `infeasible` with a checked certificate, or None. The certificate is the solver's
    `farkas` repaired, or else one that is found here."""
    flat = flatten(problem)
    slacks, zeros = Slacks.of(flat), np.zeros(len(flat.lower))
    with np.errstate(all="ignore"):
        for y in _candidates(flat, None if farkas is None else flat.join_duals(farkas), deadline):
            if y is None or not y.any():
                continue
            y = repair(slacks, Dual(y, zeros, zeros, None), deadline)[0].y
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
    open_ = exposed(flat, -slope)
    residual = np.max(np.abs(slope[open_]) / size[open_], initial=0)
    corner = np.where(open_ | (slope == 0), 0, np.where(slope > 0, flat.upper, flat.lower))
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
    lower, upper = np.isfinite(flat.lower), np.isfinite(flat.upper)
    y = combine(flat, rows, lower, upper, np.zeros(len(lower)), deadline, -1.0)
    return None if y is None else _sparser(flat, y, 1e-13)


def _sparser(flat: Flat, y: Array, share: float) -> Array:
    return flat.into_dual(without_negligible(y, share))
