"""The risk form of one of a model's problems, with the reformulations that bring it to that form.

- A variable that appears only as its square is solved for that square.
- The widest margin along a normal of fixed length is the shortest normal with a margin of 1.
- An objective that is one norm is the root of one that is a square.
- With no objective, the shortest weights that meet the constraints will do. Strict rows with no
  constants then hold with a margin of 1, and the answer is scaled down into its bounds.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from svmdsl.atoms.quadratic import SQUARE
from svmdsl.compiler import Inputs
from svmdsl.compiler.direct import Expansion
from svmdsl.errors import SvmError
from svmdsl.language import Program
from svmdsl.language.walk import names_in
from svmdsl.normal import divided_by_margin, expanded, in_squares, terms
from svmdsl.normal.assumptions import assumptions
from svmdsl.normal.pieces import Piece
from svmdsl.normal.problem import Expanded, Relation
from svmdsl.normal.terms import Sum, Term
from svmdsl.problem import Array
from svmdsl.risk.reading.cells import Bindings, KnownSum, NotRisk
from svmdsl.risk.reading.dual_form import DualForm
from svmdsl.risk.reading.form import PrimalForm
from svmdsl.risk.reading.instance import Instance, Multipliers, Optimum
from svmdsl.risk.reading.primal import squared_norm
from svmdsl.risk.risk import Iterate


class RiskForm:
    """A model's problem number `stage`, counted from 0, read once and with no data.

    `written` is the program as the user wrote it, and `program` is its reformulation. `form` is
    None if that is not a risk.
    """

    def __init__(self, program: Program, stage: int) -> None:
        self.written, self.stage = program, stage
        self.divided = divided_by_margin(program) if len(program.stages) == 1 else None
        plain = self.divided.program if self.divided else program
        self.program, self.squared = in_squares(plain, stage)
        self.problem = problem = expanded(self.program, stage)
        self.assumed = KnownSum(assumptions(problem))
        self.has_objective = program.stages[stage].objective is not None
        self.root: KnownSum | None = None
        """The factor of the norm that is the objective, if the risk is half that norm's square."""
        self.is_strict = any(each.operator == ">" for each in problem.relations)
        self.form: PrimalForm | DualForm | None = None
        self.reason: str | None = None
        """The reason why the problem is not in risk form, if it is not."""
        try:
            problem = self._with_square(problem) if self.has_objective else _with_ridge(problem)
            with suppress(NotRisk):
                self.form = DualForm(problem, program.row_axis)
            self.form = self.form or PrimalForm(problem, program.row_axis)
        except NotRisk as why:
            self.reason = str(why)
        self.is_reformulated = any([self.divided, self.squared, self.root, not self.has_objective])

    def _with_square(self, problem: Expanded) -> Expanded:
        """Return the problem with an objective that is one norm replaced by half that norm's
        square."""
        objective = problem.objective
        if len(objective) != 1 or not (square := squared_norm(objective[0], problem.pieces)):
            return problem
        self.root = KnownSum((objective[0].multiple,))
        return replace(problem, objective=terms.scaled(square, Fraction(1, 2)))

    @cached_property
    def expansion(self) -> Expansion | None:
        """The decision, if it is made of the risk's own weights, kernel and intercepts."""
        program, form = self.written, self.form
        found = None if self.is_reformulated or program.stages[1:] else program.once(Expansion.of)
        if not (found and found.name and isinstance(form, PrimalForm)):
            return None
        call = form.quadratics[0].matrix.call if found.name in form.coefficients else None
        is_own = {found.name, *names_in(*found.offsets)} <= form.variables.keys() - form.unchecked
        has_kernel = not found.kernel or call == (found.kernel, [found.matrix] * 2)
        return found if is_own and has_kernel else None

    @cached_property
    def as_written(self) -> Expanded:
        """The problem's normal form before any reformulation."""
        return expanded(self.written, self.stage)

    @cached_property
    def has_positive_margin(self) -> bool:
        """Whether the model asks for a margin above 0, so that it is infeasible if the problem that
        was divided by the margin is."""
        variable = self.divided and self.as_written.variables.get(self.divided.margin or "")
        return bool(variable and variable.lower == () and 1 in variable.strict)

    @cached_property
    def partial(self) -> PrimalForm | None:
        """The readable part of the problem as it is written, as a function of the intercepts."""
        with suppress(NotRisk):
            return PrimalForm(self.as_written, self.written.row_axis, partly=True)
        return None

    def bind(self, inputs: Inputs) -> Reformulated:
        """Return the problem with these inputs. `NotRisk` is raised if that is not a convex
        risk."""
        if self.form is None:
            raise NotRisk(self.reason)
        own = inputs if inputs.program is self.program else replace(inputs, program=self.program)
        try:
            if self.assumed.terms:
                bindings = Bindings(own)
                self.assumed.at(bindings.cells())
            return Reformulated(self, self.form.bind(own), inputs)
        except SvmError as error:
            raise NotRisk(error.message) from None


def _with_ridge(problem: Expanded) -> Expanded:
    """Give a problem that has no objective the squared norm of its weights for one."""
    pieces, relations, variables = problem.pieces, problem.relations, problem.variables
    if any(each.operator == ">" for each in relations):
        if not all(term.unknown in variables for each in relations for term in each.body):
            raise NotRisk("it has a strict inequality")
        relations = tuple(map(_with_margin, relations))
        variables = {name: replace(v, lower=None, upper=None) for name, v in variables.items()}
    objective: Sum = ()
    for v in (each for each in variables.values() if each.at):
        square = Piece(SQUARE, (terms.single(v.entry),), (), v.entry.symbol.span)
        objective += terms.total(pieces.new(square), v.at)
    return replace(problem, objective=objective, relations=relations, variables=variables)


def _with_margin(relation: Relation) -> Relation:
    """Return a strict relation `body > 0` as `body >= 1`, and any other as it is."""
    held = replace(relation, operator=">=", body=(*relation.body, Term(Fraction(-1))))
    return held if relation.operator == ">" else relation


class Reformulated:
    """An instance, with the map between its answers and those of the model as it is written."""

    def __init__(self, form: RiskForm, instance: Instance, inputs: Inputs) -> None:
        self.form, self.instance, self.inputs = form, instance, inputs
        cell, sphere = instance.bindings.cells(), form.divided and form.divided.sphere
        self._factor = float(form.root.at(cell)) if form.root else 1.0
        """The factor of the norm that is the objective."""
        self._radius = float(cell.evaluated(sphere.root(sphere.size))) if sphere else 1.0
        """The fixed length of the normal in a model that maximises its margin."""
        if self._factor <= 0 or self._radius <= 0:
            raise NotRisk("a norm has a factor or a radius that is not positive")

    def _outer(self, value: float) -> tuple[float, float]:
        """Return the model's objective where the risk has this value, and its derivative in the
        value."""
        value, slope = np.float64(value), 1.0
        if self.form.root:
            norm = np.sqrt(2 * max(value, 0.0))
            value, slope = self._factor * norm, self._factor / norm if norm else 0.0
        if self.form.divided:
            return self._radius / value, -slope * self._radius / value**2
        return self.form.problem.sense * value, self.form.problem.sense * slope

    def bounds(self, found: Optimum) -> tuple[float | None, float | None]:
        """Return the model's objective, and the bound that no point can beat."""
        if not self.form.has_objective:
            return None, None
        value, bound = (float(self._outer(each)[0]) + 0.0 for each in self.instance.bounds(found))
        return value, bound if np.isfinite(bound) else None

    def check(self, found: Optimum) -> None:
        """Raise `NotRisk` if the answer is not one to the model as it is written. A norm of 0 has
        no slope, so it will do only if no constraint has a multiplier."""
        self.instance.check(found)
        is_free = not (found.value or any(map(np.any, found.multipliers or ())))
        needs_norm = self.form.divided or (self.form.root and not is_free)
        if needs_norm and not self.instance.bounds(found)[1] > 0:
            raise NotRisk("the norm that it minimises is 0")
        if self.form.is_strict:
            self._shrinkage(self.instance.variables(found))

    def _shrinkage(self, values: Mapping[str, Any]) -> float:
        """Return the largest factor, up to 1, that brings the values within their bounds."""
        shares = [1.0]
        for name, variable in self.form.problem.variables.items():
            for side, end in variable.bounds.items():
                reach = -side * np.ravel(values[name])
                room = -side * KnownSum(end).each(self.instance.bindings.cells(variable.at))
                room = room / 2 if variable.strict else room
                share = np.min(room / reach, where=reach > 0, initial=1)
                shares.append(share if room.min() >= 0 else 0.0)
        if not min(shares) > 0:
            raise NotRisk("a bound keeps its answer from being scaled down")
        return min(shares) * (1 - 1e-15 * (min(shares) < 1))

    def variables(self, found: Optimum) -> Mapping[str, Any]:
        """Return the variables of the model as it is written."""
        values, divided = self.instance.variables(found), self.form.divided
        if not (divided or self.form.squared or self.form.is_strict):
            return values
        named = {name: np.sqrt(v) if name in self.form.squared else v for name, v in values.items()}
        factor = self._shrinkage(named) if self.form.is_strict else self.bounds(found)[0] or 0.0
        declared = self.form.written.stages[self.form.stage].variables
        # A margin that was held at 1 is the one variable that the risk does not have.
        return self._scaled({e.name: named.get(e.name, 1.0) for e in declared}, factor)

    def _scaled(self, named: Mapping[str, Any], factor: float) -> dict[str, Any]:
        """Multiply each variable by the factor, if it was divided by the margin or scaled up to
        give strict rows a margin."""
        divided = self.form.divided
        powers, rest = divided.variables if divided else {}, bool(divided or self.form.is_strict)
        return {name: value * factor ** powers.get(name, rest) for name, value in named.items()}

    def duals(self, found: Optimum) -> dict[str, Any]:
        """Return, for each constraint, the derivative of the objective with respect to its right
        side."""
        form, divided, named = self.form, self.form.divided, {}
        if not form.has_objective:
            return {}
        value, slope = self._outer(self.instance.bounds(found)[0])
        for each in self.instance.multipliers(found.x, found.multipliers or [], found.price):
            name = each.relation.name
            rate = -slope if each.relation.flipped else slope
            rate /= value ** divided.constraints.get(name, 0) if divided else 1
            named[name] = each.grid.spread(each.values * rate)
        if divided and (sphere := divided.sphere).name:
            named[sphere.name] = sphere.dual(value, self._radius**sphere.power)
        constraints = form.written.stages[form.stage].constraints
        single = (name for name, each in constraints.items() if len(each.operators) == 1)
        return {name: named[name] for name in single if name in named}

    def point(
        self, variables: Mapping[str, Any], duals: Mapping[str, Any], objective: float
    ) -> Iterate:
        """Return the risk's point for an answer to the model as it is written."""
        form = self.form
        named = {name: v**2 if name in form.squared else v for name, v in variables.items()}
        named = self._scaled(named, 1 / objective) if form.divided else named
        slope = form.problem.sense * (self._factor**2 / abs(objective) if form.root else 1)
        signs = {each.name: -slope if each.flipped else slope for each in form.problem.relations}
        multipliers = {name: duals[name] / signs[name] for name in duals if name in signs}
        return self.instance.point(named, multipliers)

    def conflict(self, multipliers: list[Array]) -> list[Multipliers]:
        """Return the constraints' multipliers in a proof that they cannot all hold."""
        return self.instance.multipliers(np.zeros(self.instance.risk.width), multipliers, None)
