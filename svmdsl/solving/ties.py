"""The middle of a tie, so that a prediction does not depend on the solver.

When no row lies on the margin, as happens at a small C, a whole interval of intercepts is optimal.
A simplex method returns one end, which may put every row in one class. LIBSVM returns the middle,
and so do we: for an intercept, and for the multiplier that stands for it in a dual. The answer is
confirmed afterwards like any other.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from dataclasses import replace

import numpy as np

from svmdsl.certify import check_point
from svmdsl.problem import Answer, Array, Expression, Point, Problem, Rows, Variables
from svmdsl.problem.structure import analyse
from svmdsl.problem.structure.arrow import FEW, MAX_GROUP
from svmdsl.problem.structure.slacks import with_least_slack, without_slack
from svmdsl.problem.tolerances import RELATIVE, ROUNDING

NEAR = 1e-7
"""A multiplier this near 0 or its cap, or a variable this near its bound, is there."""

NARROW = 1e-5
"""Against a typical row's value. Over a narrower tie, a squared loss cannot be told from flat."""

SAMPLE = 500
"""So many rows show how a block has the intercepts, and take no time to pass over."""

MAX_STEPS = 60


def centred(problem: Problem, answer: Answer) -> Answer:
    if answer.status != "optimal" or answer.x is None or problem.objective is None:
        return answer
    if problem.has_quadratic_rows or problem.has_integers:
        return answer
    intercepts = analyse(problem).intercepts
    few = 0 < sum(block.size for block in intercepts) <= MAX_GROUP
    if few and not _are_pinned(problem, answer.duals, intercepts):
        answer = replace(answer, x=_middle_intercepts(problem, answer.x, intercepts))
    balances = [rows for rows in problem.rows.values() if rows.size == 1 and rows.relation == "=="]
    for rows in balances if answer.duals and len(balances) <= FEW and not problem.cones else ():
        answer = _middle_multiplier(problem, answer, rows)
    return answer


def _slopes(body: Expression, rows: Array, intercepts: Sequence[Variables]) -> Array:
    """In some of these rows, from all over the block."""
    rows = rows if len(rows) <= SAMPLE else np.random.default_rng(0).choice(rows, SAMPLE)
    parts = ((body.linear.get(block.name), block.size) for block in intercepts)
    return np.hstack([a.take(rows).dense() if a else np.zeros((len(rows), n)) for a, n in parts])


def _are_pinned(problem: Problem, duals: Point | None, intercepts: Sequence[Variables]) -> bool:
    """Whether the multipliers show rows on kinks that leave no room. This reads no data."""
    if duals is None or problem.height <= SAMPLE:
        return False
    pinning = [np.zeros((1, sum(block.size for block in intercepts)))]
    for loss in analyse(problem).losses:
        price = loss.cost - sum(duals[name] @ each for name, each in loss.budgets.items())
        for piece in loss.pieces:
            y = duals[piece.block][piece.rows] * piece.coefficient
            cap = price * loss.weight[piece.groups] if loss.slack and not loss.squared else np.inf
            between = (y > NARROW * y.max()) & (y < (1 - NARROW) * cap)
            pinning.append(_slopes(piece.affine, np.flatnonzero(between), intercepts))
    return bool(np.linalg.matrix_rank(np.vstack(pinning)) == pinning[0].size)


def _middle_intercepts(problem: Problem, x: Point, intercepts: Sequence[Variables]) -> Point:
    """With all else fixed, and each slack at its least, the cost is convex in the intercepts."""
    in_cones = {name for cones in problem.cones.values() for name in cones.tail.names}
    names = [block.name for block in intercepts]
    moving = {*names, *(analyse(problem).slacks.keys() - in_cones)}
    blocks = [rows for rows in problem.rows.values() if rows.body.names & moving]
    # In `part` the intercepts count from where they are, so that large ones lose no digits.
    origin = {**x, **{block.name: np.zeros(block.size) for block in intercepts}}
    part = replace(problem, rows={}).including(
        *(replace(rows, body=_fixed(rows.body, moving, x, origin)) for rows in blocks),
        *(replace(b, lower=b.lower - x[b.name], upper=b.upper - x[b.name]) for b in intercepts),
    )
    slacks = [s for name, s in analyse(part).slacks.items() if name in moving and name not in names]
    assert problem.objective is not None
    cost = _terms(problem.objective, moving)

    def at(shift: Array) -> Point:
        parts = np.split(shift, np.cumsum([block.size for block in intercepts]))
        return with_least_slack(slacks, origin | dict(zip(names, parts, strict=False)))

    shift = np.zeros(sum(block.size for block in intercepts))
    conditions, base = [-cost + cost.value(at(shift))], at(shift)
    for rows in part.rows.values():
        for side in (rows.body, -rows.body)[: 1 + (rows.relation == "==")]:
            conditions.append(side + np.maximum(-side.value(base), 0))
    lower = np.concatenate([part.variables[name].lower for name in names])
    upper = np.concatenate([part.variables[name].upper for name in names])

    def excess(shift: Array) -> float:
        point = at(shift)
        short = (-e.value(point) - FEW * ROUNDING * e.magnitude(point) for e in conditions)
        outside = np.maximum(np.minimum(lower, 0) - shift, shift - np.maximum(upper, 0))
        return max(float(each.max(initial=0)) for each in (*short, outside))

    bodies = [rows.body for rows in part.rows.values() if rows.body.names & set(names)]
    slopes = np.vstack([_slopes(body, np.arange(body.size), intercepts) for body in bodies])
    bare = without_slack(slacks, origin)
    typical = max(np.abs(body.value(bare)).mean() for body in bodies) / np.abs(slopes).max()
    for direction in _directions(slopes) * typical:
        up, down = (_reach(excess, shift, way) for way in (direction, -direction))
        shift = shift + direction * (up - down) / 2 if up + down < np.inf else shift
    if not shift.any():
        return x
    moved = dict(at(shift))
    moved |= {name: x[name] + moved[name] for name in names}
    dearer = problem.cost(moved) - problem.cost(x) > RELATIVE**1.5 * abs(problem.cost(x))
    return x if dearer or check_point(problem, moved).broken else moved


def _terms(whole: Expression, names: Container[str]) -> Expression:
    linear = {name: block for name, block in whole.linear.items() if name in names}
    products = (p for p in whole.products if any(n in names for n in p.left.names | p.right.names))
    return Expression(np.zeros(whole.size), linear, tuple(products))


def _fixed(whole: Expression, moving: Container[str], x: Point, origin: Point) -> Expression:
    """In the moving blocks alone, with the value at `origin` that the whole has at x."""
    terms = _terms(whole, moving)
    return terms + (whole.value(x) - terms.value(origin))


def _directions(slopes: Array) -> Array:
    """If possible, each moves only one kind of row, as b ± ρ do the classes of the ν-SVM. Then each
    has its own interval, and the order in which they are centred does not matter."""
    slopes = slopes[slopes.any(axis=1)]
    leading = slopes[np.arange(len(slopes)), np.argmax(slopes != 0, axis=1)]
    kinds = np.unique(np.round(slopes / leading[:, None], 12) + 0.0, axis=0)
    separate = len(kinds) == kinds.shape[1] == np.linalg.matrix_rank(kinds)
    return np.linalg.inv(kinds).T if separate else np.eye(kinds.shape[1])


def _reach(excess: Callable[[Array], float], start: Array, direction: Array) -> float:
    """How many times the direction can be added while a convex excess stays at 0."""
    near = NARROW
    while not (at_near := excess(start + near * direction)) > 0:
        near *= FEW
        if near > NARROW**-2:
            return np.inf
    if near == NARROW:
        return 0.0
    # From outside, the secant never overshoots, and is exact once it is on the last linear piece.
    far, at_far = 2 * near, excess(start + 2 * near * direction)
    for _ in range(MAX_STEPS):
        if not 0 < at_near < at_far:
            break
        near, far = near - at_near * (far - near) / (at_far - at_near), near
        at_near, at_far = excess(start + near * direction), at_near
    return near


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
