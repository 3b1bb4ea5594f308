"""Solving a dual on centred data, and stating its answer for the data as given.

A dual holds its rows in sums such as w = Σ aᵢyᵢXᵢ. Adding s to every row adds s·Σ aᵢyᵢ, which an
equation of the model holds at 0. In floating point that term is ε·s, and a decision multiplies it
by s again, so at s = 1e9 no digit is left. No rewrite can help: a Gram matrix has lost those digits
once it is compiled.

So s is taken off the data first, if that leaves the problem as it was wherever the equations hold.
Most values are then the same for both data, and an intercept is less by w·s. Each is used only if
it agrees with what the model's own text gives, to within the rounding of that.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.compiler import Inputs, compile_problem
from svmdsl.compiler.solved import solved_evaluator, value_of
from svmdsl.data import Dataset
from svmdsl.errors import SvmError
from svmdsl.problem import Answer, Array, Expression, Point, Problem, Rows
from svmdsl.problem.tolerances import RELATIVE, ROUNDING
from svmdsl.results.decisions import Hyperplane
from svmdsl.results.values import Values, named_duals, named_variables, plain, solved_lets

FAR = 100
"""A column this many times its range from 0 is centred. Nearer, under four digits are lost."""
MOST_EQUATIONS = 200
"""In one block, as for one intercept a class."""
JITTER = 1e-11
"""Inputs are changed by this share to see how rounding, summed over many rows, changes a value."""


def centre(inputs: Inputs, original: Problem, data: Dataset) -> Centred | None:
    """None unless the data is far from 0, and the model is a dual that does not depend on that."""
    axis, name = data.row_axis, data.features
    equations = [rows for rows in original.rows.values() if _sums_over(axis, rows, original)]
    if name is None or not equations or inputs.program.shapes[name][1] == axis:
        return None
    matrix = inputs.arrays[name]
    first, low, high = (
        np.ravel(row.toarray() if sparse.issparse(row) else row)
        for row in (matrix[:1], matrix.min(axis=0), matrix.max(axis=0))
    )
    shift = np.where(np.abs(first) > FAR * (high - low), first, 0)
    if not shift.any():
        return None
    rows = shift
    if sparse.issparse(matrix):
        rows = sparse.csr_array(np.ones((matrix.shape[0], 1))) @ sparse.csr_array(shift[None])
    moved = replace(inputs, arrays={**inputs.arrays, name: matrix - rows})
    try:
        centred = Centred(moved, compile_problem(moved), inputs, original, shift, equations)
    except SvmError:
        return None
    return centred if centred.is_equivalent() else None


def _sums_over(axis: str | None, rows: Rows, problem: Problem) -> bool:
    """Whether these are a few equations in nothing but variables of the data's rows."""
    few = rows.size <= MOST_EQUATIONS and axis not in rows.grid.axes
    by_row = all(axis in problem.variables[name].grid.axes for name in rows.body.names)
    return rows.relation == "==" and rows.body.degree == 1 and few and by_row


@dataclass(frozen=True, eq=False)
class Centred:
    inputs: Inputs
    problem: Problem
    given: Inputs
    original: Problem
    shift: Array
    equations: Sequence[Rows]

    def is_equivalent(self) -> bool:
        """Polynomials that agree at a random point of the equations agree at all their points."""
        if _layout(self.problem) != _layout(self.original):
            return False
        random, variables = np.random.default_rng(0), self.problem.variables.values()
        free = {block.name: random.uniform(size=block.size) for block in variables}
        missed = np.concatenate([rows.body.value(free) for rows in self.equations])
        change = np.linalg.lstsq(self._coefficients(), missed, rcond=None)[0]
        ends = np.cumsum([block.size for block in variables])
        x = {n: free[n] - part for n, part in zip(free, np.split(change, ends[:-1]), strict=True)}
        pairs = list(zip(self.original.expressions(), self.problem.expressions(), strict=True))
        same = all(_agree(a, b, x) and _agree(a.affine_part, b.affine_part, x) for a, b in pairs)
        if not same or not all(_agree(r.body, self._centred(r), free) for r in self.equations):
            return False
        # Any other decision would still be evaluated on the rows as given.
        duals = {name: random.uniform(size=rows.size) for name, rows in self.problem.rows.items()}
        plane = Values.of_answer(Answer("optimal", x, duals), self.problem, self.inputs).plane
        return plane is not None or self.inputs.program.decision is None

    def values(self, answer: Answer) -> Values:
        """The values, for the data as given, of an answer to the centred problem."""
        assert answer.x is not None
        found, x = Values.of_answer(answer, self.problem, self.inputs), answer.x
        random, program = np.random.default_rng(0), self.given.program
        errors = [r.body.value(x) / (r.body.magnitude(x) + ROUNDING) for r in self.equations]
        size = max(JITTER, FAR * np.abs(np.concatenate(errors)).max())

        def trials(value: Any) -> list[Any]:
            """The value, and two more with an error like that of the answer."""
            return [value * (1 + e * random.normal(size=np.shape(value))) for e in (0, size, size)]

        def settled(centred: Any, direct: list[Any]) -> list[Any]:
            noise = np.abs(np.subtract(direct[1:], direct[0])).max(initial=0)
            for value in self._candidates(centred, found.plane):
                if np.shape(value) == np.shape(direct[0]) and np.all(
                    abs(value - direct[0]) <= noise
                ):
                    return trials(value)
            return direct

        points = {name: trials(part) for name, part in x.items()}
        multipliers = {name: trials(part) for name, part in (answer.duals or {}).items()}
        answers = [
            replace(answer, x=_trial(points, k), duals=answer.duals and _trial(multipliers, k))
            for k in range(3)
        ]
        direct = [named_duals(self._uncentred(each), self.problem, program) for each in answers]
        duals = {n: settled(value, [d[n] for d in direct]) for n, value in found.duals.items()}
        known = {name: trials(each) for name, each in named_variables(x, self.problem).items()}
        for name in solved_lets(program):
            ways = [
                solved_evaluator(self.given, _trial(known, k), _trial(duals, k)) for k in range(3)
            ]
            try:
                known[name] = settled(found.variables[name], [value_of(way, name) for way in ways])
            except (SvmError, KeyError):
                continue  # It is evaluated once more below, where a failure is recorded.
        exact = {name: plain(each[0]) for name, each in duals.items()}
        values = Values.of(self.given, _trial(known, 0), exact)
        others = [Values.of(self.given, _trial(known, k), _trial(duals, k)) for k in (1, 2)]
        planes = [each.plane for each in (values, *others) if each.plane]
        if found.plane is None or len(planes) < 3:
            return values
        weights = settled(found.plane.weights, [plane.weights for plane in planes])[0]
        offset = settled(found.plane.offset, [plane.offset for plane in planes])[0]
        return replace(values, decision=Hyperplane(weights, np.asarray(offset)))

    def _candidates(self, value: Any, plane: Hyperplane | None) -> list[Any]:
        """What a value becomes as the data moves back: it moves with the intercept, or stays."""
        if plane is None or np.shape(value) != plane.offset.shape:
            return [value]
        signs = [s for s in (1, -1) if np.allclose(s * value, plane.offset, RELATIVE, ROUNDING)]
        return [*(value - sign * (plane.weights @ self.shift) for sign in signs), value]

    def _uncentred(self, answer: Answer) -> Answer:
        """The equations' multipliers take up what the shift adds to the Lagrangian's gradient."""
        if answer.x is None or not answer.duals:
            return answer
        added = _gradient(self.original, answer.x, answer.duals)
        added -= _gradient(self.problem, answer.x, answer.duals)
        change = np.linalg.lstsq(self._coefficients().T, added, rcond=None)[0]
        parts = np.split(change, np.cumsum([rows.size for rows in self.equations]))
        moved = {
            r.name: answer.duals[r.name] + p for r, p in zip(self.equations, parts, strict=False)
        }
        return replace(answer, duals={**answer.duals, **moved})

    def _centred(self, rows: Rows) -> Expression:
        return self.problem.rows[rows.name].body

    def _coefficients(self) -> Array:
        """The equations as one matrix, over all the variables."""
        return np.block([
            [
                rows.body.linear[name].dense() if name in rows.body.linear
                else np.zeros((rows.size, block.size))
                for name, block in self.problem.variables.items()
            ]
            for rows in self.equations
        ])  # fmt: skip


def _trial(trials: Mapping[str, list[Any]], number: int) -> dict[str, Any]:
    return {name: each[number] for name, each in trials.items()}


def _layout(problem: Problem) -> list[object]:
    """All of a problem but its coefficients."""
    bounds = [(n, b.lower.tobytes(), b.upper.tobytes()) for n, b in problem.variables.items()]
    return [*bounds, *problem.rows, *problem.cones, *(each.size for each in problem.expressions())]


def _agree(given: Expression, centred: Expression, x: Point) -> bool:
    return bool(np.all(np.abs(given.value(x) - centred.value(x)) <= ROUNDING * given.magnitude(x)))


def _gradient(problem: Problem, x: Point, duals: Point) -> Array:
    """Of the Lagrangian, over all the variables."""
    weights = [np.ones(1)] * (problem.objective is not None) + [-duals[n] for n in problem.rows]
    weights += [p for n, cones in problem.cones.items() for p in np.split(-duals[n], [cones.size])]
    parts = [e.gradient(x, w) for e, w in zip(problem.expressions(), weights, strict=True)]
    blocks = problem.variables.items()
    return np.concatenate([sum((p.get(n, 0) for p in parts), np.zeros(b.size)) for n, b in blocks])
