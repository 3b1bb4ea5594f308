"""The general way to solve a stage: compile it to a `Problem`, and have a backend answer that."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from svmdsl import solving
from svmdsl.backends import Settings
from svmdsl.compiler import Inputs, compile_problem
from svmdsl.compiler.solved import points_of
from svmdsl.data import Dataset
from svmdsl.fitting.answers import named_duals, named_variables, values_of
from svmdsl.fitting.centring import Centred, centre
from svmdsl.fitting.conflicts import explain_conflict
from svmdsl.fitting.kernel_warnings import kernel_warnings
from svmdsl.fitting.objective import with_outer
from svmdsl.problem import Answer, Array, Problem
from svmdsl.problem.operators import Gram, sharing_grams
from svmdsl.problem.threads import threads_for
from svmdsl.results.conflict import Conflict
from svmdsl.results.decisions import Formula
from svmdsl.results.edges import Edges, Scored, margin_edges
from svmdsl.results.solution import Solution, entries
from svmdsl.results.support import DataRows
from svmdsl.results.values import Values


class _Start(NamedTuple):
    sizes: dict[str, int]
    """The size of each variable. An answer can start only a problem that has the same."""
    answer: Answer


def solve_compiled(
    inputs: Inputs, data: Dataset, solver: str, settings: Settings, start: object
) -> CompiledSolution:
    started = time.perf_counter()
    with sharing_grams() as grams:
        with threads_for(entries(data)):
            problem = compile_problem(inputs)
            if centred := centre(inputs, problem, data):
                problem = centred.problem
        seconds = {"compile": time.perf_counter() - started}
        fits = isinstance(start, _Start) and start.sizes == _sizes(problem)
        outcome = solving.solve(problem, solver, settings, start.answer if fits else None)  # type: ignore[attr-defined]
    answer, objective, bound = with_outer(outcome.answer, problem), None, math.inf
    has_value = problem.objective and answer.status not in ("infeasible", "unbounded")
    if has_value and answer.x is not None:
        objective = problem.reported(problem.cost(answer.x))[0] + 0.0
    if answer.bound is not None:
        bound = problem.reported(answer.bound)[0] + 0.0
    return CompiledSolution(
        inputs=inputs,
        data=data,
        status=answer.status,
        solver=outcome.solver,
        seconds=seconds | {"solve": outcome.solve_seconds, "certify": outcome.certify_seconds},
        reason=answer.reason,
        objective=objective,
        bound=bound if math.isfinite(bound) else None,
        bound_source=answer.bound_source,
        violation=outcome.violation,
        problem=problem,
        answer=answer,
        centred=centred,
        grams=tuple(grams),
    )


def _sizes(problem: Problem) -> dict[str, int]:
    return {name: block.size for name, block in problem.variables.items()}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CompiledSolution(Solution):
    problem: Problem
    answer: Answer
    centred: Centred | None
    """With this, the problem is that of the centred data, and not of the inputs as given."""
    grams: Sequence[Gram]
    """The kernels that the solve used, which remember their last products."""

    @property
    def has_point(self) -> bool:
        return self.answer.x is not None and self.status != "infeasible"

    @cached_property
    def variables(self) -> Mapping[str, Any]:
        return named_variables(self.answer.x or {}, self.problem)

    @cached_property
    def duals(self) -> Mapping[str, Any]:
        return named_duals(self.answer, self.problem, self.inputs.program)

    @cached_property
    def values(self) -> Values:
        if self.centred:
            return self.centred.values(self.answer)
        return values_of(self.answer, self.problem, self.inputs)

    @cached_property
    def _rows(self) -> DataRows:
        x, axis = self.answer.x or {}, self.data.row_axis or ""
        return DataRows(self.inputs.program, self.problem, x, axis, self.answer.duals)

    def support(self) -> Array | None:
        return self._rows.support()

    def weighted_rows(self) -> Array:
        return self._rows.weighted()

    def edges(self, scored: Scored, support: Array | None) -> Edges | None:
        return margin_edges(self._rows, scored, support)

    def decision_scale(self) -> float:
        """The largest constant in the rows' constraints, or in a dual, in its objective."""
        constants = [block.body.constant for block in self._rows.blocks]
        linear = self.problem.objective.linear if self.problem.objective else {}
        constants += [linear[name].dense() for name in self._rows.weights if name in linear]
        return max((np.abs(each).max(initial=0) for each in constants), default=0.0)

    def training_decisions(self) -> Array | None:
        """A kernel's decisions, asked for in the way that finds the certificate's own product."""
        decision = self.values.decision
        if self.problem.grams and self.data.features and isinstance(decision, Formula):
            return decision.on(points_of(self.inputs.program, self.inputs.arrays), whole=True)
        return None

    def ray(self) -> Mapping[str, Any] | None:
        return named_variables(self.answer.ray, self.problem) if self.answer.ray else None

    def conflict(self, cause: str | None) -> Conflict:
        if self.answer.farkas is None:
            return super().conflict(cause)
        return explain_conflict(self.answer, self.problem, self.inputs, self.data, cause)

    def warnings(self) -> list[str]:
        return kernel_warnings(self.problem, self.answer)

    def start(self) -> object:
        return _Start(_sizes(self.problem), self.answer) if self.status == "optimal" else None

    @cached_property
    def size(self) -> int:
        return max(entries(self.data), self.problem.coefficients)

    @contextmanager
    def reading(self) -> Iterator[None]:
        with super().reading(), sharing_grams(self.grams):
            yield
