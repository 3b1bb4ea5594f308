"""Putting a variable that is at its bound exactly on it.

A solver leaves 2e-16, or an interior-point method 1e-9, where the optimum has 0. A model that asks
which variables are strictly inside their bounds, as `0 < a[i] < C` does, would count those too.
"""

from __future__ import annotations

import numpy as np

from svmdsl.problem import Point, Problem
from svmdsl.problem.lagrangian import reduced_costs

ROUNDED = 1e-12
"""A distance from a bound that is this share of the block's largest value is only rounding."""

FARTHEST = 1e-5
"""No variable is moved by more than this share of the point's largest value."""

SAME_SLOPE = 1e-4
"""The move may change the slopes of the objective by this share, and no more."""


def on_bounds(problem: Problem, x: Point, duals: Point | None) -> Point | None:
    """Return the point with such variables moved on to their bounds, or None if there are none.

    At an optimum, either a variable's distance from a bound or its reduced cost is 0. Each is
    measured on its own scale, and the smaller is taken to be 0.
    """
    largest = max((np.abs(values).max(initial=0) for values in x.values()), default=0.0)
    nearest = {
        name: np.where(x[name] - block.lower <= block.upper - x[name], block.lower, block.upper)
        for name, block in problem.variables.items()
        if block.definition is None
    }
    offsets = {name: x[name] - bound for name, bound in nearest.items()}
    if not any(np.any((d != 0) & (np.abs(d) <= FARTHEST * largest)) for d in offsets.values()):
        return None
    origin = {name: np.zeros(len(values)) for name, values in x.items()}
    slopes, reduced = reduced_costs(problem, x, {}), reduced_costs(problem, x, duals or {})
    terms = slopes, reduced, reduced_costs(problem, origin, {})
    scales = {name: max(np.abs(each[name]).max(initial=0) for each in terms) or 1.0 for name in x}
    moved, is_priced = dict(x), duals is not None
    for name, offset in offsets.items():
        share = np.clip(np.sign(offset) * reduced[name] / scales[name], 0, FARTHEST) * is_priced
        reach = np.maximum(share * largest, ROUNDED * np.abs(x[name]).max(initial=0))
        moved[name] = np.where(np.abs(offset) <= reach, nearest[name], x[name])
    if all(np.array_equal(moved[name], x[name]) for name in offsets):
        return None
    # The slopes of a dual are its decisions, which on data far from 0 even a tiny move can spoil.
    after = reduced_costs(problem, moved, {})
    same = (np.abs(after[name] - slopes[name]) <= SAME_SLOPE * scales[name] for name in x)
    return moved if all(map(np.all, same)) else None
