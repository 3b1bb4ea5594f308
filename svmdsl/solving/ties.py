"""The middle of a tie, so that a prediction does not depend on the solver.

When no row lies on the margin, as happens at a small C, a whole interval of intercepts is optimal.
A simplex method returns one end, which may put every row in one class. LIBSVM returns the middle,
and so do we: for an intercept, and for the multiplier that stands for it in a dual. The answer is
confirmed afterwards like any other.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmdsl.certify import check_point
from svmdsl.certify.slacks import Slacks
from svmdsl.problem import Answer, Array, Problem, Rows, flatten

NEAR = 1e-7
"""A multiplier this near 0 or its cap, or a variable this near its bound, is there."""
MOST = 4
"""With more candidates than this, a model has no one intercept."""


def centred(problem: Problem, answer: Answer) -> Answer:
    if answer.status != "optimal" or not answer.duals or problem.objective is None:
        return answer
    if problem.cones or problem.has_quadratic_rows or problem.has_integers:
        return answer
    intercepts = [
        name
        for name, block in problem.variables.items()
        if block.size == 1 and np.isinf([block.lower, block.upper]).all()
    ]
    balances = [rows for rows in problem.rows.values() if rows.size == 1 and rows.relation == "=="]
    for name in intercepts if len(intercepts) <= MOST else ():
        if name not in problem.objective.names and _may_be_tied(problem, answer, name):
            answer = _middle_intercept(problem, answer, name)
    for rows in balances if len(balances) <= MOST else ():
        answer = _middle_multiplier(problem, answer, rows)
    return answer


def _may_be_tied(problem: Problem, answer: Answer, name: str) -> bool:
    """In a tie each multiplier is 0 or its slack's price. Testing the least is quick."""
    assert answer.duals is not None and problem.objective is not None
    own = [answer.duals[key] for key, rows in problem.rows.items() if name in rows.body.linear]
    y = np.concatenate([np.zeros(0), *own])
    least = y.min(where=y > NEAR * y.max(initial=0), initial=np.inf)
    prices = (block.dense() for block in problem.objective.linear.values())
    return any(np.any(np.abs(each / least - 1) <= NEAR) for each in prices)


def _middle_intercept(problem: Problem, answer: Answer, name: str) -> Answer:
    """A row with no multiplier must go on needing no slack, and any other must go on needing it."""
    assert answer.x is not None and answer.duals is not None
    flat = flatten(problem)
    slacks, x, y = Slacks.of(flat), flat.join_point(answer.x), flat.join_duals(answer.duals)
    step = np.zeros(len(x))
    step[flat.columns[name]] = 1
    bare = x.copy()
    own = slacks.columns[step[slacks.columns] == 0]
    bare[own] = np.clip(0, flat.lower[own], flat.upper[own])
    signs = np.where(y > NEAR * y.max(), -1.0, 1.0)
    shift = _middle(signs * flat.slacks(bare), signs * flat.matrix.dot(step))
    if shift is None:
        return answer
    moved = flat.point(slacks.reset(x + shift * step))
    cost = problem.cost(answer.x)
    if problem.cost(moved) > cost + 1e-12 * abs(cost) or check_point(problem, moved).broken:
        return answer
    return replace(answer, x=moved)


def _middle_multiplier(problem: Problem, answer: Answer, balance: Rows) -> Answer:
    """With all of the row's variables on their bounds, only their reduced costs' signs limit it."""
    assert answer.x is not None and answer.duals is not None and problem.objective is not None
    x, duals = answer.x, answer.duals
    sides = {}
    for name in balance.body.linear:
        block, reach = problem.variables[name], NEAR * np.abs(x[name]).max(initial=0)
        low, high = x[name] - block.lower <= reach, block.upper - x[name] <= reach
        if not np.all(low | high):
            return answer
        sides[name] = low.astype(float) - high
    slopes = problem.objective.gradient(x, np.ones(1))
    values, rates = [np.zeros(0)], [np.zeros(0)]
    for name, side in sides.items():
        touching = (rows for rows in problem.rows.values() if name in rows.body.linear)
        pull = sum(rows.body.linear[name].tdot(duals[rows.name]) for rows in touching)
        values.append(side * (slopes.get(name, 0) - pull))
        rates.append(-side * balance.body.linear[name].tdot(np.ones(1)))
    shift = _middle(np.concatenate(values), np.concatenate(rates))
    if shift is None:
        return answer
    return replace(answer, duals={**duals, balance.name: duals[balance.name] + shift})


def _middle(values: Array, rates: Array) -> float | None:
    """Of the shifts that keep `values + shift * rates` at or above 0, if those have a middle."""
    zeros = np.divide(-values, rates, out=np.zeros(len(values)), where=rates != 0)
    low = zeros.max(where=rates > 0, initial=-np.inf)
    high = zeros.min(where=rates < 0, initial=np.inf)
    return float(low + high) / 2 if -np.inf < low < high < np.inf else None
