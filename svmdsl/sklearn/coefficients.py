"""A fit as a weighted sum over its training rows, which SVC gives as `dual_coef_` and `intercept_`.

A two-class fit or a regression decides by `Σ a[i] * k(X[i], x) + b`. With a kernel, the a[i] are
among the result's values. With none, they are the slopes of the rows' losses at the optimum.
"""

from contextlib import suppress

import numpy as np

from svmdsl.compiler.direct import Expansion, Indirect
from svmdsl.fitting import Fitter, Specification
from svmdsl.fitting.in_risk_form import RiskSolution
from svmdsl.problem import Array
from svmdsl.results import Result

AGREEMENT = 1e-4
"""The coefficients must give the fit to within this share of it."""


def expansion(model: Specification, part: Result) -> tuple[Array, float]:
    """Return the coefficient of each mapped row, and the intercept, of one fit with a kernel."""
    found = model.plain.once(Expansion.of)
    if found and found.kernel:
        with suppress(Indirect):
            return found.coefficients(
                {**model.bind(part.data, part.params).named, **part.variables}
            )
    cause = f"the decision of {part.title} is not one sum over the rows plus an intercept"
    raise AttributeError(f"{cause}: read its variables from result_")


def dual_coef(model: Specification, result: Result) -> Array:
    """Return the coefficients with a column for each support row.

    Of each pair of classes i < j, the rows of i have theirs in row j - 1 and are positive, and the
    rows of j have theirs in row i. A single fit, or each class against the rest, has one row.
    """
    if result.landmarks:
        raise AttributeError(
            "a fit with landmarks is a sum over those: read its weights in result_"
        )
    assert result.fit and result.fit.support is not None
    support, vote, parts = result.fit.support, result.fitted().vote, result.pairs or (result,)
    by_pairs = vote is not None and vote.by_pairs
    table = np.zeros((len(result.classes) - 1 if by_pairs else len(parts), len(support)))
    for place, part in enumerate(parts):
        values = _of_rows(model, part)
        numbers = part.data.numbered(np.arange(len(values)))
        kept = np.isin(numbers, support)
        if np.abs(values[~kept]).sum() > AGREEMENT * np.abs(values).sum():
            raise AttributeError(f"this fit of {part.title} rests on more than its support rows")
        if vote and by_pairs:
            first, second = vote.sides[place] - 1
            is_second = part.data.arrays[model.request.target or ""][kept] > 0
            rows, values = np.where(is_second, first, second - 1), -values
        table[rows if by_pairs else place, support.searchsorted(numbers[kept])] = values[kept]
    return table + 0.0


def _of_rows(model: Specification, part: Result) -> Array:
    """Return one fit's coefficient for each of its training rows."""
    plane, X = part.fitted().affine, part.data.arrays[part.data.features or ""]
    if plane is None or (model.plain.written and not model.request.takes_gram):
        if len(values := expansion(model, part)[0]) == X.shape[0]:
            return values
    elif plane.weights.ndim == 1:
        if model.request.takes_gram:
            return plane.weights
        values = _slopes(model, part, X.shape[0])
        w, length = X.T @ values, np.linalg.norm(plane.weights)
        # The objective need not be ½‖w‖², so the slopes give w only up to a factor.
        factor = length / np.linalg.norm(w) if length and w.any() else 1.0
        size = length or abs(X).max() * abs(values).max()
        if np.linalg.norm(factor * w - plane.weights) <= AGREEMENT * size:
            return factor * values
    raise AttributeError(f"the weights of {part.title} are not one sum over its rows")


def _slopes(model: Specification, part: Result, rows: int) -> Array:
    """Return how fast the losses fall with each row's decision, or zeros if that is not known. A
    result does not keep this, so the problem is solved again."""
    solution = Fitter(model, part.params, "auto", many=True).solve_stages(part.data, 1)[0]
    tables = []
    if isinstance(solution, RiskSolution) and solution.optimum:
        costs, multipliers = solution.in_risk_form.solver.whole.costs, solution.optimum.multipliers
        for cost, u in zip(costs, multipliers or (), strict=False):
            tables += [each.gathered(u).ravel() for each in cost.design.products]
    return -sum((each for each in tables if len(each) == rows), np.zeros(rows))
