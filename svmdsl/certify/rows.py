"""The check that a point meets a problem's constraints."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from svmdsl.problem import Array, Cones, Expression, Point, Problem, Rows
from svmdsl.problem.cones.base import tail_norms, totals
from svmdsl.problem.tolerances import RELATIVE, ROUNDING

LOOSEST = 1e-3
"""No row may be missed by more than this share of the largest constant in its block."""

NEGLIGIBLE = 1e-12
"""A term this small beside the point's largest entry is what a solver writes for zero."""


@dataclass(frozen=True)
class Check:
    """The result of checking a point."""

    violation: float
    """The largest amount by which any row is missed."""
    broken: str | None
    """The first block that is missed by more than it may be."""


def check_point(problem: Problem, x: Point) -> Check:
    """Check the point against every bound, row and cone."""
    violation, broken = 0.0, None
    for block in problem.variables.values():
        values = x[block.name]
        inside = np.all((values >= block.lower) & (values <= block.upper) & np.isfinite(values))
        if not inside or (block.integer and np.any(values != np.round(values))):
            return Check(np.inf, block.name)
    results = [(rows.name, _check_rows(rows, x)) for rows in problem.rows.values()]
    results += [(cones.name, _check_cones(cones, x)) for cones in problem.cones.values()]
    for name, (missed, holds) in results:
        violation, broken = max(violation, missed), broken or (None if holds else name)
    return Check(violation, broken)


def within_domains(problem: Problem, x: Point) -> dict[str, Array]:
    """Return the point clipped to its bounds, with its integers rounded."""
    blocks = problem.variables.items()
    whole = {name: np.round(x[name]) if block.integer else x[name] for name, block in blocks}
    return {name: np.clip(whole[name], block.lower, block.upper) + 0.0 for name, block in blocks}


def allowance(body: Expression, x: Point) -> Array:
    """Return the amount by which each row may be missed.

    A row is measured against its constant. Against the size of its terms, data far from the origin
    would hide a large miss, as two huge terms cancel. A row with no constant is measured, more
    tightly, against its smallest block of terms.
    """
    sizes = body.magnitudes(x)
    total, constant = sizes.sum(axis=0), np.abs(body.constant)
    overall = max((float(np.abs(values).max(initial=0)) for values in x.values()), default=0.0)
    peak = np.max([np.zeros(body.size), *(b.row_peak() for b in body.linear.values())], axis=0)
    smallest = np.min(sizes, axis=0, where=sizes > NEGLIGIBLE * total, initial=np.inf)
    own = np.where(np.isfinite(smallest), smallest, 0) * RELATIVE / 10
    noise = np.where(total <= NEGLIGIBLE * peak * overall, total, 0)
    scale = np.where(constant > ROUNDING * total, RELATIVE * constant, np.maximum(own, noise))
    return scale + ROUNDING * (total + constant)


def _check_rows(rows: Rows, x: Point) -> tuple[float, bool]:
    values = rows.body.value(x)
    missed = np.abs(values) if rows.relation == "==" else np.maximum(-values, 0)
    worst = float(missed.max(initial=0))
    if rows.relation == ">":
        return worst, bool(np.all(values > 0))
    doubtful = np.flatnonzero(~(missed <= RELATIVE * np.abs(rows.body.constant)))
    if not len(doubtful):
        return worst, True
    # At a point so large that rounding swamps the constants, a row cannot be said to hold.
    most = LOOSEST * np.abs(rows.body.constant).max() or np.inf
    holds = worst <= most and np.all(missed[doubtful] <= allowance(rows.body.take(doubtful), x))
    return worst, bool(holds)


def _check_cones(cones: Cones, x: Point) -> tuple[float, bool]:
    s = cones.value(x)
    excess = cones.kind.excess(s, cones.owners)
    missed = np.abs(excess) if cones.exact else np.maximum(excess, 0)
    terms = totals(np.append(cones.head.magnitude(x), cones.tail.magnitude(x)), cones.owners)
    size = np.maximum(tail_norms(s, cones.owners), s[: cones.size])
    allowed = RELATIVE / 10 * size + ROUNDING * terms
    return float(missed.max(initial=0)), bool(np.all(missed <= allowed))
