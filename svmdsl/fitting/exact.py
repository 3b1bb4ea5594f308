"""A small linear or quadratic programme's optimum in fractions, from the model's own text and data.

An objective that is one norm is minimised as its square, and a widest margin as the shortest
normal. The answer is then put back in the model's terms, and checked against the model as written.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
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
    for var in program.all(tree.Var):
        domain, values = var.domain or tree.Domain(), np.asarray(evaluator.named(var.name))
        sides = (domain.lower, domain.lower_strict, 1), (domain.upper, domain.upper_strict, -1)
        for end, is_strict, sign in sides:
            ends = np.broadcast_to(evaluator.value(end) if end else -sign * np.inf, values.shape)
            for at in (at for at in _places(evaluator, var) if ends[at] != -sign * np.inf):
                if not isinstance(ends[at], Fraction):
                    raise NotExact(f"a bound on {var.name} is not a fraction")
                room = (values[at] + -ends[at]) * sign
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
    """The proof of one result.

    `own` evaluates the programme that is proved, in its unknowns. `written` evaluates the model as
    it is written, at the optimum.
    """

    def __init__(self, result: Result, solution: Solution, written: ExactEvaluator) -> None:
        self.result, self.written = result, written
        self.divided = divided = written.program.once(divided_by_margin)
        program = divided.program if divided else written.program
        self.near = near = result.objective or 0.0
        if divided and near <= 0:
            raise NotExact("the widest margin is not above 0")
        self.own = own = replace(written, program=program, solved={}, guess=[], conditions=[])
        for var in program.all(tree.Var):
            guess = as_dense(solution.values.solved[var.name]) / self._scale(var.name, near)
            own.solved[var.name] = unknowns = np.full(np.shape(guess), ZERO, object)
            for at in _places(own, var):
                unknowns[at] = own.unknown(np.asarray(guess)[at])
            own.solved[var.name] = unknowns[()]
        assert program.objective
        self.sense = -ONE if program.objective.sense == "maximize" else ONE
        goal = own.value(program.objective.value) * self.sense
        self.norm = goal if isinstance(goal, Norm) and goal.factor > 0 else None
        """The norm that is minimised, if the cost is its square."""
        self.cost = _polynomial(self.norm.squares if self.norm else goal, 2, "the objective")
        self.conditions = [*list(_conditions(own)), *own.conditions]
        for row in self.conditions:
            row.body = _polynomial(row.body, 1, f"the constraint {row.source}")
        _check_size(len(own.guess), MOST_UNKNOWNS, "unknowns")
        _check_size(len(self.conditions), MOST_CONDITIONS, "constraints and bounds")

    def _scale(self, name: str, margin: Any) -> Any:
        """Return the number by which a variable was divided. The margin was divided by itself."""
        return margin if self.divided and self.divided.variables.get(name, 1) else 1

    def _outer(self, cost: Fraction) -> tuple[Any, dict[str, Any]]:
        """Return the model's objective at this cost, and for each constraint the ratio of its dual
        to its multiplier."""
        value, slope, divided = cost, ONE, self.divided
        if (self.norm or divided) and cost <= 0:
            raise NotExact("the norm that it minimises is 0, so it has no multipliers")
        if self.norm:
            value = root(cost) * self.norm.factor  # type: ignore[assignment]
            slope = value / (2 * cost)
        if not divided:
            return value * self.sense, dict.fromkeys(self.result.duals, slope * self.sense)
        margin = self.written.value(divided.sphere.root(divided.sphere.size)) / value
        divisors = {name: power(margin, Fraction(e)) for name, e in divided.constraints.items()}
        return margin, {name: -slope * margin / value / e for name, e in divisors.items()}

    def exact(self) -> Exact:
        """Prove the optimum, and put it in the model's terms."""
        result, written, own = self.result, self.written, self.own
        floats = {name: np.asarray(as_dense(value)) for name, value in result.duals.items()}
        priced = [e for e in self.conditions if e.place is not None and e.source in floats]
        rates = self._outer(Fraction(self.cost.at(own.guess)))[1]
        for row in priced:
            row.guess = row.sign * floats[row.source][row.place] / float(rates[row.source])
        x, prices = proved(self.cost, self.conditions, own.guess, written.deadline)
        self.prices = dict(zip(self.conditions, prices, strict=True))
        objective, rates = self._outer(self.cost.at(x))
        for var in written.program.all(tree.Var):  # A margin that was held at 1 is no unknown.
            found = elementwise(lambda e: Polynomial.of(e).at(x), own.solved.get(var.name, ONE))
            written.solved[var.name] = found * self._scale(var.name, objective)
        self._check_as_written(objective)
        duals = {e.source: np.full(floats[e.source].shape, ZERO, object) for e in priced}
        for row in priced:
            duals[row.source][row.place] = row.sign * self.prices[row] * rates[row.source]
        if self.divided and (sphere := self.divided.sphere).name in floats:
            duals[sphere.name] = np.asarray(sphere.dual(objective, written.value(sphere.size)))
        duals = {name: duals[name][()] for name in floats if name in duals}
        written.solved.update({("dual", name): value for name, value in duals.items()})
        variables = {}
        for name in result.variables:
            with suppress(NotExact):
                if all(isinstance(each, Number) for each in entries(written.named(name))):
                    variables[name] = written.named(name)
        numbers = [e for part in (variables, duals) for v in part.values() for e in entries(v)]
        _check_size(max(map(bits, [objective, *numbers])), MOST_BITS, "binary digits in a number")
        found = Exact(objective, _listed(variables), _listed(duals))
        with suppress(NotExact, TypeError):
            if result.rows:
                found = replace(found, rows=self._rows(duals))
                found = self._with_hyperplane(found)
        return found

    def _check_as_written(self, objective: Number) -> None:
        """Check that the objective is the one that the solver found. If the programme has helpers
        or was divided by its margin, check the point against the model's own text too."""
        written, goal = self.written, self.written.program.objective
        is_same = abs(float(objective) - self.near) <= 1e-4 * abs(self.near) + 1e-9
        if goal and (self.divided or self.own.conditions):
            is_same &= written.value(goal.value) == objective
            is_same &= all(each.holds(each.body) for each in _conditions(written))
        if not is_same:
            raise NotExact("the model is not a convex linear or quadratic programme")

    def _decide(self, *arguments: Any) -> Any:
        """Return the decision for one row."""
        decision = self.written.program.decision
        assert decision
        symbols = (each.symbol for each in decision.parameters)
        return self.written.value(decision.body, dict(zip(symbols, arguments, strict=True)))

    def _rows(self, duals: Mapping[str, Any]) -> Rows:
        """Return the result's table by row, with fractions in place of its figures."""
        written, program, rows = self.written, self.written.program, self.result.rows
        assert program.decision and program.matrix
        arrays = [written.named(each.name) for each in program.decision.further]
        decisions = np.array([*map(self._decide, written.named(program.matrix.name), *arrays)])
        reading = program.once(RowTerms)
        hinges = np.array([price for row, price in self.prices.items() if row.is_hinge], object)
        named = reading.multipliers(written.solved, duals)
        columns = (
            _if_equal(decisions, [row.decision for row in rows]),
            _if_equal(self._losses(reading, len(rows)), [row.loss for row in rows]),
            _if_equal(hinges if named is None else named, [row.multiplier for row in rows]),
        )
        lines = zip(rows, *columns, strict=True)
        records = (replace(e, decision=f, loss=loss, multiplier=u) for e, f, loss, u in lines)
        return Rows(tuple(records), rows.note)

    def _with_hyperplane(self, found: Exact) -> Exact:
        """Add the decision's weights and offset if it is one hyperplane, and any margin."""
        written, program, fit = self.written, self.written.program, self.result.fit
        if not (fit and fit.w is not None and fit.w.ndim == 1 and program.matrix):
            return found
        points = written.named(program.matrix.name)
        units = elementwise(Fraction, np.eye(len(fit.w))).reshape(-1, *points.shape[1:])
        b = self._decide(points[0] * 0)
        found = replace(found, w=(w := [self._decide(unit) - b for unit in units]), b=b)
        if fit.margin is None or not any(w):
            return found
        inverse = root(ONE / total(weight * weight for weight in w))
        pairs = zip(written.named(program.target or ""), points, strict=True)
        least = min(label * self._decide(point) for label, point in pairs if label)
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
    """Return the exact figures if they agree with the table's decimals, and else None for each."""
    if None in floats or exact.shape != np.shape(floats):
        return [None] * len(floats)
    is_equal = np.abs(exact.astype(float) - floats).max() <= 1e-4 * np.abs(floats).max() + 1e-9
    return exact.tolist() if is_equal else [None] * len(floats)
