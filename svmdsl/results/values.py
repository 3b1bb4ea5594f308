"""An answer's numbers in the user's names and shapes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.compiler import Inputs
from svmdsl.compiler.solved import solved_evaluator, value_of
from svmdsl.errors import SvmError
from svmdsl.language import Program, tree
from svmdsl.language.uses import uses
from svmdsl.problem import Answer, Array, Point, Problem
from svmdsl.results.decisions import Formula, Hyperplane


@dataclass(frozen=True, eq=False)
class Values:
    variables: Mapping[str, Any]
    """The variables, then each `let` that depends on the solve."""
    duals: Mapping[str, Any]
    decision: Hyperplane | Formula | None
    failures: Mapping[str, SvmError]
    """Why a `let`, or the decision, has no value."""

    @property
    def plane(self) -> Hyperplane | None:
        return self.decision if isinstance(self.decision, Hyperplane) else None

    @staticmethod
    def of(
        inputs: Inputs,
        variables: Mapping[str, Any],
        duals: Mapping[str, Any],
        squared: Sequence[tuple[Array, Array]] = (),
    ) -> Values:
        """A `let` keeps its value in `variables`, and takes that of a square which it matches."""
        evaluator = solved_evaluator(inputs, variables, duals)
        values, failures, decision = {**inputs.solved, **variables}, {}, None
        program, duals = inputs.program, {**inputs.duals, **duals}
        later = program.stages[inputs.stage + 1 :]
        pending = {var.name for stage in later for var in stage.variables}
        for name in solved_lets(program):
            if pending and not pending.isdisjoint(uses(program, program.symbols[name].body)):  # type: ignore[arg-type]
                continue
            try:
                value = values[name] = plain(value_of(evaluator, name))
            except SvmError as error:
                failures[name] = error
                continue
            for exact, doubt in squared:
                if (
                    not sparse.issparse(value)
                    and exact.size == np.size(value)
                    and np.all(abs(np.ravel(value) - exact) <= doubt)
                ):
                    values[name] = plain(exact.reshape(np.shape(value)))
                    evaluator = solved_evaluator(inputs, values, duals)
        if program.decision is not None and not later:
            try:
                formula = Formula.of(inputs, values, duals)
                decision = formula.hyperplane() or formula
            except SvmError as error:
                failures["decision"] = error
        return Values(values, {n: plain(v) for n, v in duals.items()}, decision, failures)

    @staticmethod
    def of_answer(answer: Answer, problem: Problem, inputs: Inputs) -> Values:
        assert answer.x is not None
        duals = named_duals(answer, problem, inputs.program)
        return Values.of(inputs, named_variables(answer.x, problem), duals, answer.squared)

    @staticmethod
    def for_predicting(answer: Answer, problem: Problem, inputs: Inputs) -> Values:
        """With a kernel, where each `let` costs a product, it may have only the decision."""
        program = inputs.program
        alone = len(program.stages) == 1 and not (answer.squared or program.all(tree.Score))
        if answer.x is not None and program.decision and problem.grams and alone:
            variables = named_variables(answer.x, problem)
            duals = named_duals(answer, problem, program)
            with suppress(SvmError):
                return Values({}, {}, Formula.of(inputs, variables, duals), {})
        return Values.of_answer(answer, problem, inputs)


def solved_lets(program: Program) -> Iterator[str]:
    unknowns = {var.name for var in program.all(tree.Var)}
    for let in program.all(tree.Let):
        if any(name in unknowns or name.startswith("dual(") for name in uses(program, let)):
            yield let.name


def plain(array: Array) -> Any:
    """A float or an array, with no negative zero."""
    if sparse.issparse(array):
        return array
    return array + 0.0 if np.ndim(array) else float(array) + 0.0


def named_variables(x: Point, problem: Problem) -> dict[str, Any]:
    blocks = problem.variables.values()
    return {b.name: plain(b.grid.spread(x[b.name])) for b in blocks if not b.helper}


def named_duals(answer: Answer, problem: Problem, program: Program) -> dict[str, Any]:
    """Each as the rate of change of the user's objective with the right side that they wrote."""
    if answer.duals is None or answer.status != "optimal" or problem.objective is None:
        return {}
    slope = problem.reported(problem.cost(answer.x) if problem.outer and answer.x else 0.0)[1]
    single = {name for name, c in program.constraints.items() if len(c.operators) == 1}
    return {
        rows.constraint: plain(
            rows.grid.spread(answer.duals[name] * (-slope if rows.flipped else slope))
        )
        for name, rows in problem.rows.items()
        if rows.constraint is not None and rows.constraint in single
    }
