"""A problem as the method takes it, and the method's answer as the problem's."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from svmdsl.backends.descent.form import Iterate, RidgeForm
from svmdsl.backends.descent.hinges import Hinges
from svmdsl.problem import Answer, Array, Dense, Expression, Flat, Problem, flatten
from svmdsl.problem.structure import Composite, analyse
from svmdsl.problem.structure.arrow import FEW

LEVEL_WEIGHT = 0.1
"""An intercept's mean square in the rows, against that of a whole row of data. More would shorten
every step, and less would leave the intercept lagging."""


@dataclass(frozen=True, eq=False)
class Term:
    """Rows e that each cost the largest `α·e - softness·α²/2` over `lower <= α <= upper`."""

    affine: Expression
    lower: float
    upper: Array | float
    softness: Array | float = 0.0


@dataclass(frozen=True, eq=False)
class Reading:
    hinges: list[Hinges]
    rest: Problem
    """The regulariser, with each loss's flattest piece in its objective."""
    heights: dict[str, int]

    @cached_property
    def flat(self) -> Flat:
        return flatten(replace(self.rest, rows={}))

    @cached_property
    def curved(self) -> Array:
        return self.flat.objective.hessian.diagonal > 0

    @cached_property
    def terms(self) -> list[Term]:
        """The hinges; then the side constraints and the bounds, which have no cap."""
        terms = []
        for each in self.hinges:
            softness = 1 / each.price if each.loss.squared else 0.0
            terms += [Term(b.affine - a.affine, 0, each.cap, softness) for a, b in each.steps]
        for rows in self.rest.rows.values():
            terms.append(Term(-rows.body, -np.inf if rows.relation == "==" else 0, np.inf))
        for block in self.rest.variables.values():
            for sign, bound in ((-1.0, block.lower), (1.0, block.upper)):
                if len(kept := np.flatnonzero(np.isfinite(bound))):
                    beyond = (block.expression.take(kept) + -bound[kept]).scaled(sign)
                    terms.append(Term(beyond, 0, np.inf))
        return terms

    def form(self) -> RidgeForm:
        """Data that is already sparse, with a unit curvature, is not copied."""
        strips = [self._strip(term.affine) for term in self.terms]
        matrices, levels = zip(*strips, strict=True)
        matrix = matrices[0] if len(strips) == 1 else sparse.vstack(matrices, format="csr")
        objective, curved, levels = self.flat.objective, self.curved, np.vstack(levels)
        units = 1 / np.sqrt(objective.hessian.diagonal[curved])
        if np.any(units != 1):
            scaled = matrix.data * units[matrix.indices], matrix.indices, matrix.indptr
            matrix = sparse.csr_array(scaled, matrix.shape)
        squares = np.sum(levels**2, axis=0)
        wanted = LEVEL_WEIGHT * (matrix.data @ matrix.data or 1.0)
        level_units = np.sqrt(wanted / np.where(squares > 0, squares, wanted))
        units = np.append(units, level_units)

        def stacked(field: str) -> Array:
            parts = (np.broadcast_to(getattr(t, field), t.affine.size) for t in self.terms)
            return np.concatenate(list(parts), dtype=float)

        return RidgeForm(
            matrix=matrix,
            levels=levels * level_units,
            constant=np.concatenate([term.affine.constant for term in self.terms]),
            lower=stacked("lower"),
            upper=stacked("upper"),
            softness=stacked("softness"),
            slope=objective.linear[self._order] * units,
            offset=objective.constant,
            units=units,
        )

    @cached_property
    def _order(self) -> Array:
        """The variables' flat places, with the intercepts last."""
        return np.append(np.flatnonzero(self.curved), np.flatnonzero(~self.curved))

    def _strip(self, affine: Expression) -> tuple[sparse.csr_array, Array]:
        """Its coefficients on the curved variables, and on the intercepts."""
        weights, levels = [], [np.zeros((affine.size, 0))]
        for name, place in self.flat.columns.items():
            own, block = self.curved[place], affine.linear.get(name)
            if block is not None and not own.any():
                levels.append(block.dense())
                continue
            part = block.sparse() if block else sparse.csr_array((affine.size, len(own)))
            if own.any():
                weights.append(part if own.all() else part[:, own])
            if not own.all():
                levels.append(part[:, ~own].toarray())
        matrix = weights[0] if len(weights) == 1 else sparse.hstack(weights, format="csr")
        return matrix, np.hstack(levels)

    def start(self, form: RidgeForm, start: Answer | None) -> Iterate:
        """Only the multipliers and the intercepts are of use."""
        x, alpha = np.zeros(len(form.units)), np.zeros(len(form.constant))
        if start is not None and start.x is not None and start.duals is not None:
            parts = [part for each in self.hinges for part in each.multipliers(start.duals)]
            given = np.concatenate([*parts, *(start.duals[name] for name in self.rest.rows)])
            point = self.flat.join_point(start.x)[self._order] / form.units
            if np.isfinite(given).all() and np.isfinite(point).all():
                x, alpha[: len(given)] = point, np.clip(given, form.lower[: len(given)], None)
        return form.iterate(alpha, x[form.width :])

    def answer(self, form: RidgeForm, at: Iterate) -> Answer:
        flat, point = self.flat, np.empty(len(at.x))
        point[self._order] = at.x * form.units
        x = flat.point(np.clip(point, flat.lower, flat.upper))
        parts = iter(np.split(at.alpha, np.cumsum([term.affine.size for term in self.terms])))
        duals = {name: np.zeros(height) for name, height in self.heights.items()}
        for each in self.hinges:
            assert each.loss.slack is not None
            x[each.loss.slack.name] = each.loss.values(x).max(axis=0)
            for piece, share in each.shares([next(parts) for _ in each.steps]):
                duals[piece.block][piece.rows] = share / piece.coefficient
        return Answer("unsolved", x, duals | dict(zip(self.rest.rows, parts, strict=False)))


_READ: WeakKeyDictionary[Problem, Reading | None] = WeakKeyDictionary()


def read(problem: Problem) -> Reading | None:
    """None unless it is a sum of squares of variables, a few intercepts, and row losses."""
    if problem not in _READ:
        _READ[problem] = _read(problem)
    return _READ[problem]


def _read(problem: Problem) -> Reading | None:
    if problem.objective is None or problem.cones or problem.has_quadratic_rows:
        return None
    hinges = list(filter(None, map(Hinges.of, analyse(problem).losses)))
    rest = Composite.of(problem, [each.loss for each in hinges]).regulariser
    if not hinges or (objective := rest.objective) is None:
        return None
    # Multiplying out any other square would cost as much as a solve.
    factors = [side for each in objective.products for side in (each.left, each.right)]
    if any(side.coefficients > side.size for side in factors):
        return None
    for each in hinges:
        objective += each.flattest.affine.mapped_by(Dense.row(each.price))
    heights = {name: rows.size for name, rows in problem.rows.items()}
    found = Reading(hinges, replace(rest, objective=objective), heights)
    diagonal = not len(found.flat.objective.hessian.columns)
    return found if diagonal and found.curved.any() and np.sum(~found.curved) <= FEW else None
