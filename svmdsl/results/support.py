"""The data rows that a fit rests on."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from svmdsl.language import Program
from svmdsl.language.uses import uses
from svmdsl.problem import Array, Point, Problem, Rows
from svmdsl.problem.tolerances import RELATIVE, ROUNDING


def support_rows(program: Program, problem: Problem, x: Point, axis: str) -> Array | None:
    """Positions on the rows' axis, from 0. None if the model has nothing that could be tight."""
    weights = row_weights(program, problem, axis)
    if weights:
        found = [_weighted(problem.variables[name].grid.along(axis), x[name]) for name in weights]
    else:
        found = [_tight(rows, problem, x, axis) for rows in data_rows(problem, axis)]
    return np.flatnonzero(np.bincount(np.concatenate(found))) if found else None


def row_weights(program: Program, problem: Problem, axis: str) -> list[str]:
    """The variables with an entry for each data row that the decision is made of, as in a dual."""
    needed = uses(program, program.decision) if program.decision else set()
    return [name for name, b in problem.variables.items() if name in needed and axis in b.grid.axes]


def data_rows(problem: Problem, axis: str) -> Iterator[Rows]:
    """The blocks that tie each data row to variables that all rows share."""
    for rows in problem.rows.values():
        shared = any(axis not in problem.variables[name].grid.axes for name in rows.body.names)
        if axis in rows.grid.axes and shared and rows.relation != ">":
            yield rows


def _weighted(places: Array | None, weights: Array) -> Array:
    assert places is not None
    return places[np.abs(weights) > 1e-8 * np.abs(weights).max(initial=0)]


def _tight(rows: Rows, problem: Problem, x: Point, axis: str) -> Array:
    """The rows that would be tight or broken without their own slacks."""
    places = rows.grid.along(axis)
    assert places is not None
    if rows.relation == "==":
        return places
    slackless = {
        name: np.clip(0, block.lower, block.upper) if axis in block.grid.axes else x[name]
        for name, block in problem.variables.items()
    }
    for name in rows.body.names:
        # A row's own norm, such as its distance from a centre, is no slack.
        block = problem.variables[name]
        if block.definition and block.definition.kind == "norm" and axis in block.grid.axes:
            slackless[name] = block.definition.value(x, block.size)
    values = rows.body.value(slackless)
    near = np.flatnonzero(
        values <= np.abs(values).max(initial=0) * 1e-3 + RELATIVE * np.abs(rows.body.constant)
    )
    inside = values[near] <= 0
    doubtful, body = near[~inside], rows.body.take(near[~inside])
    sizes = body.magnitudes(slackless)
    smallest = np.min(sizes, axis=0, where=sizes > 0, initial=np.inf)
    scale = np.where(body.constant != 0, np.abs(body.constant), smallest)
    touching = values[doubtful] <= RELATIVE * scale + ROUNDING * sizes.sum(axis=0)
    return places[np.concatenate([near[inside], doubtful[touching]])]
