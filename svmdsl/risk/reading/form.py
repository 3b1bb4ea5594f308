"""The risk form of a primal model, which is read once and given data for each fit."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from svmdsl.compiler import Inputs
from svmdsl.language import tree as t
from svmdsl.normal import terms
from svmdsl.normal.problem import Expanded, Relation, Variable
from svmdsl.normal.slacks import Line
from svmdsl.normal.terms import Sum, scaled
from svmdsl.problem import Array
from svmdsl.risk.gap import FEASIBLE
from svmdsl.risk.kernel import KernelWeights
from svmdsl.risk.losses import Hinge, Smooth
from svmdsl.risk.margins import Margin, tolerance
from svmdsl.risk.reading.affine import Affine, Layout, unshifted
from svmdsl.risk.reading.cells import Bindings, Cells, KnownSum, NotRisk
from svmdsl.risk.reading.costs import CostForm, CostInstance
from svmdsl.risk.reading.instance import Instance, Multipliers, Optimum, Recentring
from svmdsl.risk.reading.primal import Function, Reader, Weight
from svmdsl.risk.reading.quadratic import QuadraticForm
from svmdsl.risk.reading.shared_square import share_square
from svmdsl.risk.reading.slacks import Elimination
from svmdsl.risk.reading.thresholds import add_thresholds
from svmdsl.risk.risk import Cost, Iterate, Risk


class PrimalForm:
    """A problem as an objective and some limits. `NotRisk` is raised if it has no such form.

    With `partly`, whatever can be read of any problem is read, as a function of the intercepts
    alone. That is enough for the support rows and the ties of an answer that another solver found.
    """

    def __init__(self, problem: Expanded, row_axis: t.Axis | None, partly: bool = False) -> None:
        self.problem, self.row_axis, self.partly = problem, row_axis, partly
        self.model = model = Elimination(problem, row_axis)
        self.thresholds = [] if partly else add_thresholds(model)
        self.is_multiplied_out = not partly and share_square(model)
        self.held = self._not_intercepts() if partly else set()
        """The variables that are held fixed, at values that `bind` is given."""
        self.reader = Reader(model, frozenset(self.held))
        self.objective, self.limits = Function(), list[Function]()
        self.is_relaxed = False
        """Whether an equation for a norm was read as a limit, which must then bind."""
        self._read()
        self.unchecked = [name for name in problem.variables if self._needs_check(name)]
        """The variables that may break their bounds, or have no value, at the risk's optimum."""
        self.parts = sum(self.limits, self.objective)
        self.quadratics = [each for each in self.parts if isinstance(each, QuadraticForm)]
        self.coefficients = set(map(self._coefficients, self.quadratics))
        """The variables that are coefficients of the kernel."""
        names = sorted(model.variables, key=lambda name: name not in self.coefficients)
        gone = {*self.held, *self.reader.inside}
        self.variables = {name: model.variables[name] for name in names if name not in gone}
        """The variables in the risk's x, with those coefficients first."""
        for scores in self.reader.scores:
            scores.affine = self._affine(scores.line)
        self._slack_lines: dict[str, tuple[int, list[tuple[Line, Affine]]]] = {}
        if not partly:
            self._require_few_variables()

    def _needs_check(self, name: str) -> bool:
        """Whether the risk leaves out a bound on this variable, or it is a slack that filters may
        leave with nothing to hold it up."""
        variable, model = self.problem.variables[name], self.model
        is_loose = name in model.slacks and all(line.guards for line in model.slacks[name])
        return is_loose or bool(variable.strict) or (name in model.defined and 1 in variable.bounds)

    @contextmanager
    def _or_held(self, value: Sum) -> Iterator[None]:
        """Guard the reading of a sum. If that fails in a partial reading, its variables are
        held."""
        try:
            yield
        except NotRisk:
            if not self.partly:
                raise
            self.held |= self.model.unknowns(value)

    def _not_intercepts(self) -> set[str]:
        """Return the names of the variables that are not intercepts."""
        problem, model = self.problem, self.model
        bodies = [relation.body for relation in problem.relations]
        bodies += [argument for piece in problem.pieces.values() for argument in piece.arguments]
        found = {term.unknown for body in bodies for term in body if term.summed}
        for name, v in problem.variables.items():
            if v.integer or v.symmetric or v.guards or self.row_axis in v.entry.shape:
                found.add(name)
        found -= {"", *problem.pieces, *model.slacks, *model.defined}
        for name in (name for each in problem.unread for name in each.unknowns):
            variable = problem.variables.get(name)
            found |= model.unknowns(terms.single(variable.entry)) if variable else {name}
        for name, v in model.variables.items():
            if any(isinstance(axis, t.FeatureAxis) for axis in v.entry.shape):
                found.add(name)
        return found

    def _read(self) -> None:
        """Read the objective, the constraints and the variables' bounds."""
        problem, model, reader = self.problem, self.model, self.reader
        objective = model.resolved(problem.objective)
        if self.partly:
            self._read_parts(objective)
        elif problem.unread:
            raise NotRisk(problem.unread[0].error.message)
        elif any(v.integer or v.symmetric for v in problem.variables.values()):
            raise NotRisk("it has integers, or a matrix that is symmetric or semidefinite")
        elif not all(map(problem.pieces.is_in_domain, problem.pieces.values())):
            raise NotRisk("a power or a divisor is not declared to be 0 or more")
        else:
            self.objective = reader.function(objective)
        for relation in model.relations:
            with self._or_held(relation.body):
                if not self.partly or relation.at or self._is_informative(relation.body):
                    self._constrain(relation)
        for name, variable in model.declared.items():
            if name not in {*self.held, *reader.inside}:
                with self._or_held(terms.single(variable.entry)):
                    self.objective += reader.bounds(variable)
        used = model.unknowns(sum((each.line.body for each in reader.scores), ()))
        if twice := used & reader.inside.keys():
            raise NotRisk(f"{min(twice)} is in more than one loss")

    def _read_parts(self, objective: Sum) -> None:
        """Read the terms of each unknown in the objective by themselves, where that can be done."""
        for name in dict.fromkeys(term.unknown for term in objective if term.unknown):
            part = tuple(term for term in objective if term.unknown == name)
            with self._or_held(part):
                if self._is_informative(part):
                    own = self.reader.function(part)
                    self.objective += (each for each in own if isinstance(each, CostForm))

    def _is_informative(self, value: Sum) -> bool:
        """Whether the sum has an intercept or a loss for each row, and so bears on the ties or the
        support rows of an answer whose other variables are held."""
        pieces = filter(None, map(self.problem.pieces.of, value))
        by_row = any(self.row_axis in each.entry.shape and each.atom.curvature for each in pieces)
        return by_row or not self.model.unknowns(value) <= self.held

    def _constrain(self, relation: Relation) -> None:
        """Add a relation as a hard constraint or, if it is one row that is not a maximum of affine
        terms, as the limit."""
        if relation.operator == ">":
            raise NotRisk("it has a strict inequality")
        body, reader = self.model.resolved(relation.body), self.reader
        curved = [e for e in body if e.unknown in {*self.problem.pieces, *self.model.slacks}]
        is_largest = all(self.model.choices(term) and not term.summed for term in curved)
        where, equal = Weight(relation.at, relation.guards), relation.operator == "=="
        if relation.at or relation.guards or is_largest:
            self.objective += reader.hard(scaled(body, -1), where, equal)
        elif self.limits and not self.partly:
            raise NotRisk("it has more than one budget or ball")
        else:
            self.is_relaxed |= equal
            self.limits.append(reader.limit(relation))

    def _coefficients(self, form: QuadraticForm) -> str:
        """Return the name of a, where the form must be a multiple of `a @ K @ a` for the one kernel
        K."""
        first, down, across = self.quadratics[0].matrix, form.matrix.down, form.matrix.across
        sides = form.left + form.right
        entry, *others = (term.primal for term in sides)
        is_whole = terms.runs_over(entry, (*form.outer, down)) and entry.at[-1] == down
        is_plain = all(e.is_plain and down not in e.multiple.indices for e in sides)
        if others != [entry] or not (is_whole and is_plain and entry.name in self.model.variables):
            raise NotRisk("its quadratic form is not the squared norm of a kernel's weights")
        if form.matrix.factor not in (first.at(down, across), first.at(across, down)):
            raise NotRisk("it has more than one kernel")
        return entry.name

    def _affine(self, line: Line) -> Affine:
        """Return a line as an affine sum, in which each product `K @ a` of the kernel's
        coefficients is written as their image."""
        own, forms = self.coefficients, self.quadratics
        body = tuple(forms[0].matrix.applied(e) if e.unknown in own else e for e in line.body)
        return Affine(body, self.variables, self.problem.pieces)

    def slack_lines(self, variable: Variable) -> tuple[int, list[tuple[Line, Affine]]]:
        """Return a sign, and the lines whose largest is a slack times that sign."""
        if (name := variable.entry.name) not in self._slack_lines:
            value = self.model.resolved(terms.single(variable.entry))
            sign = -1 if any(self.model.choices(term) and term.scale < 0 for term in value) else 1
            lines = self.model.lines(scaled(value, sign))
            self._slack_lines[name] = sign, [(line, self._affine(line)) for line in lines]
        return self._slack_lines[name]

    def _require_few_variables(self) -> None:
        """Raise `NotRisk` if no loss runs over the rows, or if a variable with an entry for each
        row is left that is not the weights of a matrix."""
        affines = [scores.affine for scores in self.reader.scores]
        weights = {e[0].name for a in affines for e in a.products + a.others} | self.coefficients
        for name, variable in self.variables.items():
            if variable.guards or (self.row_axis in variable.entry.shape and name not in weights):
                raise NotRisk(f"{name} has an entry for each row, and is not a slack")
        costs = (each for each in self.parts if isinstance(each, CostForm))
        indices = (i for e in costs for s in e.lines if s.is_fitted for i in e.at + s.line.over)
        if not any(i.axis == self.row_axis or isinstance(i.axis, t.Length) for i in indices):
            raise NotRisk("it has no loss for each row")

    def bind(self, inputs: Inputs, values: Mapping[str, Any] | None = None) -> PrimalInstance:
        """Return the form with these inputs, and with these values for the variables that are
        held."""
        held = {name: value for name, value in (values or {}).items() if name not in self.variables}
        return PrimalInstance(self, Bindings(inputs, held))


class PrimalInstance(Instance):
    """A `PrimalForm` with its data. The coefficients of any kernel come first in x."""

    def __init__(self, form: PrimalForm, bindings: Bindings) -> None:
        self.form, self.bindings, self.parts = form, bindings, list[CostInstance]()
        if any(each.at(bindings.cells()) <= 0 for each in form.model.positive):
            raise NotRisk("a factor of a slack is not positive")
        self.layout = Layout({n: bindings.shape(v.entry.shape) for n, v in form.variables.items()})
        self.thresholds = [self.layout.columns(name).start for name in form.thresholds]
        self.kernel, self.needs_check = None, bool(form.unchecked)
        if form.quadratics:
            gram = form.quadratics[0].matrix.gram(bindings)
            end = max(self.layout.columns(name).stop for name in form.coefficients)
            self.kernel = KernelWeights(gram, 0, end // gram.shape[0])
        self.risk = self._function(form.objective, False)
        self.limits = tuple(self._function(each, True) for each in form.limits)
        products = (each for cost in self.risk.costs for each in cost.design.products)
        if form.is_multiplied_out and any(each.features.is_remote() for each in products):
            raise NotRisk("its rows are too far from 0 for their distances to be multiplied out")
        ridge = sum((each.ridge for each in self.limits), self.risk.ridge)
        if self.kernel and not ridge[self.kernel.columns].all():
            raise NotRisk("the weights of its kernel have no square")

    def _function(self, function: Function, is_in_limit: bool) -> Risk:
        """Evaluate a function as a risk, and add its costs to `parts`. Linear terms and squares of
        single variables go into the risk's `linear` and `ridge`."""
        bindings, layout, costs = self.bindings, self.layout, []
        ridge, linear, constant = np.zeros(layout.width), np.zeros(layout.width), 0.0
        for form in function:
            if isinstance(form, QuadraticForm):
                name, cells = form.left[0].unknown, bindings.cells(form.left[0].primal.indices)
                ridge[layout.columns(name)] += 2 * form.weight.each(cells)
                continue
            part = form.bind(bindings, layout)
            cost, weights, part.is_in_limit = part.cost, part.weights, is_in_limit
            if type(form) is CostForm:
                linear += cost.design.transposed_dot(weights)
                constant += float(weights @ cost.offset)
            elif self._is_ridge(cost):
                ridge += cost.design.squares(2 * weights)
                linear += cost.design.transposed_dot(2 * weights * cost.offset)
                constant += float(weights @ cost.offset**2)
            elif weights.any():
                part.place = sum(each.place is not None for each in self.parts)
                costs.append(cost if weights.all() else cost.take(np.flatnonzero(weights)))
            else:
                continue
            self.parts.append(part)
        if ridge.min(initial=0) < 0:
            raise NotRisk("a kernel's square has a negative weight")
        return Risk(tuple(costs), ridge, linear, constant, self.kernel)

    def _is_ridge(self, cost: Cost) -> bool:
        """Whether the cost is a weighted sum of squares of single variables."""
        loss, design = cost.loss, cost.design
        if not (isinstance(loss, Hinge) and design.is_diagonal and loss.is_square):
            return False
        return not (self.kernel and np.any(design.picks[0].places < self.kernel.columns.stop))

    def variables(self, found: Optimum) -> Mapping[str, Any]:
        return _Variables(self, found.x)

    def name_of(self, place: int) -> str | None:
        layout, declared = self.layout, self.form.problem.variables
        scalars = (name for name, shape in layout.shapes.items() if name in declared and not shape)
        return next((name for name in scalars if layout.columns(name).start == place), None)

    def multipliers(self, x: Array, u: list[Array], price: float | None = 0.0) -> list[Multipliers]:
        relations, bindings, image = self.form.problem.relations, self.bindings, self.risk.image(x)
        cells = [bindings.cells(each.at, each.guards) for each in relations]
        totals = [np.zeros(each.size) for each in cells]
        for part in (e for e in self.parts if any(s.affine.shifts for s, _ in e.blocks)):
            for scores, block, slopes in part.split(part.multipliers(u, image, price)):
                for shift, term, factor in scores.affine.shifts:
                    own = bindings.cells(block.at + term.summed, block.guards + term.guards)
                    rates, number = factor.at(own) * slopes[own.within(block)], int(shift.name)
                    rows = own.within(cells[number], shift.at)
                    totals[number] -= np.bincount(rows, rates, cells[number].size)
        return list(map(Multipliers, relations, (each.grid for each in cells), totals))

    def point(self, variables: Mapping[str, Any], multipliers: Mapping[str, Any]) -> Iterate:
        bindings, known = self.bindings.given(variables), dict(variables)
        for name, value in self.form.model.added.items():
            if name in self.layout.shapes:
                cells = bindings.cells(self.form.variables[name].at)
                known[name] = KnownSum(value, self.form.problem.pieces).each(cells)
        return Iterate(self.layout.joined(known))

    def margins(self, x: Array, u: list[Array] | None, seen: Recentring) -> list[Margin]:
        found, image, axis = [], self.risk.image(x), self.form.row_axis
        for part in self.parts:
            blocks = part.blocks[:1] if part.form.inner else part.blocks
            rows = [e.is_fitted and cells.rows(axis, e.line.body) for e, cells in blocks]
            if part.place is None or not any(rows):
                continue
            cost, has_slope = seen(part.cost), part.form.has_slope
            z, own = cost.scores(image), None if u is None else part.multipliers(u, image, 1.0)
            near = tolerance(self.risk, cost, x, image, z)
            margin = Margin.of(cost, z, own, near, part.weights > 0, has_slope, part.is_in_limit)
            if not part.is_in_limit and (not has_slope or getattr(part.form, "tilt", None)):
                margin = replace(margin, multipliers=own)
            places = (each for _, _, each in part.split(np.arange(len(z))))
            found += [margin.at(at, each) for at, each in zip(places, rows, strict=False) if each]
        # A square has a slope at every row. It makes them all support rows only in a model that
        # has a ridge and nothing but two-sided losses, as the least-squares SVM has.
        if not (self.risk.ridge.any() and all(each.is_pinned for each in found)):
            return [replace(e, supports=None) if e.is_square else e for e in found]
        return found

    def check(self, found: Optimum) -> None:
        for name in self.form.unchecked:
            self.variables(found)[name]  # Working a variable out checks it.
        for limit in self.limits if self.form.is_relaxed else ():
            if abs(limit.at(found.x)) > FEASIBLE * abs(limit.constant):
                raise NotRisk("a norm or a budget is smaller than its equation asks")


class _Variables(Mapping[str, Any]):
    """A problem's variables by name. An eliminated variable is worked out when it is first read."""

    def __init__(self, instance: PrimalInstance, x: Array) -> None:
        self.x, known = x, {**instance.bindings.values, **instance.layout.named(x)}
        self.instance, self.form, self.inputs = instance, instance.form, instance.bindings.inputs
        taken_out = {*self.form.model.slacks, *self.form.model.defined, *self.form.reader.inside}
        self.known = {name: known[name] for name in known.keys() - (taken_out - self.form.held)}
        self.names = [each.name for each in self.inputs.program.stages[self.inputs.stage].variables]
        self._done: dict[str, Any] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, name: str) -> Any:
        if name not in self._done:
            self._done[name] = self._worked_out(name)
        return self._done[name]

    @cached_property
    def _bindings(self) -> Bindings:
        """The values of the variables that are left, and of the slacks that losses absorbed."""
        bindings, inside = self.instance.bindings.given(self.known), {}
        for name, (entry, form, factor) in self.form.reader.inside.items():
            loss = next(each.cost.loss for each in self.instance.parts if each.form is form)
            cells, shape = bindings.cells(form.at), bindings.shape(entry.shape)
            z = KnownSum(unshifted(form.lines[0].line.body)).each(cells)
            if isinstance(loss, Smooth):
                added = np.maximum(loss.floor - z, 0)
            else:
                assert isinstance(loss, Hinge)
                added = -loss.softness * loss.slopes(z, 0.0)
            inside[name] = np.zeros(shape)
            inside[name].flat[cells.place(entry.at, shape)] = added / KnownSum((factor,)).at(cells)
        return bindings.given({**self.known, **inside}) if inside else bindings

    def _worked_out(self, name: str) -> Any:
        """Return a variable's value. `NotRisk` is raised if an eliminated one breaks its bounds."""
        model, variable = self.form.model, self.form.problem.variables.get(name)
        if name in self.form.reader.inside:
            return self._bindings.values[name] + 0.0
        if variable is None or (name in self.known and not variable.strict):
            known = self.known[name] + 0.0
            return known if np.ndim(known) else float(known)
        cells = self._bindings.cells(variable.at, variable.guards)
        definition = unshifted(model.defined.get(name, ()))
        if name in model.defined and (needed := terms.unknowns(definition)) <= {*self.names}:
            bindings = self._bindings.given({each: self[each] for each in needed})
            values = KnownSum(definition).each(bindings.cells(variable.at, variable.guards))
        else:
            values = self._largest_line(variable)
        values = cells.grid.spread(_within_bounds(variable, values, cells) + 0.0)
        return values if variable.at else float(values)

    def _largest_line(self, variable: Variable) -> Array:
        """Return a slack as the largest of its lines. If the model has the slack at 0 or below,
        that is its negative."""
        (sign, lines), bindings = self.form.slack_lines(variable), self._bindings
        layout, cells = self.instance.layout, bindings.cells(variable.at, variable.guards)
        values, image = np.full(cells.size, -np.inf), self.instance.risk.image(self.x)
        for line, affine in lines:
            own = bindings.cells(variable.at + line.over, variable.guards + line.guards)
            heights = affine.design(own, layout).dot(image) + affine.offset.each(own)
            np.maximum.at(values, own.within(cells), heights)
        if np.isinf(values).any():
            raise NotRisk("a slack has nothing to hold it up")
        return sign * values


def _within_bounds(variable: Variable, values: Array, cells: Cells) -> Array:
    """Return a variable's entries, with any that is within rounding of a bound put on the bound.
    `NotRisk` is raised if one breaks a strict or a lower bound. Any other bound is a constraint
    of the risk, which was met to that constraint's tolerance."""
    near = 1e-9 * max(np.abs(values).max(initial=0), 1e-3)
    for side, end in variable.bounds.items():
        bound, strict = KnownSum(end).at(cells), side in variable.strict
        room = side * (values - bound)
        if np.any(room <= 0) if strict else side > 0 and np.any(room < -near):
            raise NotRisk(f"a bound on {variable.entry.name} holds the answer back")
        values = values if strict else np.where(room <= near, bound, values)
    return values
