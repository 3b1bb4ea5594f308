"""Centring the data in a dual, where it lies along the rows and the intercept is an equality.

Before: e == 0 for one row e, and equalities r == 0 that are nearly multiples of it.
After:  r - m·e == 0, with m = r·e / e·e.

The multiplier of e is then its new self less Σ m times the multipliers of r.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmdsl.problem import Array, Dense, Point, Problem, Rows
from svmdsl.rewrites.step import Step, changing


def centre_rows(problem: Problem) -> Step | None:
    equalities = [r for r in problem.rows.values() if r.relation == "==" and not r.body.products]
    for level in (rows for rows in equalities if rows.size == 1 and len(rows.body.linear) == 1):
        found = {r.name: _means(r, level) for r in equalities if r is not level}
        if means := {name: m for name, m in found.items() if m.any()}:
            return _centred(problem, level, means)
    return None


def _means(rows: Rows, level: Rows) -> Array:
    ((name, own),) = level.body.linear.items()
    block = rows.body.linear.get(name)
    if block is None or not block.is_dense or len(rows.body.linear) == 1:
        return np.zeros(rows.size)
    e = own.tdot(np.ones(1))
    cross = block.dot(e)
    means = cross / (e @ e)
    return np.where(means * cross > 0.9 * block.transposed().column_squares(), means, 0)


def _centred(problem: Problem, level: Rows, means: dict[str, Array]) -> Step:
    changed = [
        replace(rows, body=rows.body - level.body.mapped_by(Dense.of(means[name][:, None])))
        for name, rows in problem.rows.items()
        if name in means
    ]

    def shifted(y: Point, sign: int = -1) -> Point:
        return {level.name: y[level.name] + sign * sum(m @ y[n] for n, m in means.items())}

    summary = f"centre the data, by subtracting multiples of {level.name}"
    after, back = problem.including(*changed), changing(duals=shifted, farkas=shifted)
    return Step("centre", summary, after, back, lambda x, y: ({}, shifted(y, 1)))
