"""Solving a dual on centred data, and stating its answer for the data as given.

A dual holds its rows in sums such as w = Σ aᵢyᵢXᵢ. Adding s to every row adds s·Σ aᵢyᵢ, which an
equation of the model holds at 0. In floating point that term is ε·s, and a decision multiplies it
by s again, so at s = 1e9 no digit is left. So s is taken off the data first, if that leaves the
problem as it was wherever the equations hold.

`risk.centring` keeps the digits of a solve, in the risk form alone. This module serves both roads,
and keeps the digits of the `let`s and the decision, which are worked out from the model's text.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmdsl.compiler import Inputs, compile_problem
from svmdsl.data import Dataset
from svmdsl.errors import SvmError
from svmdsl.fitting.compiled import CompiledSolution, named_duals
from svmdsl.fitting.in_risk_form import PreparedRisk, RiskSolution
from svmdsl.normal import terms
from svmdsl.normal.problem import Expanded
from svmdsl.problem import Array, Expression, Flat, Point, Problem, flatten
from svmdsl.problem.lagrangian import reduced_costs
from svmdsl.problem.tolerances import ROUNDING
from svmdsl.results.decisions import Hyperplane
from svmdsl.results.solution import Solution, Values
from svmdsl.risk.features import Features
from svmdsl.shifted import Shifted

MOST_EQUATIONS = 200
"""A dual with more equations is not centred. This allows an intercept for each of 200 classes."""


@dataclass(frozen=True, eq=False)
class Origin:
    """A new origin for the features called `name`."""

    given: Inputs
    name: str
    shift: Array
    equations: list[str]
    """The constraints that are equations in sums over the rows."""

    @staticmethod
    def of(problem: Expanded, inputs: Inputs, data: Dataset) -> Origin | None:
        """Choose an origin, if the data is far from 0 and the model is a dual that allows one."""
        program, name, axis = inputs.program, data.features, data.row_axis
        by_row = {name for name, each in problem.variables.items() if axis in each.entry.shape}
        equations = [
            each.name
            for each in problem.relations
            if each.operator == "==" and terms.unknowns(each.body) <= by_row
            if all(index.axis != axis for index in each.at)
        ]
        # Moving the rows is no move of their images under a kernel.
        if not (name and equations) or program.written or len(program.stages) > 1:
            return None
        matrix = inputs.arrays[name]
        if matrix.ndim != 2 or program.shapes[name][1] == axis or isinstance(matrix, Shifted):
            return None
        origin = Origin(inputs, name, Features.of(matrix).far_centre(), equations)
        with suppress(SvmError):
            return origin if origin.shift.any() and origin._changes_nothing() else None
        return None

    def inputs(self, share: float = 0.0) -> Inputs:
        """Return the inputs with the features centred, then moved this share of the way back."""
        centred = Features.of(self.given.arrays[self.name]).less(self.shift)
        matrix = centred.less(-share * self.shift).matrix
        return replace(self.given, arrays={**self.given.arrays, self.name: matrix})

    def _flat_equations(self, problem: Problem) -> Flat:
        """Return the equations alone, as one matrix over all the problem's variables."""
        own = {n: rows for n, rows in problem.rows.items() if rows.constraint in self.equations}
        return flatten(replace(problem, rows=own, cones={}, objective=None))

    def _changes_nothing(self) -> bool:
        """Whether the centred problem is the given one wherever the equations hold. Polynomials
        that agree at a random point of the equations agree at all their points."""
        given, centred = compile_problem(self.given), compile_problem(self.inputs())
        if _layout(given) != _layout(centred) or not all(each.is_linear for each in given.grams):
            return False
        flat = self._flat_equations(centred)
        if not 0 < len(flat.constant) <= MOST_EQUATIONS:
            return False
        random = np.random.default_rng(0).uniform(size=len(flat.lower))
        step = np.linalg.lstsq(flat.matrix.sparse().toarray(), flat.slacks(random))[0]
        free, x = flat.point(random), flat.point(random - step)
        if not all(_agree(given.rows[e].body, centred.rows[e].body, free) for e in flat.rows):
            return False
        pairs = zip(given.expressions(), centred.expressions(), strict=True)
        return all(_agree(a, b, x) and _agree(a.affine_part, b.affine_part, x) for a, b in pairs)

    def _duals(self, found: Solution, prepared: PreparedRisk | None, step: float) -> Mapping:
        """Return the duals for the data as given. The equations' duals absorb what the shift adds
        to the gradient of the Lagrangian."""
        if isinstance(found, RiskSolution):
            assert prepared is not None
            optimum = found.middle[0]
            uncentred = prepared.solver.converted(optimum.x, -1)
            return prepared.model.duals(replace(optimum, x=uncentred))
        assert isinstance(found, CompiledSolution)
        problem, x, duals = found.problem, found.answer.x, found.answer.duals or {}
        if x is None or not duals.keys() >= {*problem.rows, *problem.cones}:
            return {}
        flat, near = self._flat_equations(problem), compile_problem(self.inputs(step))
        before, after = (flat.join_point(reduced_costs(each, x, duals)) for each in (problem, near))
        change = np.linalg.lstsq(flat.matrix.sparse().toarray().T, (after - before) / step)[0]
        changed = flat.duals(flat.join_duals(duals) + change)
        moved = replace(found.answer, duals={**duals, **changed})
        old, new = (named_duals(e, problem, self.given.program) for e in (found.answer, moved))
        return {name: value + (new[name] - old[name]) for name, value in found.values.duals.items()}

    def moved_back(self, found: Solution, prepared: PreparedRisk | None) -> Solution:
        """State the solution for the data as given. `prepared` is the risk form on that data.

        Each `let` is worked out on the centred data, and on that moved back by about its own range.
        One that stays the same is kept. One that changes as an intercept does is moved the rest of
        the way, and any other is left to the model's own text.
        """
        if found.status != "optimal":
            return found
        centred, solved = found.values, found.values.solved
        step = (abs(found.inputs.arrays[self.name]).max() or 1.0) / np.abs(self.shift).max()
        known, duals, plane = dict(solved), self._duals(found, prepared, step), None
        with suppress(SvmError):
            if self.given.program.decision and isinstance(centred.decision, Hyperplane):
                plane = centred.decision
        between = {n: centred.duals[n] + step * (duals[n] - centred.duals[n]) for n in duals}
        near = Values(self.inputs(step), solved, between).variables
        change: Any = plane.weights @ self.shift if plane else 0.0
        for let in (centred.variables.keys() & near.keys()) - solved.keys():
            first = centred.variables[let]
            doubt = 1e-7 * (np.abs(first).max() + step * np.abs(change).max())
            for times in (0, -1, 1) if np.shape(first) == np.shape(change) else (0,):
                moved = times * change if times else 0.0
                if np.abs(near[let] - first - step * moved).max() <= doubt:
                    known[let] = first + moved
                    break
        plane = plane and Hyperplane(plane.weights, plane.offset - change)
        return found.restated(Values(self.given, known, duals, known_plane=plane))


def _layout(problem: Problem) -> list[object]:
    """List all of a problem but its coefficients: its variables, bounds, rows and sizes."""
    bounds = [(n, b.lower.tobytes(), b.upper.tobytes()) for n, b in problem.variables.items()]
    return [*bounds, *problem.rows, *problem.cones, *(each.size for each in problem.expressions())]


def _agree(given: Expression, centred: Expression, x: Point) -> bool:
    """Whether two expressions have the same value at x, but for rounding."""
    return bool(np.all(np.abs(given.value(x) - centred.value(x)) <= ROUNDING * given.magnitude(x)))
