"""Holding some of a model's variables at given values, and choosing the best values of the rest."""

from __future__ import annotations

import pickle
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from svmdsl import solving
from svmdsl.compiler import Inputs, compile_problem
from svmdsl.data import Dataset
from svmdsl.data.labels import choosing_two
from svmdsl.errors import SvmError
from svmdsl.fitting.compiled import named_variables
from svmdsl.fitting.specification import Specification
from svmdsl.fitting.stage import Stage
from svmdsl.language import tree
from svmdsl.problem import Array, Expression, Problem, Variables
from svmdsl.problem.operators import Dense
from svmdsl.problem.threads import threads_for
from svmdsl.problem.tolerances import RELATIVE, ROUNDING
from svmdsl.results import Result
from svmdsl.results.findings import Findings
from svmdsl.results.fixed import Broken, Fixed
from svmdsl.results.named_metrics import needs_probabilities
from svmdsl.results.solution import Outcome, Solution, Values, entries, plain
from svmdsl.risk.margins import Margin
from svmdsl.risk.reading.cells import NotRisk
from svmdsl.risk.reading.form import PrimalInstance
from svmdsl.risk.reading.instance import Optimum
from svmdsl.risk.solving import METHODS
from svmdsl.wording import joined

MET = 1e-7
"""A constraint that is missed by no more than this, beside rounding, is met."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HeldSolution(Solution):
    """The best point with some variables held. It has no duals, since it is not an optimum."""

    stage: Stage
    point: Mapping[str, Any]

    @cached_property
    def values(self) -> Values:
        return Values(self.inputs, self.point)

    @cached_property
    def margins(self) -> Sequence[Margin]:
        prepared, divided = self.stage.prepared, self.stage.form.divided
        if prepared is None or prepared.instance.is_dual or self.objective is None:
            return ()
        if divided and (self.objective <= MET or not divided.sphere.name):
            return ()  # The point has no margin, or has one in units of its own.
        point = prepared.model.point(self.point, {}, self.objective or 1.0)
        return prepared.solver.margins(point.x)

    def warnings(self) -> list[str]:
        return []


def check_held(
    model: Specification, data: Dataset, probability: bool, metrics: tuple[str, ...]
) -> None:
    """Refuse a model, data or options with which no variable can be held."""
    if data.schema.is_split:
        message = f"--fix is for one problem, and {data.name} has one for each pair of classes"
        raise SvmError(message, help=choosing_two(data.schema.classes))
    if model.program.stages[1:]:
        raise SvmError(f"--fix is for one problem, and {model.name} has several")
    if any(each.is_semidefinite for each in model.program.constraints.values()):
        raise SvmError(f"--fix cannot check the semidefinite constraint of {model.name}")
    if probability or needs_probabilities(metrics, model.scores):
        raise SvmError("probabilities are learnt by further fits, so --fix cannot have them")


def free_optimum(
    model: Specification, stage: Stage, solve: Callable[[], Solution], how: object
) -> Outcome:
    """Solve the stage with nothing held, unless the model has just solved it. `how` is whatever
    else the answer depends on, or None if the data is too large to remember."""
    last, data = model.last_optimum, stage.data
    given = data.arrays, data.weights, data.landmarks, stage.inputs.params
    key = pickle.dumps((given, stage.solver, dict(stage.settings.options), how)) if how else b""
    if found := last.get(key):
        return found.with_parts(seconds=dict.fromkeys(found.seconds, 0.0))
    solution = solve()
    last.clear()
    if key and solution.status != "unsolved":
        last[key] = Outcome(**{e.name: getattr(solution, e.name) for e in fields(Outcome)})
    return solution


def fit_held(
    model: Specification,
    stage: Stage,
    held: Mapping[str, Array],
    free: Outcome,
    test: Dataset | None,
    metrics: tuple[str, ...],
) -> tuple[Result, Solution]:
    """Return the result with these values held, which says how it stands to the optimum `free`."""
    with threads_for(entries(stage.data)), np.errstate(all="ignore"):
        solution, fixed = _solve_held(stage, held, free)
    result = Findings([solution], test, model.name, model.kernel, metrics, ()).result()
    parts: dict[str, Any] = {}
    if fixed.gap != 0 and solution.objective is not None:
        reason = f"this is the best point with {joined(held)} fixed, not the model's optimum"
        parts.update(reason=reason)
    if conflict := fixed.conflict:
        parts["reason"] = f"the values given for {joined(held)} break {joined(conflict)}"
        parts.update(status="infeasible", conflict=conflict, objective=None, bound_source="checked")
    return result.with_parts(fixed=fixed, **parts), solution


def _solve_held(
    stage: Stage, held: Mapping[str, Array], free: Outcome
) -> tuple[HeldSolution, Fixed]:
    """Find the best point that has the held values, and compare it with the solution `free`.

    If the constraints cannot be met, the point is one that misses them by the least in all. The
    solution is then `feasible` none the less, so that its decision is worked out.
    """
    started, solver, broken = time.perf_counter(), free.solver, tuple[Broken, ...]()
    whole = {name: plain(value) for name, value in held.items() if not np.isnan(value).any()}
    point, is_met = _with_slacks(stage, whole) if len(whole) == len(held) else None, None
    if point is None:
        found, solver, is_met = _best_of_rest(stage, held, whole)
        point = {**found, **whole}
    problem = compile_problem(_given(stage.inputs, point))
    if not is_met:
        broken = tuple(_broken(problem, stage.data))
    if (
        is_met is False and not broken
    ):  # A strict bound, as in M > 0, leaves the tight rows no room.
        broken = tuple(_broken(problem, stage.data, strictly=True))
        if not broken:
            raise SvmError(f"with {joined(held)} fixed, the other variables can take no values")
    objective = problem.reported(problem.cost({}))[0] + 0.0 if problem.objective else None
    optimum, gap, is_best = free.objective if free.solved else None, None, False
    if objective is not None and optimum is not None and not broken:
        gap = (objective - optimum) * (-1 if problem.maximize else 1)
        doubt = RELATIVE * abs(optimum) + (0 if free.bound is None else abs(optimum - free.bound))
        is_best = free.status == "optimal" and abs(gap) <= doubt + ROUNDING
        gap = 0.0 if is_best else gap
    solution = HeldSolution(
        **stage.about,
        status="optimal" if is_best else "feasible",
        solver=solver,
        seconds={**free.seconds, "solve": free.seconds["solve"] + time.perf_counter() - started},
        objective=objective,
        violation=max((each.by for each in broken), default=0.0),
        has_point=True,
        stage=stage,
        point={var.name: point[var.name] for var in stage.inputs.program.all(tree.Var)},
    )
    values = {name: plain(value) for name, value in held.items()}
    return solution, Fixed(values, free.status, optimum, gap, broken)


def _given(inputs: Inputs, values: Mapping[str, Any]) -> Inputs:
    """Return the inputs with these variables known, as if an earlier problem had found them."""
    program = inputs.program
    kept = (e for e in program.statements if not (isinstance(e, tree.Var) and e.name in values))
    return replace(inputs, program=replace(program, statements=tuple(kept)), solved=values)


def _with_slacks(stage: Stage, held: Mapping[str, Any]) -> Mapping[str, Any] | None:
    """Return all the variables, if the only ones left are slacks that need no solver."""
    form, instance = stage.form, stage.prepared and stage.prepared.instance
    if held.keys() == {var.name for var in stage.inputs.program.all(tree.Var)}:
        return held
    if isinstance(instance, PrimalInstance) and not (form.divided or form.squared):
        with suppress(NotRisk):
            if held.keys() == instance.form.variables.keys():
                return dict(instance.variables(Optimum(instance.point(held, {}).x, None, 0, 0)))
    return None


def _best_of_rest(
    stage: Stage, held: Mapping[str, Array], whole: Mapping[str, Any]
) -> tuple[dict[str, Any], str, bool]:
    """Solve for the entries that are not held. Return the variables, the solver, and whether the
    constraints are met."""
    problem = compile_problem(_given(stage.inputs, whole))
    # A solver would refuse a constraint on the held values alone that they meet but for rounding.
    known = {name: each for name, each in problem.rows.items() if not each.body.names}
    if not any(_broken(replace(problem, rows=known), stage.data)):
        problem = problem.without(known)
    blocks = dict(problem.variables)
    for name in held.keys() - whole.keys():
        block, value = blocks[name], held[name].ravel()
        lower, upper = np.fmax(block.lower, value), np.fmin(block.upper, value)
        blocks[name] = replace(block, lower=lower, upper=upper)
    problem, solver, settings = replace(problem, variables=blocks), stage.solver, stage.settings
    if solver.lower() in METHODS:
        solver, settings = "auto", replace(settings, options={})
    outcome = solving.solve(problem, solver, settings)
    if not (is_met := outcome.answer.status != "infeasible"):
        outcome = solving.solve(_elastic(problem), solver, settings)
    answer = outcome.answer
    if answer.status not in ("optimal", "feasible") or answer.x is None:
        message = f"with {joined(held)} fixed, the other variables have no best value"
        raise SvmError(message, help=answer.reason or f"that problem is {answer.status}")
    return named_variables(answer.x, problem), outcome.solver, is_met


def _elastic(problem: Problem) -> Problem:
    """Return the problem of missing the user's constraints by the least in all."""
    rows, total = dict(problem.rows), Expression(np.zeros(1))
    for name, block in problem.rows.items():
        signs = () if block.constraint is None else (1, -1) if block.relation == "==" else (1,)
        for sign in signs:
            miss = Variables.added(problem.fresh(f"{name}_miss"), block.size, 0.0)
            problem = problem.including(miss)
            block = replace(block, body=block.body + miss.expression.scaled(sign))
            total += miss.expression.mapped_by(Dense.row(np.ones(block.size)))
        rows[name] = replace(block, relation=">=") if block.relation == ">" else block
    return replace(problem, rows=rows, objective=total, maximize=False, outer=())


def _broken(problem: Problem, data: Dataset, strictly: bool = False) -> Iterator[Broken]:
    """Yield each row that does not hold, of a problem that has no unknowns left. With
    `strictly`, an inequality that is only just met does not hold."""
    for rows in problem.rows.values():
        value = rows.body.value({})
        misses = np.abs(value) if rows.relation == "==" else -value
        limit = MET + ROUNDING * np.abs(value).max(initial=0)
        limit = -limit if strictly and rows.relation != "==" else limit
        places = np.flatnonzero(misses >= 0 if rows.relation == ">" else misses > limit)
        along, indices = rows.grid.along(data.row_axis), rows.grid.indices()
        for k in places:
            row = None if along is None else int(data.numbered(along[k]))
            index, by = tuple(indices[k].tolist()), max(float(misses[k]), 0.0) + 0.0
            yield Broken(rows.constraint or rows.name, row, index, by)
