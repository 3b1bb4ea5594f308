"""The norm of many rows in few variables is that of a few rows.

Before: t >= ‖A·x + c‖, with a tall A, as for the spread of a class along w.
After:  t >= ‖R·(x, 1)‖, where Q·R is the matrix [A c], and Q has orthonormal columns.

The multipliers of the long tail are Q times those of the short one.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import linalg

from svmdsl.problem import Cones, Dense, Expression, Point, Problem
from svmdsl.problem.cones import SECOND_ORDER
from svmdsl.problem.quadratic import layout
from svmdsl.rewrites.step import LONG, Step, changing

TALL = 4
"""A tail with fewer rows than this for each variable is left as it is."""

FULLEST = 20
"""The most entries that the dense matrix may have for each that is held."""


def shorten(problem: Problem) -> Step | None:
    for cones in problem.cones.values():
        tail, width = cones.tail, sum(cones.tail.widths.values())
        if cones.kind is not SECOND_ORDER or tail.size < LONG * cones.size or not width:
            continue
        tall = np.bincount(cones.owners, minlength=cones.size).min() >= TALL * (width + 1)
        if tall and tail.size * width <= FULLEST * tail.coefficients:
            return _step(problem, cones)
    return None


def _step(problem: Problem, cones: Cones) -> Step:
    tail, count = cones.tail, cones.size
    whole = np.column_stack([*(block.dense() for block in tail.linear.values()), tail.constant])
    parts = np.split(whole, np.searchsorted(cones.owners, np.arange(1, count)))
    bases, factors = zip(*(linalg.qr(part, mode="economic") for part in parts), strict=True)
    R, columns = np.vstack(factors), layout(tail.widths)
    short = Expression(R[:, -1], {name: Dense.of(R[:, place]) for name, place in columns.items()})

    def lengthened(y: Point) -> Point:
        heads, tails = np.split(y[cones.name], [count])
        long = (Q @ each for Q, each in zip(bases, np.split(tails, count), strict=True))
        return {cones.name: np.concatenate([heads, *long])}

    owners = np.repeat(np.arange(count), whole.shape[1])
    after = problem.including(replace(cones, tail=short, owners=owners))
    summary = f"replace the {tail.size:,} rows in a norm by {len(R):,} with the same norm"
    return Step("shorten", summary, after, changing(duals=lengthened, farkas=lengthened))
