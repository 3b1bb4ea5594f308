"""A problem's class, which says what a solver must be able to do to take it."""

from __future__ import annotations

from svmdsl.errors import Span
from svmdsl.problem.expression import Expression, Products
from svmdsl.problem.feature import Feature
from svmdsl.problem.flat import flatten
from svmdsl.problem.problem import Problem
from svmdsl.problem.quadratic import row_hessians


def features(problem: Problem) -> dict[Feature, Span | None]:
    """Return the problem's features, each with the first place in the model that brings it in."""
    found: dict[Feature, Span | None] = {}
    for variables in problem.variables.values():
        if variables.integer:
            found.setdefault(Feature.INTEGERS, variables.span)
    for cones in problem.cones.values():
        found.setdefault(Feature.NONCONVEX if cones.exact else cones.kind.feature, cones.span)
    quadratic_rows = [rows for rows in problem.rows.values() if rows.body.products]
    for rows in quadratic_rows:
        convex = rows.relation != "==" and is_convex(-rows.body)
        found.setdefault(Feature.CONES if convex else Feature.NONCONVEX, rows.span)
    if problem.objective is not None and problem.objective.products:
        if quadratic_rows or problem.grams or is_sum_of_squares(problem.objective):
            convex = is_convex(problem.objective)
        else:
            convex = flatten(problem).objective.hessian.is_semidefinite
        found[Feature.QUADRATIC] = problem.objective_span
        if not convex:
            found.setdefault(Feature.NONCONVEX, problem.objective_span)
    return found


def class_name(found: frozenset[Feature]) -> str:
    """Return the usual name of a class: LP, QP, SOCP, NLP or SDP; with integers, MILP and so on."""
    if Feature.CHOICES in found:
        found = found - {Feature.CHOICES} | {Feature.INTEGERS}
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
    """Return whether the quadratic part is plainly squares with weights that are not negative."""
    return all(map(_is_plainly_convex, expression.products))


def _is_plainly_convex(each: Products) -> bool:
    return each.is_squares and not each.weights.row_range()[0].any()


def is_convex(expression: Expression) -> bool:
    """Return whether every row is convex. The test is first tried without the plain squares, since
    adding those of `K @ a` to the other products would form the kernel."""

    def has_convex_rows(products: tuple[Products, ...]) -> bool:
        hessians = row_hessians(Expression(expression.constant, {}, products))
        return all(hessian.is_semidefinite for _, hessian in hessians)

    others = tuple(each for each in expression.products if not _is_plainly_convex(each))
    if not others or has_convex_rows(others):
        return True
    return len(others) < len(expression.products) and has_convex_rows(expression.products)
