"""Centring the data on the intercept, by an exact change of variables.

An intercept b is a continuous column a with no curvature that many rows share. For any other column
A of a variable w, put b = b′ - m·w with m = aᵀA / aᵀa. That leaves A - m·a in the rows, and the
multipliers as they were. Only columns with cos² to a above ½ are moved, so sparse data stays
sparse. The rows' constants are centred in the same way.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import sparse

from svmdsl.problem import Expression, Problem, Rows, Variables
from svmdsl.problem.operators import Array, Dense, Diagonal, Operator, Sparse
from svmdsl.problem.tolerances import ROUNDING
from svmdsl.rewrites.step import Step, restoring, rewritten

MAX_INTERCEPTS = 200
"""The most intercepts that one block may have, as when there is one for each class."""


def centre(problem: Problem) -> Step | None:
    intercepts = _intercepts(problem)
    done = {block.name for block in intercepts}
    after, shifts = problem, {}
    for block in intercepts:
        if (shift := _shift(after, block, done)) is not None:
            after, shifts[block.name] = _shifted(after, block, shift), shift
    if not shifts:
        return None
    old = {name: problem.variables[name].expression + shift for name, shift in shifts.items()}
    summary = f"centre the data, taking {', '.join(shifts)} as the intercept"
    return Step("centre", summary, after, restoring(old))


def _intercepts(problem: Problem) -> list[Variables]:
    """Return the blocks that shift many rows, or many arguments of a smooth loss, by one amount.
    Those with no bounds come first."""
    losses = [cones for cones in problem.cones.values() if cones.kind.has_unit]
    bodies = [*(rows.body for rows in problem.rows.values()), *(cones.tail for cones in losses)]
    curved = problem.without(cones.name for cones in losses).curved
    curved |= {name for cones in losses for name in cones.head.names - cones.tail.names}
    priced = problem.objective.names if problem.objective else set()
    found = []
    for name, block in problem.variables.items():
        columns = [body.linear[name] for body in bodies if name in body.linear]
        is_slack = block.size > 1 and name in priced
        if columns and not (block.integer or is_slack or name in curved):
            tallest = max(columns, key=lambda column: column.shape[0])
            if 0 < block.size <= min(MAX_INTERCEPTS, tallest.shape[0] / 2):
                found += [block] if _is_level(tallest, block) else []
    return sorted(found, key=lambda block: block.has_bounds)


def _is_level(columns: Operator, block: Variables) -> bool:
    """Return whether the block is a scalar, or all its coefficients have the same size. Those of an
    intercept for each class do, and those of a measured feature do not."""
    if not block.grid.shape or (columns.is_dense and block.size > 1):
        return not block.grid.shape
    sizes = np.abs(columns.sparse().data)
    return len(sizes) >= 2 * block.size and bool(np.all(sizes == sizes[0]))


def _shift(problem: Problem, block: Variables, intercepts: set[str]) -> Expression | None:
    """Return the expression -m·w, over the columns that lie near this intercept's."""
    bodies = [rows.body for rows in problem.rows.values()]
    bodies += [cones.tail for cones in problem.cones.values()]
    bodies = [body for body in bodies if block.name in body.linear]
    own = [body.linear[block.name] for body in bodies]
    # Moving a bounded intercept turns its bounds into rows, which only a large shift is worth.
    near = 0.99 if block.has_bounds else 0.5
    linear: dict[str, Operator] = {}
    for name in dict.fromkeys(name for body in bodies for name in body.linear):
        others = [body.linear.get(name) for body in bodies]
        if name not in intercepts and (means := _means(own, others, near)).nnz:
            linear[name] = Sparse(-means)
    constants: list[Operator | None] = [Dense.of(body.constant[:, None]) for body in bodies]
    constant = -_means(own, constants, 0.999).toarray()[:, 0]
    return Expression(constant, linear) if linear or constant.any() else None


def _means(own: list[Operator], others: list[Operator | None], near: float) -> sparse.csr_array:
    """Return m for each other column whose cos² to one of the intercept's columns is above `near`.
    The two lists have the intercept's columns and the other columns in each block of rows."""
    pairs = [(a, A) for a, A in zip(own, others, strict=True) if A is not None]
    cross = sum(_cross(a, A) for a, A in pairs)
    lengths = np.maximum(sum(a.column_squares() for a in own), 1e-300)[:, None]
    means = cross / lengths
    alike = means * cross > near * sum(A.column_squares() for _, A in pairs)
    alike &= np.arange(len(means))[:, None] == np.argmax(means * cross, axis=0)
    # Any m will do, and a constant column must cancel exactly: so use one row's if it is near.
    a, A = max(pairs, key=lambda pair: pair[0].shape[0])
    if len(means) == 1 and alike.any():
        row = np.array([np.argmax(a.row_peak())])
        sample = A.take(row).dense() / a.take(row).dense()
        means = np.where(np.abs(sample - means) <= 1e-9 * np.abs(means), sample, means)
    return sparse.csr_array(np.where(alike, means, 0))


def _cross(a: Operator, A: Operator) -> Array:
    if a.shape[1] == 1:
        return A.tdot(a.dot(np.ones(1)))[None, :]
    return (a.transposed() @ A).dense()


def _shifted(problem: Problem, block: Variables, shift: Expression) -> Problem:
    """Return the problem with the intercept replaced by itself plus the shift. Its bounds become
    rows."""
    moved = block.expression + shift
    bounds = []
    for sign, bound, side in ((1.0, block.lower, "lower"), (-1.0, block.upper, "upper")):
        if len(kept := np.flatnonzero(np.isfinite(bound))):
            body = (moved.take(kept) + -bound[kept]).scaled(sign)
            name = problem.fresh(f"{block.name}_{side}")
            bounds.append(Rows(name, body, ">=", block.grid.take(kept)))
    free = replace(block, lower=np.full(block.size, -np.inf), upper=np.full(block.size, np.inf))
    objective = problem.objective and problem.objective.substituted({block.name: moved})
    after = rewritten(replace(problem, objective=None), lambda e: _centred(e, block.name, shift))
    return replace(after, objective=objective and objective.simplified()).including(free, *bounds)


def _centred(body: Expression, name: str, shift: Expression) -> Expression:
    if name not in body.linear:
        return body
    own, linear = body.linear[name], dict(body.linear)
    for other, means in shift.linear.items():
        if (before := linear.get(other)) is None:
            linear[other] = Sparse(own.sparse()) @ means
        else:
            change = (own if before.is_dense else Sparse(own.sparse())) @ means
            linear[other] = _without_rounding(before + change, before)
    return Expression(body.constant + own.dot(shift.constant), linear, body.products)


def _without_rounding(after: Operator, before: Operator) -> Operator:
    """Zero each column of which only rounding is left, as scaling it up would invent a feature."""
    left = after.column_squares()
    noise = (left > 0) & (left <= (ROUNDING / 8) ** 2 * before.column_squares())
    return after @ Diagonal(1.0 * ~noise) if noise.any() else after
