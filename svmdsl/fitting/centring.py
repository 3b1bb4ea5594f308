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

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.compiler import Inputs, compile_problem
from svmdsl.compiler.solved import solved_evaluator, value_of
from svmdsl.data import Dataset
from svmdsl.errors import SvmError
from svmdsl.fitting.answers import named_duals, named_variables, values_of
from svmdsl.language.uses import uses
from svmdsl.problem import Answer, Array, Expression, Point, Problem, Rows, Variables
from svmdsl.problem.lagrangian import reduced_costs
from svmdsl.problem.tolerances import RELATIVE, ROUNDING
from svmdsl.results.decisions import Hyperplane
from svmdsl.results.values import Values, solved_lets
from svmdsl.shifted import Shifted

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
    # Moving the rows is no move of their images under a kernel.
    if inputs.program.written or not all(gram.is_linear for gram in original.grams):
        return None
    matrix = inputs.arrays[name]
    if isinstance(matrix, Shifted) or matrix.ndim > 2 or len(inputs.program.stages) > 1:
        return None
    first, low, high = (
        np.ravel(row.toarray() if sparse.issparse(row) else row)
        for row in (matrix[:1], matrix.min(axis=0), matrix.max(axis=0))
    )
    shift = np.where(np.abs(first) > FAR * (high - low), first, 0)
    if not shift.any():
        return None
    step = ((high - low).max() or 1.0) / np.abs(shift).max()
    centred = _moved(inputs, name, -shift)
    try:
        problem, probe = map(compile_problem, (centred, _moved(centred, name, step * shift)))
    except SvmError:
        return None
    found = Centred(centred, problem, inputs, shift, step, probe, equations)
    return found if found.is_equivalent_to(original) else None


def _moved(inputs: Inputs, name: str, shift: Any) -> Inputs:
    matrix = inputs.arrays[name]
    if sparse.issparse(matrix):
        shift = sparse.csr_array(np.ones((matrix.shape[0], 1))) @ sparse.csr_array(shift[None])
    return replace(inputs, arrays={**inputs.arrays, name: matrix + shift})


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
    shift: Array
    step: float
    probe: Problem
    """With the data moved back by `step` times the shift: about its range, so no digit is lost."""
    equations: Sequence[Rows]

    def is_equivalent_to(self, original: Problem) -> bool:
        """Polynomials that agree at a random point of the equations agree at all their points."""
        if _layout(self.problem) != _layout(original):
            return False
        random, variables = np.random.default_rng(0), self.problem.variables.values()
        free = {block.name: random.uniform(size=block.size) for block in variables}
        missed = np.concatenate([rows.body.value(free) for rows in self.equations])
        change = np.linalg.lstsq(self._coefficients(), missed, rcond=None)[0]
        x = {name: free[name] - part for name, part in _split(change, variables).items()}
        pairs = list(zip(original.expressions(), self.problem.expressions(), strict=True))
        same = all(_agree(a, b, x) and _agree(a.affine_part, b.affine_part, x) for a, b in pairs)
        kept = all(_agree(r.body, self.problem.rows[r.name].body, free) for r in self.equations)
        if not (same and kept):
            return False
        # A decision that is not affine, and names the rows, would be evaluated on them as given.
        program = self.inputs.program
        decision, matrix, solved = program.decision, program.matrix, {*solved_lets(program)}
        if decision and matrix and matrix.name not in uses(program, decision, solved):
            return True
        duals = {name: random.uniform(size=rows.size) for name, rows in self.problem.rows.items()}
        return bool(values_of(Answer("optimal", x, duals), self.problem, self.inputs).plane)

    def values(self, answer: Answer) -> Values:
        """The values, for the data as given, of an answer to the centred problem."""
        assert answer.x is not None
        found, x = values_of(answer, self.problem, self.inputs), answer.x
        random, given = np.random.default_rng(0), self.given
        misses = [r.body.value(x) / (r.body.magnitude(x) + ROUNDING) for r in self.equations]
        size = max(JITTER, FAR * np.abs(np.concatenate(misses)).max())
        errors = 0.0, size, size  # Each value is worked out three times, and the first is kept.

        def jittered(named: Mapping[str, Any], error: float) -> dict[str, Any]:
            return {n: v * (1 + error * random.normal(size=np.shape(v))) for n, v in named.items()}

        def settle(name: str, centred: Any, trials: Sequence[dict[str, Any]]) -> None:
            first, *others = (trial[name] for trial in trials)
            noise = np.abs(np.subtract(others, first)).max(initial=0)
            near = (v for v in self._candidates(centred, found.plane) if _near(v, first, noise))
            if (value := next(near, None)) is not None:
                for trial, error in zip(trials, errors, strict=True):
                    trial |= jittered({name: value}, error)

        points = [jittered(x, error) for error in errors]
        known = [named_variables(point, self.problem) for point in points]
        multipliers = [jittered(answer.duals or {}, error) for error in errors]
        duals = [
            self._duals(replace(answer, x=p, duals=m))
            for p, m in zip(points, multipliers, strict=True)
        ]
        for name in duals[0]:
            settle(name, found.duals[name], duals)
        for name in solved_lets(given.program):
            with suppress(SvmError, KeyError):  # `Values` meets it again, and records why.
                for trial, dual in zip(known, duals, strict=True):
                    trial[name] = value_of(solved_evaluator(given, trial, dual), name)
                settle(name, found.variables[name], known)
        results = [Values(given, *trial) for trial in zip(known, duals, strict=True)]
        planes = [asdict(each.plane) for each in results if each.plane]
        if found.plane is None or len(planes) < len(errors):
            return results[0]
        for name, centred in asdict(found.plane).items():
            settle(name, centred, planes)
        return replace(results[0], known_plane=Hyperplane(**planes[0]))

    def _candidates(self, value: Any, plane: Hyperplane | None) -> list[Any]:
        """What a value becomes as the data moves back: it moves with the intercept, or stays."""
        if plane is None or np.shape(value) != plane.offset.shape:
            return [value]
        signs = [s for s in (1, -1) if np.allclose(s * value, plane.offset, RELATIVE, ROUNDING)]
        return [*(value - sign * (plane.weights @ self.shift) for sign in signs), value]

    def _duals(self, answer: Answer) -> dict[str, Any]:
        """The equations' multipliers take up what the shift adds to the Lagrangian's gradient."""
        x, duals = answer.x, dict(answer.duals or {})
        if x is None or not duals.keys() >= {*self.problem.rows, *self.problem.cones}:
            return {}
        added = (_gradient(self.probe, x, duals) - _gradient(self.problem, x, duals)) / self.step
        change = np.linalg.lstsq(self._coefficients().T, added, rcond=None)[0]
        for name, part in _split(change, self.equations).items():
            duals[name] = duals[name] + part
        return named_duals(replace(answer, duals=duals), self.problem, self.given.program)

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


def _near(value: Any, other: Any, noise: float) -> bool:
    return np.shape(value) == np.shape(other) and bool(np.all(abs(value - other) <= noise))


def _split(vector: Array, blocks: Collection[Rows | Variables]) -> dict[str, Array]:
    parts = np.split(vector, np.cumsum([block.size for block in blocks]))
    return {block.name: part for block, part in zip(blocks, parts, strict=False)}


def _layout(problem: Problem) -> list[object]:
    """All of a problem but its coefficients."""
    bounds = [(n, b.lower.tobytes(), b.upper.tobytes()) for n, b in problem.variables.items()]
    return [*bounds, *problem.rows, *problem.cones, *(each.size for each in problem.expressions())]


def _agree(given: Expression, centred: Expression, x: Point) -> bool:
    return bool(np.all(np.abs(given.value(x) - centred.value(x)) <= ROUNDING * given.magnitude(x)))


def _gradient(problem: Problem, x: Point, duals: Point) -> Array:
    """Of the Lagrangian, over all the variables."""
    return np.concatenate(list(reduced_costs(problem, x, duals).values()))
