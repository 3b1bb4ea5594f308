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
from svmdsl.problem import Answer, Array, Dense, Expression, Point, Problem, Rows, Variables
from svmdsl.problem.lagrangian import reduced_costs
from svmdsl.problem.structure import analyse
from svmdsl.problem.structure.arrow import FEW, MAX_GROUP
from svmdsl.problem.structure.slacks import with_least_slack, without_slack
from svmdsl.problem.tolerances import RELATIVE, ROUNDING

NARROW = 1e-5
"""Against a typical row's value. Over a narrower tie, a squared loss cannot be told from flat.
It is also how near a bound or a cap counts as on it."""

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
    return _middle_multipliers(problem, answer)


def _middle_multipliers(problem: Problem, answer: Answer) -> Answer:
    """In a dual, the multipliers of a few sums are the intercepts, and those of the rows that cap
    single variables are the slacks. Their own problem is the dual of the one linearised at x."""
    x, y = answer.x, answer.duals
    if x is None or y is None:
        return answer
    slacks = analyse(problem).slacks
    sums = [r for r in problem.rows.values() if _is_sum(r) and not _is_budget(r, slacks)]
    if len(sums) > FEW or all(rows.relation != "==" for rows in sums):
        return answer
    long = {name for rows in sums for name in rows.body.names}
    caps = [
        rows
        for rows in problem.rows.values()
        if rows not in sums and (own := long & rows.body.names)
        if all(rows.body.linear[name].stored <= rows.size for name in own)
    ]
    if not caps and _pins(problem, x, sums):
        return answer
    moving = {rows.name: rows for rows in sums + caps}
    costs = reduced_costs(problem, x, {name: y[name] for name in y if name not in moving})
    dual, cost = Problem({}, {}, {}, None), Expression(np.array([abs(problem.cost(x))]))
    for name, rows in moving.items():
        block = Variables.added(name, rows.size, -np.inf if rows.relation == "==" else 0)
        dual, cost = dual.including(block), cost + _total(block.expression, rows.body.constant)
    point = {name: y[name] for name in moving}
    for v in problem.variables.values():
        slopes = {n: r.body.linear[v.name] for n, r in moving.items() if v.name in r.body.linear}
        body = Expression(
            costs[v.name], {n: a.transposed().scaled(-1.0) for n, a in slopes.items()}
        )
        if slopes and np.isfinite(v.upper).all():
            cap = Variables.added(problem.fresh(f"{v.name} cap"), v.size, 0)
            point[cap.name], dual = np.maximum(-body.value(point), 0), dual.including(cap)
            body, cost = body + cap.expression, cost + _total(cap.expression, v.upper)
        if slopes:
            floored = np.isfinite(v.lower).all()
            dual = dual.including(Rows(v.name, body, ">=" if floored else "==", v.grid))
            cost -= _total(body, v.lower if floored else np.zeros(v.size))
    intercepts = [dual.variables[rows.name] for rows in sums]
    point = {**_middle_intercepts(replace(dual, objective=cost), point, intercepts)}
    return replace(answer, duals={**y, **{name: point[name] for name in moving}})


def _is_sum(rows: Rows) -> bool:
    """One row, or a few equations that only add and subtract, as for a threshold of each class."""
    if rows.size == 1 or rows.size > FEW or rows.relation != "==":
        return rows.size == 1
    sizes = (np.abs(each.dense()) for each in rows.body.linear.values())
    return all(each.shape[1] > rows.size and len(np.unique(each[each > 0])) == 1 for each in sizes)


def _is_budget(rows: Rows, slacks: Container[str]) -> bool:
    """Two blocks of multipliers that share caps look like slacks, but balance each other."""
    is_balance = rows.relation == "==" and len(rows.body.names) > 1
    return not is_balance and any(name in slacks for name in rows.body.names)


def _total(entries: Expression, weights: Array) -> Expression:
    return entries.mapped_by(Dense.row(weights))


def _pins(problem: Problem, x: Point, sums: Sequence[Rows]) -> bool:
    """Whether the variables between their bounds settle the multipliers of these rows."""
    slopes = [rows.body.gradient(x, one) for rows in sums for one in np.eye(rows.size)]
    pinning = []
    for v in problem.variables.values():
        room = np.minimum(x[v.name] - v.lower, v.upper - x[v.name])
        inside = room > NARROW * np.abs(x[v.name]).max(initial=0)
        pinning.append([each.get(v.name, np.zeros(v.size))[inside] for each in slopes])
    return _rank(np.hstack(pinning)) == len(slopes)


def _rank(matrix: Array) -> int:
    return int(np.linalg.matrix_rank(matrix)) if matrix.size else 0  # NumPy 2.0 needs an entry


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
    return _rank(np.vstack(pinning)) == pinning[0].size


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
    using = {link.rows for slack in slacks for link in slack.users}
    fed = [s for s in slacks if any(link.rows in using for link in s.holders)]
    assert problem.objective is not None
    cost = _terms(problem.objective, moving)

    def at(shift: Array) -> Point:
        parts = np.split(shift, np.cumsum([block.size for block in intercepts]))
        point = with_least_slack(slacks, origin | dict(zip(names, parts, strict=False)))
        for slack in fed:
            point[slack.block.name] = slack.least(point)
        return point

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
    slopes = np.vstack([0 * shift, *(_slopes(e, np.arange(e.size), intercepts) for e in bodies)])
    if not slopes.any():
        return x
    bare = without_slack(slacks, origin)
    typical = max(np.abs(body.value(bare)).mean() for body in bodies) / np.abs(slopes).max()
    for direction in _directions(slopes) * typical:
        up, down = (_reach(excess, shift, way) for way in (direction, -direction))
        shift = shift + direction * (up - down) / 2 if up + down < np.inf else shift
    if not shift.any():
        return x
    moved = dict(at(shift))
    moved |= {name: x[name] + moved[name] for name in names}
    # On data far from 0, rounding alone gives the rows on the margin some slack.
    dearer = problem.cost(moved) - problem.cost(x) > RELATIVE / 10 * abs(problem.cost(x))
    # Multipliers that are 0 but for rounding can miss their rows wherever the intercepts are.
    breaks = check_point(problem, moved).broken and not check_point(problem, x).broken
    return x if dearer or breaks else moved


def _terms(whole: Expression, names: Container[str]) -> Expression:
    linear = {name: block for name, block in whole.linear.items() if name in names}
    products = (p for p in whole.products if any(n in names for n in p.names))
    return Expression(np.zeros(whole.size), linear, tuple(products))


def _fixed(whole: Expression, moving: Container[str], x: Point, origin: Point) -> Expression:
    """In the moving blocks alone, with the value at `origin` that the whole has at x."""
    terms = _terms(whole, moving)
    return terms + (whole.value(x) - terms.value(origin))


def _directions(slopes: Array) -> Array:
    """If possible, each moves only one kind of row, as b ± ρ do the classes of the ν-SVM. Then each
    has its own interval, and the order in which they are centred does not matter. A budget that
    both kinds share can leave one intercept free by itself, so each is tried alone as well."""
    slopes = slopes[slopes.any(axis=1)]
    leading = slopes[np.arange(len(slopes)), np.argmax(slopes != 0, axis=1)]
    kinds = np.unique(np.round(slopes / leading[:, None], 12) + 0.0, axis=0)
    separate = len(kinds) == kinds.shape[1] == _rank(kinds)
    alone = np.eye(kinds.shape[1])
    mixed = separate and np.count_nonzero(kinds) > len(kinds)
    return np.vstack([np.linalg.inv(kinds).T, alone]) if mixed else alone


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
        if not 0 < at_near < at_far or far - near < NARROW**2 * near:  # or rounding sets the slope
            break
        near, far = near - at_near * (far - near) / (at_far - at_near), near
        at_near, at_far = excess(start + near * direction), at_near
    # It can overshoot where one slack feeds another, as the excess is then convex only near 0.
    if not excess(start + near * (1 + NARROW) * direction) > 0:
        while far - near > NARROW**2 * far:
            middle = (near + far) / 2
            near, far = (near, middle) if excess(start + middle * direction) > 0 else (middle, far)
    return near
