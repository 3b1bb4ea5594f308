"""Checking a claim as it stands, for a solver that has closed the gap itself.

Nothing is mended, so the rows are read where they lie, and large data is never copied.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmdsl.certify.bound import column_drops
from svmdsl.certify.rows import check_point
from svmdsl.problem import Answer, Problem, flatten
from svmdsl.problem.lagrangian import reduced_costs
from svmdsl.problem.tolerances import RELATIVE


def prove_as_given(problem: Problem, claim: Answer) -> Answer | None:
    """`optimal` if the claim's own point and multipliers show it. The rows must be linear."""
    x, duals = claim.x, claim.duals
    if x is None or duals is None or problem.cones or check_point(problem, x).broken:
        return None
    columns = flatten(replace(problem, rows={}))
    hessian, point = columns.objective.hessian, columns.join_point(x)
    size = np.abs(columns.objective.linear)
    y, products = {}, [np.zeros(0)]
    for name, rows in problem.rows.items():
        y[name] = duals[name] if rows.relation == "==" else np.maximum(duals[name], 0)
        products.append(y[name] * rows.body.value(x))
        for variable, block in rows.body.linear.items():
            if not hessian.diagonal[place := columns.columns[variable]].all():
                size[place] += block.mapped(np.abs).tdot(np.abs(y[name]))
    reduced = columns.join_point(reduced_costs(problem, x, y))
    fall, spare = column_drops(columns, point, reduced, size).sum(), np.concatenate(products)
    value = problem.cost(x)
    if not np.abs(spare).sum() + fall <= RELATIVE * abs(value) < np.inf:
        return None
    return Answer("optimal", x, y, min(value, float(value - spare.sum() - fall)), "checked")
