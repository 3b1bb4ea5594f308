"""The margin and the ties from an answer's multipliers, where the risk form says nothing of them.

In a primal, they come from the constraints for each row. In a dual, such as that of several
kernels, the variables weigh the rows. The reduced cost of each says how far its row is from the
margin, and the multipliers of the few equations are the intercepts.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from svmdsl.language import Program
from svmdsl.language.uses import decision_uses
from svmdsl.problem import Answer, Problem, Rows, flatten
from svmdsl.problem.lagrangian import reduced_costs
from svmdsl.problem.tolerances import RELATIVE
from svmdsl.results.decisions import NEGLIGIBLE
from svmdsl.risk.margins import Margin

DUST = 1e-5
"""An interior-point method may leave a variable this share of the largest away from its bound."""

MOST_INTERCEPTS = 8


def _intercepts(problem: Problem, program: Program) -> list[Rows]:
    """List the constraints that are not for each row, and whose duals the decision uses."""
    needed = decision_uses(program)
    named = (rows for rows in problem.rows.values() if f"dual({rows.constraint})" in needed)
    return [rows for rows in named if program.row_axis not in rows.grid.axes]


def with_middle_multipliers(problem: Problem, answer: Answer, program: Program) -> Answer:
    """Move each intercept of a dual midway between the least and the greatest that are optimal.

    Each of those two is found by a linear programme in the changes of the multipliers.
    """
    from scipy.optimize import linprog

    sums = [rows for rows in _intercepts(problem, program) if rows.relation == "=="]
    x, duals = answer.x, answer.duals
    if not (x and duals and 0 < sum(rows.size for rows in sums) <= MOST_INTERCEPTS):
        return answer
    linear = {name: rows for name, rows in problem.rows.items() if rows.body.degree == 1}
    flat = flatten(replace(problem, rows=linear, cones={}, objective=None))
    point, costs = flat.join_point(x), flat.join_point(reduced_costs(problem, x, duals))
    y, matrix = flat.join_duals(duals), flat.matrix.sparse()
    near = DUST * np.abs(point).max()
    is_low, is_high = point - flat.lower <= near, flat.upper - point <= near
    is_tight = flat.equal | (matrix @ point + flat.constant <= near * abs(matrix).max())
    bounds = np.column_stack([np.where(flat.equal, -np.inf, -y), np.full(len(y), np.inf)])
    bounds[~is_tight] = 0
    sides = sparse.vstack([matrix.T[~is_high], -matrix.T[~is_low]])
    room = np.append((costs * is_low)[~is_high], (-costs * is_high)[~is_low]).clip(0)
    change = np.zeros(len(y))
    for place in np.concatenate([np.arange(len(y))[flat.rows[rows.name]] for rows in sums]):
        unit = np.eye(1, len(y), place)[0]
        ends = [linprog(way * unit, sides, room, bounds=bounds) for way in (1, -1)]
        is_bounded = all(each.status == 0 for each in ends)
        if is_bounded and -ends[1].fun - ends[0].fun > DUST * room.max():
            change = (ends[0].x + ends[1].x) / 2
            bounds[place] = change[place]
    return replace(answer, duals={**duals, **flat.duals(y + change)})


def margins_of_weights(problem: Problem, answer: Answer, program: Program) -> list[Margin]:
    """Find a dual's margins, from the variables that weigh the rows in its decision."""
    axis, x, duals, margins = program.row_axis, answer.x or {}, answer.duals or {}, []
    needed = decision_uses(program).union(*(e.body.names for e in _intercepts(problem, program)))
    by_row = {name for name, rows in problem.rows.items() if axis in rows.grid.axes}
    shared = {name: each for name, each in duals.items() if name not in by_row}
    for name, block in problem.variables.items():
        if name in needed and axis in block.grid.axes and not block.helper:
            sizes, z = np.abs(x[name]), -reduced_costs(problem, x, shared)[name]
            prices = problem.objective.linear.get(name) if problem.objective else None
            constant = float(np.abs(prices.dense() if prices else z).max())
            supports = sizes > NEGLIGIBLE * sizes.max()
            if duals and not block.lower.any():
                is_beyond, is_on_edge = z > -RELATIVE * constant, abs(z) < RELATIVE * constant
                supports = (supports & is_beyond) | is_on_edge | (sizes > DUST * sizes.max())
            places = np.unravel_index(block.grid.positions, block.grid.shape)
            rows = [own for own, each in zip(places, block.grid.axes, strict=True) if each == axis]
            margins.append(Margin(z, supports, bool(duals), False, constant, rows))
    return margins


def margins_of_constraints(problem: Problem, answer: Answer, program: Program) -> list[Margin]:
    """Find a primal's margins, from the inequalities that tie each row to the variables that all
    rows share. A row is support where one of those is tight, or has a multiplier."""
    axis, duals, margins = str(program.row_axis), answer.duals or {}, []
    shared = {name for name, block in problem.variables.items() if axis not in block.grid.axes}
    for name, rows in problem.rows.items():
        is_loss = rows.relation != "==" and shared.intersection(rows.body.names)
        if is_loss and answer.x and name in duals and (places := rows.grid.along(axis)) is not None:
            z, prices = -rows.body.value(answer.x), np.abs(duals[name])
            supports = (z > -RELATIVE * np.abs(z).max()) | (prices > DUST * prices.max())
            margins.append(Margin(z, supports, False, False, 0.0, [places]))
    return margins
