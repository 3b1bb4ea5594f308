"""One Newton step: the optimum of the problem with each term replaced by its quadratic model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack
from scipy.sparse.linalg import LinearOperator, cg

from svmdsl.problem import Answer, Array, Dense, Diagonal, Expression, Point, Problem, features
from svmdsl.problem.threads import threads_for
from svmdsl.solving.attempt import Attempt
from svmdsl.solving.strategies import choose_strategy
from svmdsl.solving.strategies.newton.reading import DENSE, Smooth
from svmdsl.solving.strategies.newton.terms import Curvature, Expansion, weighted_slopes

SPARSE = 1000
"""With more than this, sparse rows and no constraint, conjugate gradients are quicker."""

RIDGES = (1e-13, 1e-10, 1e-7)
"""On a unit diagonal: the first that lets the factorisation through."""

FORCING, MOST_PRODUCTS = 0.03, 1000
"""Conjugate gradients cut the gradient to this share, in at most so many products."""


@dataclass(frozen=True, eq=False)
class Move:
    change: Array
    duals: Point
    energy: float
    """Its squared length under the Hessian, which is about twice what it gains."""


@dataclass(frozen=True, eq=False)
class Curvatures:
    """Of all the terms, at their prices."""

    each: list[Curvature]
    columns: Mapping[str, slice]
    sample: float = np.inf

    @staticmethod
    def of(
        smooth: Smooth, at: Sequence[Expansion], duals: Point, damping: float, sample: float
    ) -> Curvatures:
        each = [e.curvature(p, damping) for e, p in zip(at, smooth.prices(duals), strict=True)]
        return Curvatures(each, smooth.columns, sample)

    @cached_property
    def hessian(self) -> Array:
        return np.sum([each.hessian(self.columns, self.sample) for each in self.each], axis=0)


def newton_step(
    smooth: Smooth,
    x: Array,
    at: Sequence[Expansion],
    duals: Point,
    curvatures: Curvatures,
    attempt: Attempt,
) -> Move | None:
    """None if the model has no optimum, or none was found."""
    if not smooth.is_free:
        return _constrained(smooth, x, at, duals, curvatures.hessian, attempt)
    prices, regulariser = smooth.prices(duals), smooth.flat.objective
    gradient = regulariser.gradient(x) + smooth.slope(weighted_slopes(at, prices))
    blocks = [block for term in smooth.terms for block in term.argument.linear.values()]
    if len(x) > (DENSE if max(blocks, key=lambda b: b.stored).is_dense else SPARSE):
        change: Array | None = _by_products(smooth, curvatures.each, gradient, attempt)
    else:
        hessian = curvatures.hessian + regulariser.hessian.block(np.arange(len(x)))
        change = _by_factors(hessian, gradient)
    return None if change is None else Move(change, {}, -float(gradient @ change))


def unit_diagonal(hessian: Array) -> tuple[Array, Array]:
    """The scaled matrix, and the scale of each side."""
    diagonal = hessian.diagonal()
    scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, diagonal.max(initial=0) or 1.0))
    return hessian * scale * scale[:, None], scale


def _by_factors(hessian: Array, gradient: Array) -> Array | None:
    unit, scale = unit_diagonal(hessian)
    for ridge in RIDGES:
        lifted = unit + ridge * np.eye(len(unit))
        _, change, failed = lapack.dposv(lifted.T, -scale * gradient, overwrite_a=1)
        if not failed:
            return scale * change
    return None


def _by_products(
    smooth: Smooth, curvatures: Sequence[Curvature], gradient: Array, attempt: Attempt
) -> Array | None:
    flat, shape = smooth.flat, (len(gradient),) * 2

    def product(v: Array) -> Array:
        if not attempt.has_time:
            raise TimeoutError
        weights = [each.dot(each.term.argument.change(flat.point(v))) for each in curvatures]
        return flat.objective.hessian.dot(v) + smooth.slope(weights)

    diagonal = flat.objective.hessian.full_diagonal()
    for each in curvatures:
        for name, block in each.term.argument.linear.items():
            diagonal[flat.columns[name]] += block.scaled(np.sqrt(each.diagonal)).column_squares()
    diagonal[diagonal <= 0] = 1
    matrix = LinearOperator(shape, product, dtype=float)
    inverse = LinearOperator(shape, lambda v: v / diagonal, dtype=float)
    try:
        return cg(matrix, -gradient, rtol=FORCING, maxiter=MOST_PRODUCTS, M=inverse)[0]
    except TimeoutError:
        return None


def _constrained(
    smooth: Smooth,
    x: Array,
    at: Sequence[Expansion],
    duals: Point,
    hessian: Array,
    attempt: Attempt,
) -> Move | None:
    """The step is a problem like any other, so it may have a working set of its own."""
    if not np.isfinite(hessian).all():
        return None
    flat, point = smooth.flat, smooth.flat.point(x)
    places = Diagonal.identity(smooth.width)
    linear = {name: places.take(own).transposed() for name, own in smooth.columns.items()}
    moved = Expression(-np.concatenate([point[name] for name in smooth.columns]), linear)
    model = smooth.linearised({each.term.name: each for each in at})
    if hessian.any():
        assert model.objective is not None
        hessian = hessian + np.diag(RIDGES[0] * hessian.diagonal())
        halves = Dense.row(np.full(smooth.width, 0.5))
        quadratic = Expression.product(moved, moved.mapped_by(Dense.of(hessian)), halves)
        model = replace(model, objective=model.objective + quadratic)
    answer = _solved(model, attempt, Answer("unsolved", point, duals) if duals else None)
    if answer is None or answer.x is None or answer.duals is None:
        return None
    change, own = flat.join_point(answer.x) - x, moved.value(answer.x)
    energy = own @ hessian @ own + change @ flat.objective.hessian.dot(change)
    return Move(change, answer.duals, float(energy))


def _solved(model: Problem, attempt: Attempt, start: Answer | None) -> Answer | None:
    with threads_for(model.coefficients):
        strategy = choose_strategy(model, frozenset(features(model)))
        answer = next((each for each in strategy.answers(attempt, start) if each.is_settled), None)
    return strategy.centred(answer) if answer and answer.status == "optimal" else None
