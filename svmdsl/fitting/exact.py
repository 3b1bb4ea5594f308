"""A small linear or quadratic programme's optimum in fractions, from the model's own text and data.

An objective that is one norm is minimised as its square, and a widest margin as the shortest
normal. The answer is then put back in the model's terms, and checked against the model as written.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from svmdsl.fitting.exact_evaluator import (
    MOST_BITS,
    PARAMETER_DIGITS,
    ExactEvaluator,
    as_written,
    bits,
    elementwise,
    entries,
    power,
)
from svmdsl.fitting.exact_polynomials import ONE, ZERO, Norm, Polynomial, total
from svmdsl.fitting.exact_proof import Condition, NotExact, proved
from svmdsl.fitting.rows import RowTerms
from svmdsl.language import tree
from svmdsl.normal import as_array, divided_by_margin
from svmdsl.options import SCALES
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.operators import as_dense
from svmdsl.results import Result
from svmdsl.results.exact import Exact, Number, root
from svmdsl.results.rows import Rows
from svmdsl.results.solution import Solution

MOST_ROWS, MOST_NUMBERS, MOST_UNKNOWNS, MOST_CONDITIONS = 200, 5_000, 1_000, 3_000
SECONDS = 30
"""The time allowed for the arithmetic, unless there is a time limit."""


def exact_of(
    result: Result, solution: Solution | None, given: set[str], limit: float | None
) -> Exact:
    """Prove the result in fractions, or say why it cannot be. `solution` is that of a model with a
    single problem, and `given` names the data and the parameters that the user gave."""
    try:
        if solution is None:
            raise NotExact("it is made of several problems, and only a single one is proved")
        _check_scope(result, solution)
        inputs, known = solution.inputs, {}
        for name in inputs.arrays.keys() & given - inputs.params.keys():
            known[name] = elementwise(partial(as_written, name=name), as_dense(inputs.arrays[name]))
        for name in inputs.params.keys() & given:
            known[name] = as_written(inputs.params[name], name, PARAMETER_DIGITS)
        evaluator = ExactEvaluator(inputs.program, inputs, Deadline.after(limit or SECONDS), known)
        return _Proof(result, solution, evaluator).exact()
    except NotExact as why:
        return Exact(reason=str(why))


def _check_scope(result: Result, solution: Solution) -> None:
    """Refuse at once a result that is not an optimum, or is irrational or too large."""
    inputs, scaling = solution.inputs, result.data.schema.scaling
    if result.fixed:
        raise NotExact("only an optimum is proved, so leave out --fix")
    if result.status != "optimal":
        raise NotExact(f"only an optimum is proved, and the result is {result.status}")
    if result.data.landmarks:
        raise NotExact("a fit with landmarks is solved in features that hold square roots")
    if scaling:
        raise NotExact(f"the features are {SCALES[scaling.kind]}, and so are no longer as written")
    for var in inputs.program.all(tree.Var):
        if var.domain and (var.domain.integer or var.domain.members or var.domain.is_symmetric):
            raise NotExact(f"{var.name} holds integers, or is a symmetric matrix")
    _check_size(inputs.lengths.get(str(inputs.program.row_axis), 0), MOST_ROWS, "rows")
    sizes = (np.prod(array.shape) for array in result.data.arrays.values())
    _check_size(int(sum(sizes)), MOST_NUMBERS, "numbers in its data")
    sizes = (np.prod(np.shape(value)) for value in solution.values.solved.values())
    _check_size(int(sum(sizes)), MOST_UNKNOWNS, "unknowns")


def _check_size(size: int, most: int, noun: str) -> None:
    if size > most:
        raise NotExact(
            f"the problem is too large: it has {size:,} {noun}, and the most is {most:,}"
        )


def _conditions(evaluator: ExactEvaluator) -> Iterator[Condition]:
    """Yield each entry of each bound and constraint of the evaluator's program."""
    program = evaluator.program
    for var in (each for each in program.all(tree.Var) if each.domain):
        domain, values = var.domain or tree.Domain(), evaluator.named(var.name)
        sides = (domain.lower, domain.lower_strict, 1), (domain.upper, domain.upper_strict, -1)
        for end, is_strict, sign in sides:
            ends = np.broadcast_to(
                np.array(evaluator.value(end) if end else np.inf, object), np.shape(values)
            )
            for at in (at for at in _places(evaluator, var) if not isinstance(ends[at], float)):
                room = (np.asarray(values)[at] + -ends[at]) * sign
                yield Condition(room, ">" if is_strict else ">=", var.name)
    for name, row in program.constraints.items():
        if row.is_semidefinite:
            raise NotExact(f"the constraint {name} is semidefinite")
        for at, scope in evaluator.turns(row.loops, row.condition, {}):
            for left, relation, right in zip(row.sides, row.operators, row.sides[1:], strict=False):
                sign, has_dual = -1 if "<" in relation else 1, len(row.sides) == 2
                bodies = evaluator.value(tree.Binary("-", left, right, span=row.span), scope)
                for inner, body in np.ndenumerate(np.asarray(bodies)):
                    place = (*at, *inner) if has_dual and row.axes is not None else None
                    body = body if sign > 0 else -body
                    yield Condition(body, relation.replace("<", ">"), name, place, sign)


def _places(evaluator: ExactEvaluator, var: tree.Var) -> list[tuple[int, ...]]:
    """List the entries of a variable that its filter leaves as unknowns."""
    if var.condition:
        return [at for at, _ in evaluator.turns(var.loops, var.condition, {})]
    return list(np.ndindex(np.shape(evaluator.solved[var.name])))


class _Proof:
    """The proof of one result. `written` evaluates the model as it is written, at the optimum."""

    def __init__(self, result: Result, solution: Solution, written: ExactEvaluator) -> None:
        self.result, self.written, self.floats = result, written, solution.values
        self.divided = divided = written.program.once(divided_by_margin)
        program = divided.program if divided else written.program
        self.powers = divided.variables if divided else {}
        self.near = Fraction(result.objective or 0)
        if divided and self.near <= 0:
            raise NotExact("the widest margin is not above 0")
        self.own = own = replace(written, program=program, solved={}, guess=[], conditions=[])
        for var in program.all(tree.Var):
            guess = as_dense(self.floats.solved[var.name]) / float(self._scale(var.name, self.near))
            own.solved[var.name] = unknowns = np.full(np.shape(guess), ZERO, object)
            for at in _places(own, var):
                unknowns[at] = own.unknown(np.asarray(guess)[at])
            own.solved[var.name] = unknowns[()]
        assert program.objective
        self.sense = -ONE if program.objective.sense == "maximize" else ONE
        self.goal = own.value(program.objective.value) * self.sense
        is_norm = isinstance(self.goal, Norm) and self.goal.factor > 0
        self.cost = _polynomial(self.goal.squares if is_norm else self.goal, 2, "the objective")
        self.conditions = [*list(_conditions(own)), *own.conditions]
        for row in self.conditions:
            row.body = _polynomial(row.body, 1, f"the constraint {row.source}")
        _check_size(len(own.guess), MOST_UNKNOWNS, "unknowns")
        _check_size(len(self.conditions), MOST_CONDITIONS, "constraints and bounds")

    def _scale(self, name: str, margin: Any) -> Any:
        """Return the number by which a variable was divided."""
        return margin if self.powers.get(name) else ONE

    def _outer(self, cost: Fraction) -> tuple[Any, Callable[[Condition], Any]]:
        """Return the model's objective at this cost, and the function that gives the ratio of a
        condition's dual to its multiplier."""
        value, slope, divided = cost, ONE, self.divided
        if (isinstance(self.goal, Norm) or divided) and cost <= 0:
            raise NotExact("the norm that it minimises is 0, so it has no multipliers")
        if isinstance(self.goal, Norm):
            value = root(cost) * self.goal.factor  # type: ignore[assignment]
            slope = value / (2 * cost)
        if not divided:
            return value * self.sense, lambda row: slope * self.sense * row.sign
        margin = self.written.value(divided.sphere.root(divided.sphere.size)) / value
        slope = -slope * margin / value

        def rate(row: Condition) -> Any:
            return (
                slope * row.sign / power(margin, Fraction(divided.constraints.get(row.source, 0)))
            )

        return margin, rate

    def exact(self) -> Exact:
        """Prove the optimum, and put it in the model's terms."""
        result, written, divided = self.result, self.written, self.divided
        floats = {name: as_dense(value) for name, value in result.duals.items()}
        priced = [e for e in self.conditions if e.place is not None and e.source in floats]
        rate = self._outer(Fraction(self.cost.at(self.own.guess)))[1]
        for row in priced:
            row.guess = float(np.asarray(floats[row.source])[row.place]) / float(rate(row))
        x, prices = proved(self.cost, self.conditions, self.own.guess, written.deadline)
        self.prices = dict(zip(self.conditions, prices, strict=True))
        objective, rate = self._outer(self.cost.at(x))
        for var in written.program.all(tree.Var):  # A margin that was held at 1 is not among them.
            found = elementwise(
                lambda e: Polynomial.of(e).at(x), self.own.solved.get(var.name, ONE)
            )
            scale = objective if divided and var.name == divided.margin else None
            written.solved[var.name] = found * (scale or self._scale(var.name, objective))
        self._check_as_written(objective)
        duals = {e.source: np.full(np.shape(floats[e.source]), ZERO, object) for e in priced}
        for row in priced:
            duals[row.source][row.place] = self.prices[row] * rate(row)
        if divided and (sphere := divided.sphere).name in floats:
            is_right = written.program.constraints[sphere.name].sides[1] == sphere.size
            rate = objective / written.value(sphere.size) / Fraction(sphere.power)
            duals[sphere.name] = np.asarray(rate if is_right else -rate)
        duals = {name: duals[name][()] for name in floats if name in duals}
        written.solved.update({("dual", name): value for name, value in duals.items()})
        variables = {}
        for name in result.variables:
            with suppress(NotExact):
                variables[name] = written.named(name)
        numbers = [e for part in (variables, duals) for v in part.values() for e in entries(v)]
        _check_size(max(map(bits, [objective, *numbers])), MOST_BITS, "binary digits in a number")
        found = Exact(objective, _listed(variables), _listed(duals))
        with suppress(NotExact, TypeError):
            found = self._with_rows(found, duals) if result.rows else found
        return found

    def _check_as_written(self, objective: Number) -> None:
        """Check the point against the model itself, where that had helpers or was divided, and
        check that the objective is the one that the solver found."""
        written, goal = self.written, self.written.program.objective
        is_same = abs(float(objective) - self.near) <= 1e-4 * abs(self.near) + 1e-9
        if goal and (self.divided or self.own.conditions):
            is_same &= written.value(goal.value) == objective
            is_same &= all(each.holds(each.body) for each in _conditions(written))
        if not is_same:
            raise NotExact("the model is not a convex linear or quadratic programme")

    def _with_rows(self, found: Exact, duals: Mapping[str, Any]) -> Exact:
        """Add the table by row, and a hyperplane's margin."""
        written, rows, fit = self.written, self.result.rows, self.result.fit
        program, reading = written.program, written.program.once(RowTerms)
        assert program.decision and program.matrix and fit
        body, symbols = program.decision.body, [e.symbol for e in program.decision.parameters]

        def decide(*arguments: Any) -> Any:
            return written.value(body, dict(zip(symbols, arguments, strict=True)))

        names = program.matrix.name, *(each.name for each in program.decision.further)
        points, *further = map(written.named, names)
        columns = {"decision": np.array(list(map(decide, points, *further)), object)}
        columns["loss"] = self._losses(reading, len(rows))
        hinges = [price for row, price in self.prices.items() if row.is_hinge]
        named = reading.multipliers(written.solved, duals)
        columns["multiplier"] = np.array(hinges, object) if named is None else named
        figures = (
            _if_equal(own, [getattr(row, name) for row in rows]) for name, own in columns.items()
        )
        records = (
            replace(row, **dict(zip(columns, own, strict=True)))
            for row, *own in zip(rows, *figures, strict=True)
        )
        found = replace(found, rows=Rows(tuple(records), rows.note))
        if fit.w is None or fit.margin is None or further or program.all(tree.Kernel):
            return found
        labels, units = (
            written.named(program.target or ""),
            elementwise(Fraction, np.eye(len(fit.w))),
        )
        weights = [decide(unit) - decide(unit * 0) for unit in units]
        inverse = root(ONE / total(weight * weight for weight in weights))
        least = min((labels * columns["decision"])[labels != 0])
        return replace(found, margin=least * inverse, inverse_norm=inverse)

    def _losses(self, reading: RowTerms, size: int) -> Any:
        """Return each row's loss. In a dual, it is the multiplier of the bound that the row's
        variable has reached."""
        if reading.loss:
            with suppress(NotExact):
                array = as_array(reading.loss, (reading.index,), reading.problem.pieces)
                return self.written.value(array)
        losses, rows = np.full(size, ZERO, object), {}
        for name, axis in reading.weights.items():
            for at, unknown in np.ndenumerate(self.own.solved[name]):
                rows.update(dict.fromkeys(Polynomial.of(unknown).terms, at[axis]))
        for row, price in self.prices.items():
            keys = row.body.terms
            if len(keys) == 2 and () in keys and max(keys) in rows:
                losses[rows[max(keys)]] += price * abs(keys[max(keys)])
        return losses


def _polynomial(value: Any, degree: int, what: str) -> Polynomial:
    with suppress(TypeError):
        if (found := Polynomial.of(value)).degree <= degree:
            return found
    raise NotExact(f"{what} is not {'linear' if degree == 1 else 'quadratic'}, or is irrational")


def _listed(named: Mapping[str, Any]) -> dict[str, Any]:
    return {name: np.asarray(value).tolist() for name, value in named.items()}


def _if_equal(exact: Any, floats: list[Any]) -> list[Any]:
    """Return a column of exact figures if it is the table's own column, and else None for each."""
    is_alike = None not in floats and exact.shape == np.shape(floats)
    if (
        is_alike
        and np.abs(exact.astype(float) - floats).max() <= 1e-4 * np.abs(floats).max() + 1e-9
    ):
        return exact.tolist()
    return [None] * len(floats)
