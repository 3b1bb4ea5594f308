"""Which class a problem is in: what a solver must be able to do to take it."""

from __future__ import annotations

import numpy as np

from svmdsl.errors import Span
from svmdsl.problem.expression import Expression
from svmdsl.problem.feature import Feature
from svmdsl.problem.flat import flatten
from svmdsl.problem.problem import Problem
from svmdsl.problem.quadratic import Quadratic, expand, layout, rows_are_convex


def features(problem: Problem) -> dict[Feature, Span | None]:
    """The problem's features, each with the first place in the model that brings it in."""
    found: dict[Feature, Span | None] = {}
    for variables in problem.variables.values():
        if variables.integer:
            found.setdefault(Feature.INTEGERS, variables.span)
    for cones in problem.cones.values():
        found.setdefault(Feature.NONCONVEX if cones.exact else cones.kind.feature, cones.span)
    quadratic_rows = [rows for rows in problem.rows.values() if rows.body.products]
    for rows in quadratic_rows:
        convex = rows.relation != "==" and is_convex(-rows.body, problem)
        found.setdefault(Feature.CONES if convex else Feature.NONCONVEX, rows.span)
    if problem.objective is not None and problem.objective.products:
        if quadratic_rows or is_sum_of_squares(problem.objective):
            convex = is_convex(problem.objective, problem)
        else:
            convex = flatten(problem).objective.hessian.is_semidefinite
        found[Feature.QUADRATIC] = problem.objective_span
        if not convex:
            found.setdefault(Feature.NONCONVEX, problem.objective_span)
    return found


def class_name(found: frozenset[Feature]) -> str:
    """The usual name of a class: LP, QP, SOCP, NLP or SDP; with integers, MILP and so on."""
    prefix = "MI" if Feature.INTEGERS in found else ""
    smooth = found & {Feature.EXPONENTIAL, Feature.POWER}
    beyond = "SDP" if Feature.SEMIDEFINITE in found else "NLP" if smooth else None
    if Feature.NONCONVEX in found:
        return f"non-convex {prefix}{beyond or 'QCQP'}"
    if beyond:
        return prefix + beyond
    if Feature.CONES in found:
        return prefix + "SOCP"
    return prefix + ("QP" if Feature.QUADRATIC in found else "LP")


def is_sum_of_squares(expression: Expression) -> bool:
    """Whether the quadratic part is plainly squares with weights that are not negative."""
    return all(p.is_squares and not p.weights.row_range()[0].any() for p in expression.products)


def is_convex(expression: Expression, problem: Problem) -> bool:
    return is_sum_of_squares(expression) or rows_are_convex(
        expression, _columns(expression, problem)
    )


def row_form(
    expression: Expression, row: int, problem: Problem
) -> tuple[Quadratic, dict[str, slice]]:
    """One row multiplied out, over the blocks that the expression uses."""
    columns = _columns(expression, problem)
    return expand(expression.take(np.array([row])), columns), columns


def _columns(expression: Expression, problem: Problem) -> dict[str, slice]:
    used = expression.names
    return layout({name: b.size for name, b in problem.variables.items() if name in used})
