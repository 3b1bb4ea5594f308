"""The risk form of a primal model, which is read once and given data for each fit."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from svmdsl.atoms.signs import NOT_NEGATIVE
from svmdsl.compiler import Inputs
from svmdsl.language import tree as t
from svmdsl.normal import terms
from svmdsl.normal.pieces import Piece
from svmdsl.normal.problem import Expanded, Relation, Variable
from svmdsl.normal.terms import Sum, Term, scaled
from svmdsl.problem import Array
from svmdsl.risk.gap import FEASIBLE
from svmdsl.risk.kernel import KernelWeights
from svmdsl.risk.losses import Composed, Hinge, Smooth
from svmdsl.risk.margins import Margin, tolerance
from svmdsl.risk.reading.affine import Affine, Layout, unshifted
from svmdsl.risk.reading.cells import Bindings, KnownSum, NotRisk
from svmdsl.risk.reading.costs import CostForm, CostInstance
from svmdsl.risk.reading.instance import Instance, Multipliers, Optimum, within_bounds
from svmdsl.risk.reading.primal import FunctionForm, Reader
from svmdsl.risk.reading.quadratic import QuadraticForm
from svmdsl.risk.reading.shared_square import share_square
from svmdsl.risk.reading.slacks import Elimination, Line
from svmdsl.risk.risk import Cost, Iterate, Risk


class PrimalForm:
    """A problem as an objective and some limits. `NotRisk` is raised if it has no such form.

    With `partly`, whatever can be read of any problem is read, as a function of the intercepts
    alone. That is enough for the support rows and the ties of an answer that another solver found.
    """

    def __init__(self, problem: Expanded, row_axis: t.Axis | None, partly: bool = False) -> None:
        self.problem, self.row_axis, self.partly = problem, row_axis, partly
        self.model = model = Elimination(problem, row_axis)
        self.is_multiplied_out = not partly and share_square(model)
        self.held = self._not_intercepts() if partly else set()
        """The variables that are held fixed, at values that `bind` is given."""
        self.reader = Reader(model, frozenset(self.held))
        self.objective, self.limits = FunctionForm(), list[FunctionForm]()
        self.is_relaxed = False
        """Whether an equation for a norm was read as a limit, which must then bind."""
        self._read()
        self.unchecked = [name for name in problem.variables if self._needs_check(name)]
        """The variables that may break their bounds, or have no value, at the risk's optimum."""
        gone, functions = {*self.held, *self.reader.inside}, (self.objective, *self.limits)
        self.variables = {name: v for name, v in model.variables.items() if name not in gone}
        self.quadratics = [form for each in functions for form in each.quadratics]
        self.coefficients = list(dict.fromkeys(map(self._coefficients, self.quadratics)))
        """The variables that are coefficients of the kernel."""
        for scores in self.reader.scores:
            scores.affine = self._affine(scores.line)
        self._slack_lines: dict[str, tuple[int, list[tuple[Line, Affine]]]] = {}
        if not partly:
            self._require_few_variables()

    def _needs_check(self, name: str) -> bool:
        """Whether the risk leaves out a bound on this variable, or it is a slack that filters may
        leave with nothing to hold it up."""
        variable, model = self.problem.variables[name], self.model
        if name in model.slacks and all(line.guards for line in model.slacks[name]):
            return True
        return variable.strict or (name in model.defined and variable.lower is not None)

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
            if v.integer or v.guards or self.row_axis in v.entry.shape:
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
            raise NotRisk(problem.unread[0].reason)
        elif any(v.integer or v.psd for v in problem.variables.values()):
            raise NotRisk("it has integers or a semidefinite matrix")
        elif not all(map(self._is_convex, problem.pieces.values())):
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
                    self.objective.costs += reader.bounds(variable)
        used = model.unknowns(sum((each.line.body for each in reader.scores), ()))
        if twice := used & reader.inside.keys():
            raise NotRisk(f"{min(twice)} is in more than one loss")

    def _is_convex(self, piece: Piece) -> bool:
        """Whether the declared bounds keep a function such as `1 / e` or `e^3` where it is
        convex."""
        needs_sign = piece.atom.domain == "declared"
        return not needs_sign or self.problem.signs.of(piece.arguments[-1]) <= NOT_NEGATIVE

    def _read_parts(self, objective: Sum) -> None:
        """Read the terms of each unknown in the objective by themselves, where that can be done."""
        for name in terms.unknowns(objective):
            part = tuple(term for term in objective if term.unknown == name)
            with self._or_held(part):
                if self._is_informative(part):
                    own = self.reader.function(part)
                    self.objective.costs += own.costs
                    self.objective.absorbed += own.absorbed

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
        at, guards, equal = relation.at, relation.guards, relation.operator == "=="
        if at or guards or is_largest:
            self.objective.costs += reader.hard(scaled(body, -1), at, guards, equal)
            return
        self.is_relaxed |= equal
        if self.limits and not self.partly:
            raise NotRisk("it has more than one budget or ball")
        self.limits.append(reader.limit(relation))

    def _coefficients(self, form: QuadraticForm) -> str:
        """Return the name of a, where the form must be a multiple of `a @ K @ a` for the one kernel
        K."""
        entry, *others = (term.entry("primal") for term in form.left + form.right)
        first, down, across = self.quadratics[0].matrix, form.matrix.down, form.matrix.across
        is_whole = entry and others == [entry] and terms.runs_over(entry, (*form.outer, down))
        weight = form.product
        is_constant = is_whole and weight[0].is_plain and down not in terms.free_indices(weight)
        is_kept = entry and entry.name in self.model.variables
        if not (entry and is_kept and is_constant and entry.at[-1] == down):
            raise NotRisk("its quadratic form is not the squared norm of a kernel's weights")
        if form.matrix.factor not in (first.at(down, across), first.at(across, down)):
            raise NotRisk("it has more than one kernel")
        return entry.name

    def _affine(self, line: Line) -> Affine:
        body = tuple(map(self._through_kernel, line.body))
        return Affine(body, self.variables, self.problem.pieces)

    def slack_lines(self, variable: Variable) -> tuple[int, list[tuple[Line, Affine]]]:
        """Return a sign, and the lines whose largest is a slack times that sign."""
        if (name := variable.entry.name) not in self._slack_lines:
            value = self.model.resolved(terms.single(variable.entry))
            sign = -1 if any(self.model.choices(term) and term.scale < 0 for term in value) else 1
            lines = self.model.lines(scaled(value, sign))
            self._slack_lines[name] = sign, [(line, self._affine(line)) for line in lines]
        return self._slack_lines[name]

    def _through_kernel(self, term: Term) -> Term:
        """Return the term with a product `K @ a` of the kernel's coefficients written as their
        image."""
        is_coefficient = term.unknown in self.coefficients
        return self.quadratics[0].matrix.applied(term) if is_coefficient else term

    def _require_few_variables(self) -> None:
        """Raise `NotRisk` if no loss runs over the rows, or if a variable with an entry for each
        row is left that is not the weights of a matrix."""
        affines = [scores.affine for scores in self.reader.scores]
        weights = {e[0].name for a in affines for e in a.products + a.others} | {*self.coefficients}
        for name, variable in self.variables.items():
            if variable.guards or (self.row_axis in variable.entry.shape and name not in weights):
                raise NotRisk(f"{name} has an entry for each row, and is not a slack")
        costs = (each for function in (self.objective, *self.limits) for each in function.costs)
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
        self.form, self.bindings, self.parts, self._count = form, bindings, list[CostInstance](), 0
        if any(KnownSum((each,)).at(bindings.cells()) <= 0 for each in form.model.positive):
            raise NotRisk("a factor of a slack is not positive")
        names = sorted(form.variables, key=lambda name: name not in form.coefficients)
        self.layout = Layout.of({n: bindings.shape(form.variables[n].entry.shape) for n in names})
        self.kernel, self.needs_check = None, bool(form.unchecked)
        if form.quadratics:
            gram = form.quadratics[0].matrix.gram(bindings)
            end = self.layout.columns(names[len(form.coefficients) - 1]).stop
            self.kernel = KernelWeights(gram, 0, end // gram.shape[0])
        self.risk = self._function(form.objective, False)
        self.limits = tuple(self._function(each, True) for each in form.limits)
        products = (each for cost in self.risk.costs for each in cost.design.products)
        if form.is_multiplied_out and any(each.features.is_remote() for each in products):
            raise NotRisk("its rows are too far from 0 for their distances to be multiplied out")
        ridge = sum((each.ridge for each in self.limits), self.risk.ridge)
        if self.kernel and not ridge[self.kernel.columns].all():
            raise NotRisk("the weights of its kernel have no square")

    def _function(self, function: FunctionForm, is_in_limit: bool) -> Risk:
        """Evaluate a function as a risk, and add its costs to `parts`. Linear terms and squares of
        single variables go into the risk's `linear` and `ridge`."""
        bindings, layout, costs = self.bindings, self.layout, []
        ridge, linear, constant = np.zeros(layout.width), np.zeros(layout.width), 0.0
        for form in function.quadratics:
            entry = form.left[0].entry("primal")
            assert entry is not None
            weights = form.weight.each(bindings.cells(entry.indices[:-1]))
            points = layout.shapes[entry.name][-1]
            ridge[layout.columns(entry.name)] += (2 * weights).repeat(points)
        if ridge.min(initial=0) < 0:
            raise NotRisk("a kernel's square has a negative weight")
        for cost_form in (*function.costs, *function.absorbed):
            part = cost_form.bind(bindings, layout)
            cost, weights, place, kept = part.cost, part.weights, None, None
            if type(cost_form) is CostForm:
                if cost_form not in function.absorbed:
                    linear += cost.design.transposed_dot(weights)
                constant += float(weights @ cost.offset)
            elif self._is_ridge(cost):
                ridge += cost.design.squares(2 * weights)
                linear += cost.design.transposed_dot(2 * weights * cost.offset)
                constant += float(weights @ cost.offset**2)
            elif weights.any():
                kept = None if weights.all() else np.flatnonzero(weights)
                place, self._count = self._count, self._count + 1
                costs.append(cost if kept is None else cost.take(kept))
                constant -= (
                    float(np.sum(part.tilt * cost.offset)) if np.count_nonzero(part.tilt) else 0
                )
            else:
                continue
            self.parts.append(replace(part, place=place, kept=kept, is_in_limit=is_in_limit))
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
        return next((name for name in scalars if layout.starts[name] == place), None)

    def multipliers(self, x: Array, u: list[Array], price: float | None = 0.0) -> list[Multipliers]:
        relations, bindings, image = self.form.problem.relations, self.bindings, self.risk.image(x)
        cells = [bindings.cells(each.at, each.guards) for each in relations]
        totals = [np.zeros(each.size) for each in cells]
        for part in self.parts:
            if any(scores.affine.shifts for scores, _ in part.blocks):
                untilted = part.multipliers(u, image, price) - part.tilt * part.factor(price)
                for entry, own, slopes in part.shift_slopes(untilted):
                    number = int(entry.name)
                    target = cells[number]
                    totals[number] -= np.bincount(own.within(target, entry.at), slopes, target.size)
        return list(map(Multipliers, relations, (each.grid for each in cells), totals))

    def point(self, variables: Mapping[str, Any], multipliers: Mapping[str, Any]) -> Iterate:
        bindings, known = self.bindings.given(variables), dict(variables)
        for name, value in self.form.model.added.items():
            if name in self.layout.shapes:
                cells = bindings.cells(self.form.variables[name].at)
                known[name] = KnownSum(value, self.form.problem.pieces).each(cells)
        return Iterate(self.layout.joined(known))

    def margins(
        self, x: Array, u: list[Array] | None, seen: Callable[[Cost], Cost]
    ) -> list[Margin]:
        found, image, axis = [], self.risk.image(x), self.form.row_axis
        for part in self.parts:
            cost = seen(part.cost)
            by_row = (s.is_fitted and cells.rows(axis, s.line.body) for s, cells in part.blocks)
            if part.place is None or not any(by_row):
                continue
            z, own = cost.scores(image), None if u is None else part.multipliers(u, image, 1.0)
            near = tolerance(self.risk, cost, x, image, z)
            is_priced = part.is_in_limit
            margin = Margin.of(cost, z, own, near, part.weights > 0, part.has_slope, is_priced)
            for scores, cells, places in part.split(np.arange(len(z))):
                if scores.is_fitted and (rows := cells.rows(axis, scores.line.body)):
                    found.append(margin.at(places, rows))
                if isinstance(cost.loss, Composed):
                    break
        # A square has a slope at every row. It makes them all support rows only in a model that
        # has a ridge and nothing but two-sided losses, as the least-squares SVM has.
        if not (self.risk.ridge.any() and all(each.is_pinned for each in found)):
            return [replace(e, supports=None) if e.is_square else e for e in found]
        return found

    def check(self, found: Optimum) -> None:
        variables = self.variables(found) if self.form.unchecked else {}
        for name in self.form.unchecked:
            variables[name]  # noqa: B018  (working it out checks it)
        for limit in self.limits if self.form.is_relaxed else ():
            if abs(limit.at(found.x)) > FEASIBLE * abs(limit.constant):
                raise NotRisk("a norm or a budget is smaller than its equation asks")


class _Variables(Mapping[str, Any]):
    """A problem's variables by name. An eliminated variable is worked out when it is first read."""

    def __init__(self, instance: PrimalInstance, x: Array) -> None:
        self.x, known = x, {**instance.bindings.values, **instance.layout.named(x)}
        self.instance, self.form, self.inputs = instance, instance.form, instance.bindings.inputs
        taken_out = {*self.form.model.slacks, *self.form.model.defined, *self.form.reader.inside}
        taken_out -= self.form.held
        self.known = {name: value for name, value in known.items() if name not in taken_out}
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
            loss = next(e.cost.loss for e in self.instance.parts if e.blocks[0][0] in form.lines)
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
        values = cells.grid.spread(within_bounds(variable, values, self._bindings) + 0.0)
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
