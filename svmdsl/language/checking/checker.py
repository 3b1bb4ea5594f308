"""Checking a model's statements in order, with no data at hand."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce

from svmdsl.atoms.atom import not_known
from svmdsl.errors import Edit, Source, Span, SvmError
from svmdsl.language import tree as t
from svmdsl.language.checking.domains import check_domain, fitted, require_within
from svmdsl.language.checking.expressions import (
    COMPARE,
    elementwise,
    enter,
    loop_axes,
    numeric,
    positions,
    resolve,
    row_filter,
    scalar,
)
from svmdsl.language.checking.feature_space import check_feature_space
from svmdsl.language.checking.limits import SizeLimit, check_as_written
from svmdsl.language.checking.scope import Scope, taken
from svmdsl.language.checking.scores import check_scores
from svmdsl.language.checking.stages import after_solve, problems, require_given, require_unknowns
from svmdsl.language.checking.strict import check_strictness
from svmdsl.language.checking.superscripts import raised_to_index
from svmdsl.language.checking.task import find_target, find_task, require_labels_if_missing
from svmdsl.language.checking.unknowns import Degrees
from svmdsl.language.uses import is_known


def check(source: Source, description: str, written: Sequence[t.Statement]) -> t.Program:
    """The program with its names resolved, or an error at its first fault."""
    for error in surplus(written):
        raise error
    require_unknowns(written)
    checker = Checker(written)
    statements = [checker.add(each) for each in written]
    for problem in problems(statements):
        check_strictness(problem)
    return assemble(source, description, statements, checker.scope)


def assemble(
    source: Source, description: str, statements: Sequence[t.Statement], scope: Scope
) -> t.Program:
    """Checked statements as a program, with its target and its task."""
    if not any(isinstance(each, t.Var) for each in statements):
        fix = "declare what the solver should find, as in var w[d]"
        raise SvmError(f"the model {source.name} has no unknowns", help=fix)
    data = [each for each in statements if isinstance(each, t.Data)]
    target = find_target(data, scope.decision)
    require_labels_if_missing(data, target)
    target_name = target.name if target else None
    program = t.Program(source, description, tuple(statements), scope.declared, target_name, None)
    program = replace(program, task=find_task(program, target))
    check_scores(program)
    return program


def surplus(written: Sequence[t.Statement]) -> Iterator[SvmError]:
    """An error for each objective or decision that is one too many."""
    for problem in problems(written):
        fix = "add the two into one, with a weight; or put a line `then` between two problems"
        yield from _after_first(problem, t.Objective, "objective", fix)
    yield from _after_first(written, t.Decision, "decision", "remove one, or make it a let")


def _after_first(
    written: Sequence[t.Statement], kind: type, what: str, fix: str
) -> Iterator[SvmError]:
    found = [each for each in written if isinstance(each, kind)]
    for each in found[1:]:
        label = f"the first is on line {found[0].span.line}"
        yield SvmError(f"a model has at most one {what}", each.span, label, fix)


def _all_names(written: Sequence[t.Statement]) -> dict[str, Span]:
    names: dict[str, Span] = {}
    for statement in written:
        if isinstance(statement, t.Data):
            for axis in axes_given(statement):
                names.setdefault(axis, statement.span)
        if isinstance(statement, t.Data | t.Param | t.Var | t.Let | t.Function | t.Kernel):
            names.setdefault(statement.name, statement.span)
    return names


def axes_given(data: t.Data) -> list[str]:
    classes = data.domain.classes if data.domain else None
    return [axis for axis in (*data.axes, classes) if isinstance(axis, str)]


class Checker:
    """Checks a model's statements one at a time, and can go on after an error."""

    def __init__(self, written: Sequence[t.Statement]) -> None:
        self.scope = Scope(_all_names(written))
        self._size, self._degrees = SizeLimit(), Degrees()
        self._written_lengths: dict[str, tuple[int, str]] = {}

    def add(self, written: t.Statement) -> t.Statement:
        check_as_written(written)
        try:
            statement = self._resolve(written)
            require_given(statement, self.scope)
            self._size.check(statement)
            check_feature_space(statement)
            self._degrees.check(statement)
        except SvmError as error:
            raise raised_to_index(written, self.scope.get) or error from None
        return statement

    def _resolve(self, statement: t.Statement) -> t.Statement:
        match statement:
            case t.Data():
                return self._data(statement)
            case t.Param():
                return self._param(statement)
            case t.Var():
                return self._var(statement)
            case t.Let():
                return replace(statement, value=self._define(statement, statement.value, ()))
            case t.Function():
                parameters = tuple(map(self._parameter, statement.parameters))
                body = self._define(statement, statement.body, parameters)
                return replace(statement, parameters=parameters, body=body)
            case t.Kernel():
                return self._kernel(statement)
            case t.Objective():
                fix = "add its entries up with sum(...), or take norm(...)"
                value = scalar(numeric(statement.value, self.scope), "the objective", fix)
                return replace(statement, value=value)
            case t.Constraint():
                return self._constraint(statement)
            case t.Then():
                self.scope = after_solve(self.scope)
                return statement
            case t.Score():
                fix = "average over the rows, as in mean(e for i in n)"
                value = scalar(numeric(statement.value, self.scope), "a score", fix)
                return replace(statement, value=value)
        assert isinstance(statement, t.Decision)
        return self._decision(statement)

    def _decision(self, decision: t.Decision) -> t.Decision:
        parameter, further = self._parameter(decision.parameter), []
        if not parameter.axes:
            raise self._no_row(parameter)
        for each in map(self._parameter, decision.further):
            vector = self.scope.get(each.name) or t.UNRESOLVED
            further.append(replace(each, symbol=replace(each.symbol, positions=vector.positions)))
        decision = replace(decision, parameter=parameter, further=tuple(further))
        inside = reduce(Scope.with_local, (p.symbol for p in decision.parameters), self.scope)
        decision = replace(decision, body=numeric(decision.body, inside))
        self.scope = replace(self.scope, decision=decision)
        return decision

    def _no_row(self, parameter: t.Parameter) -> SvmError:
        data = (each for each in self.scope.declared.values() if each.kind == "data")
        columns = next((each.axes[1:] for each in data if each.axes[1:]), ())
        meant = f"{parameter.name}[{', '.join(map(str, columns)) or 'd'}]"
        edits = (Edit(parameter.span, meant),) if columns else ()
        message = "`decision` takes one row of features"
        return SvmError(message, parameter.span, None, f"write decision({meant})", edits)

    def _data(self, data: t.Data) -> t.Data:
        data = replace(data, axes=tuple(map(self._length, data.axes)))
        value = data.value and fitted(data.value, "the value of", data.name, data.axes, self.scope)
        for axis in axes_given(data):
            if self.scope.get(axis) is None:
                self.scope.declare(t.Symbol(axis, "axis", data.span))
            self.scope.require_axis(axis, data.span)
        domain = check_domain(data, data.axes, self.scope)
        if value is not None:
            self._agree_on_lengths(data, value)
            require_within(value, data.name, domain)
        classes = domain.classes if domain else None
        if domain and classes in data.axes:
            message = f"the classes of `{data.name}` need an axis of their own"
            raise SvmError(message, domain.span, help=f"write data {data.name}[n] in k")
        self.scope.declare(t.Symbol(data.name, "data", data.span, data.axes, positions=classes))
        return replace(data, domain=domain, value=value)

    def _agree_on_lengths(self, data: t.Data, value: t.Expr) -> None:
        for axis, length in zip(data.axes, value.axes, strict=False):
            if isinstance(axis, str) and isinstance(length, int):
                first, giver = self._written_lengths.setdefault(axis, (length, data.name))
                if first != length:
                    message = f"the axis {axis} has length {length} here, but {first} in `{giver}`"
                    fix = "give both the same number of entries, or use two axes"
                    raise SvmError(message, value.span, help=fix)

    def _param(self, param: t.Param) -> t.Param:
        default = fitted(param.default, "the default of", param.name, (), self.scope)
        domain = check_domain(param, (), self.scope)
        require_within(default, param.name, domain)
        self.scope.declare(t.Symbol(param.name, "param", param.span))
        return replace(param, default=default, domain=domain)

    def _var(self, var: t.Var) -> t.Var:
        loops, inside = enter(var.loops, self.scope)
        if loops:  # A range may end at any known number, which is then a length.
            ends = [each.over.last if isinstance(each.over, t.Range) else None for each in loops]
            axes = [
                t.Length(end, axis)
                if end and isinstance(axis, str) and not inside.is_axis(axis)
                else axis
                for axis, end in zip(var.axes, ends, strict=True)
            ]
            var = replace(var, axes=tuple(axes))
        test = row_filter(var.condition, inside)
        var = replace(var, axes=self._axes(var), loops=loops, condition=test)
        domain = check_domain(var, var.axes, self.scope)
        if other := self.scope.constraints.get(var.name):
            raise taken(other.symbol, var.span)
        self.scope.declare(t.Symbol(var.name, "var", var.span, var.axes, is_known=False))
        return replace(var, domain=domain)

    def _length(self, axis: t.Axis) -> t.Axis:
        if not isinstance(axis, t.Length):
            return axis
        value = scalar(numeric(axis.value, self.scope), "a length")
        if not is_known(value):
            raise not_known("a length", value.span, "compute it from axes, params and data")
        return replace(axis, value=value)

    def _axes(self, owner: t.Var | t.Parameter) -> tuple[t.Axis, ...]:
        return tuple(self._axis(axis, owner.span) for axis in owner.axes)

    def _axis(self, axis: t.Axis, span: Span) -> t.Axis:
        if not isinstance(axis, str):
            return self._length(axis)
        if (symbol := self.scope.get(axis)) and symbol.kind == "kernel":
            return t.FeatureAxis(axis)
        self.scope.require_axis(axis, span)
        return axis

    def _parameter(self, node: t.Parameter) -> t.Parameter:
        node = replace(node, axes=self._axes(node))
        return replace(node, symbol=t.Symbol(node.name, "parameter", node.span, node.axes))

    def _define(
        self, owner: t.Let | t.Function, body: t.Expr, parameters: tuple[t.Parameter, ...]
    ) -> t.Expr:
        body = resolve(body, reduce(Scope.with_local, (p.symbol for p in parameters), self.scope))
        kind = "function" if parameters else "let"
        about = body.axes, positions(body), is_known(body), body, parameters
        self.scope.declare(t.Symbol(owner.name, kind, owner.span, *about))
        return body

    def _kernel(self, kernel: t.Kernel) -> t.Kernel:
        parameters = tuple(map(self._parameter, kernel.parameters))
        inside = reduce(Scope.with_local, (each.symbol for each in parameters), self.scope)
        fix = "reduce the two rows to one number, as in exp(-norm(p - q)^2)"
        body = scalar(numeric(kernel.body, inside), "a dot product", fix)
        if not is_known(body):
            raise not_known("a kernel", body.span, "make it of params and data")
        about = (), None, True, body, parameters
        self.scope.declare(t.Symbol(kernel.name, "kernel", kernel.span, *about))
        return replace(kernel, parameters=parameters, body=body)

    def _constraint(self, constraint: t.Constraint) -> t.Constraint:
        _check_operators(constraint)
        loops, inside = enter(constraint.loops, self.scope)
        sides = tuple(numeric(side, inside) for side in constraint.sides)
        compared = replace(sides[0].span, end=sides[-1].span.end)
        side_axes = elementwise(sides, compared, COMPARE, inside)
        row_axes = loop_axes(loops, inside)
        test = row_filter(constraint.condition, inside)
        axes = None if row_axes is None else row_axes + side_axes
        constraint = replace(constraint, sides=sides, loops=loops, condition=test, axes=axes)
        if (name := constraint.name) is None:
            return constraint
        if other := self.scope.constraints.get(name):
            raise taken(other.symbol, constraint.span)
        if (symbol := self.scope.get(name)) and symbol.kind == "var":
            raise taken(symbol, constraint.span)
        symbol = t.Symbol(name, "constraint", constraint.span, axes or (), is_known=False)
        self.scope.constraints[name] = replace(constraint, symbol=symbol)
        return self.scope.constraints[name]


def _check_operators(constraint: t.Constraint) -> None:
    if "!=" in constraint.operators:
        fix = "use >=, <= or ==; to leave rows out, put the test after `if`"
        raise SvmError("`!=` cannot be a constraint", constraint.span, help=fix)
    if {"<", ">"} <= {operator[0] for operator in constraint.operators}:
        fix = "write it as in 0 <= a <= C, or as two constraints"
        raise SvmError("a chain must run one way", constraint.span, help=fix)
