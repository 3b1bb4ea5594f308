"""Checking a model's statements in order, with no data at hand."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from svmdsl.atoms.atom import not_known
from svmdsl.errors import Source, Span, SvmError
from svmdsl.language import tree as t
from svmdsl.language.checking import expressions
from svmdsl.language.checking.domains import check_domain, fitted
from svmdsl.language.checking.expressions import enter, numeric, row_filter, scalar
from svmdsl.language.checking.feature_space import check_feature_space
from svmdsl.language.checking.guesses import raised_to_index
from svmdsl.language.checking.limits import SizeLimit, check_as_written
from svmdsl.language.checking.matrices import require_matrices, require_sized, together
from svmdsl.language.checking.scope import Scope, taken
from svmdsl.language.checking.scores import check_scores
from svmdsl.language.checking.stages import after_solve, require_given, require_unknowns
from svmdsl.language.checking.strict import strictness_errors
from svmdsl.language.checking.task import no_row, with_task
from svmdsl.language.checking.unknowns import Degrees
from svmdsl.language.uses import is_known


def check(source: Source, description: str, written: Sequence[t.Statement]) -> t.Program:
    """Give the program with its names resolved, or raise the error for its first fault."""
    for error in surplus(written):
        raise error
    checker = Checker(written)
    statements = [checker.add(each) for each in written]
    for error in strictness_errors(statements):
        raise error
    return assemble(t.Program(source, description, tuple(statements), checker.scope.declared))


def assemble(program: t.Program) -> t.Program:
    """Check what only the whole of a program shows, and give the program its target and task."""
    require_unknowns(program.source, program.statements)
    program = with_task(program)
    check_scores(program)
    return program


def surplus(written: Sequence[t.Statement]) -> Iterator[SvmError]:
    """Yield an error for each objective or decision that is one too many."""
    two = "add the two into one, with a weight; or put a line `then` between two problems"
    groups = [(problem, t.Objective, two) for problem in t.problems(written)]
    for group, kind, fix in [*groups, (written, t.Decision, "remove one, or make it a let")]:
        spans = [each.span for each in group if type(each) is kind]
        for span in spans[1:]:
            label = f"the first is on line {spans[0].line}"
            yield SvmError(f"a model has at most one {kind.__name__.lower()}", span, label, fix)


def names_given(statement: t.Statement) -> list[str]:
    """List the names that a statement declares, with the axes that it may be the first to name."""
    return [*axes_given(statement), statement.name] if isinstance(statement, t.Declaration) else []


def axes_given(data: t.Statement) -> list[str]:
    """List the axes that a `data` statement names. No other statement brings in an axis."""
    if not isinstance(data, t.Data):
        return []
    classes = data.domain.classes if data.domain else None
    return [axis for axis in (*data.axes, classes) if isinstance(axis, str)]


class Checker:
    """Checks a model's statements one at a time, and can go on after an error."""

    def __init__(self, written: Sequence[t.Statement]) -> None:
        self.scope = Scope({name: e.span for e in reversed(written) for name in names_given(e)})
        self._size, self._degrees = SizeLimit(), Degrees()
        self._has_kernel = any(isinstance(each, t.Kernel) for each in written)
        self._written_lengths: dict[str, tuple[int, str]] = {}

    def add(self, written: t.Statement) -> t.Statement:
        """Check the next statement, declare its names, and return it with its names resolved."""
        check_as_written(written)
        try:
            statement = self._resolve(written)
            require_sized(statement)
            require_given(statement, self.scope)
            self._size.check(statement)
            if self._has_kernel:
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
                return replace(statement, value=self._define(statement, statement.value)[1])
            case t.Function() | t.Kernel():
                parameters, body = self._define(statement, statement.body)
                return replace(statement, parameters=parameters, body=body)
            case t.Objective() | t.Score():
                what = f"the {type(statement).__name__.lower()}"
                fix = "reduce its entries to one number with sum(...), mean(...) or norm(...)"
                value = scalar(numeric(statement.value, self.scope), what, fix)
                return replace(statement, value=value)
            case t.Constraint():
                return self._constraint(statement)
            case t.Then():
                self.scope = after_solve(self.scope)
                return statement
        assert isinstance(statement, t.Decision)
        return self._decision(statement)

    def _decision(self, decision: t.Decision) -> t.Decision:
        row, *further = self._parameters(decision.parameters, are_entries=True)
        if not row.axes:
            raise no_row(row, self.scope.declared)
        body = numeric(decision.body, self.scope.with_locals(row, *further))
        decision = replace(decision, parameter=row, further=tuple(further), body=body)
        self.scope = replace(self.scope, decision=decision)
        return decision

    def _data(self, data: t.Data) -> t.Data:
        data = replace(data, axes=tuple(map(self._length, data.axes)))
        value = data.value and fitted(data.value, "the value of", data.name, data.axes, self.scope)
        for axis in axes_given(data):
            if self.scope.get(axis) is None:
                self.scope.declare(t.Symbol(axis, "axis", data.span))
            self.scope.require_axis(axis, data.span)
        domain = check_domain(data, self.scope, value)
        if value is not None:
            self._agree_on_lengths(data, value)
        classes = domain.classes if domain else None
        self.scope.declare(t.Symbol(data.name, "data", data.span, data.axes, positions=classes))
        return replace(data, domain=domain, value=value)

    def _agree_on_lengths(self, data: t.Data, value: t.Expr) -> None:
        """Refuse written values that give one axis two lengths."""
        for axis, length in zip(data.axes, value.axes, strict=False):
            if isinstance(axis, str) and isinstance(length, int):
                first, giver = self._written_lengths.setdefault(axis, (length, data.name))
                if first != length:
                    message = f"the axis {axis} has length {length} here, but {first} in `{giver}`"
                    fix = "give both the same number of entries, or use two axes"
                    raise SvmError(message, value.span, help=fix)

    def _param(self, param: t.Param) -> t.Param:
        default = fitted(param.default, "the default of", param.name, (), self.scope)
        domain = check_domain(param, self.scope, default)
        self.scope.declare(t.Symbol(param.name, "param", param.span))
        return replace(param, default=default, domain=domain)

    def _var(self, var: t.Var) -> t.Var:
        loops, inside = enter(var.loops, self.scope)
        test = row_filter(var.condition, inside)
        var = replace(var, axes=self._axes(var), loops=loops, condition=test)
        domain = check_domain(var, self.scope, None)
        self._require_own_name(var.name, var.span)
        self.scope.declare(t.Symbol(var.name, "var", var.span, var.axes, is_known=False))
        return replace(var, domain=domain)

    def _length(self, axis: t.Axis) -> t.Axis:
        """Check an axis if it is a computed length. The length of a named axis is that axis."""
        if not isinstance(axis, t.Length):
            return axis
        value = scalar(numeric(axis.value, self.scope), "a length")
        if not is_known(value):
            raise not_known("a length", value.span, "compute it from axes, params and data")
        return axis.text if self.scope.is_axis(axis.text) else replace(axis, value=value)

    def _axes(self, owner: t.Var | t.Parameter) -> tuple[t.Axis, ...]:
        return tuple(self._axis(axis, owner.span) for axis in owner.axes)

    def _axis(self, axis: t.Axis, span: Span) -> t.Axis:
        if not isinstance(axis, str):
            return self._length(axis)
        if (symbol := self.scope.get(axis)) and symbol.kind == "kernel":
            return t.FeatureAxis(axis)
        return self.scope.require_axis(axis, span)

    def _parameters(
        self, written: Sequence[t.Parameter], are_entries: bool = False
    ) -> Iterator[t.Parameter]:
        """Give each parameter its symbol. With `are_entries`, each after the first is an entry of
        the data of its name, and so holds positions if that does."""
        for place, node in enumerate(written):
            data = self.scope.get(node.name) if are_entries and place else None
            axes, positions = self._axes(node), data.positions if data else None
            symbol = t.Symbol(node.name, "parameter", node.span, axes, positions)
            yield replace(node, axes=axes, symbol=symbol)

    def _define(
        self, owner: t.Let | t.Function | t.Kernel, body: t.Expr
    ) -> tuple[tuple[t.Parameter, ...], t.Expr]:
        """Check the parameters and the body of a definition, and declare its name."""
        parameters = tuple(self._parameters(getattr(owner, "parameters", ())))
        inside = self.scope.with_locals(*parameters)
        if isinstance(owner, t.Kernel):
            fix = "reduce the two rows to one number, as in exp(-norm(p - q)^2)"
            if not is_known(body := scalar(numeric(body, inside), "a dot product", fix)):
                raise not_known("a kernel", body.span, "make it of params and data")
        else:
            require_sized(body := expressions.resolve(body, inside))
        about = body.axes, expressions.positions(body), is_known(body), body, parameters
        self.scope.declare(t.Symbol(owner.name, type(owner).__name__.lower(), owner.span, *about))
        return parameters, body

    def _constraint(self, constraint: t.Constraint) -> t.Constraint:
        _check_operators(constraint)
        loops, inside = enter(constraint.loops, self.scope)
        check_side = expressions.matrix_side if constraint.is_semidefinite else numeric
        sides = together(*(check_side(side, inside) for side in constraint.sides))
        if constraint.is_semidefinite:
            require_matrices(constraint, sides)
        compared = replace(sides[0].span, end=sides[-1].span.end)
        side_axes = expressions.elementwise(sides, compared, inside)
        row_axes = expressions.loop_axes(loops, inside)
        test = row_filter(constraint.condition, inside)
        axes = None if row_axes is None else row_axes + side_axes
        constraint = replace(constraint, sides=sides, loops=loops, condition=test, axes=axes)
        if (name := constraint.name) is None:
            return constraint
        self._require_own_name(name, constraint.span)
        symbol = t.Symbol(name, "constraint", constraint.span, axes or (), is_known=False)
        self.scope.constraints[name] = replace(constraint, symbol=symbol)
        return self.scope.constraints[name]

    def _require_own_name(self, name: str, span: Span) -> None:
        """Refuse a var or a constraint that has the name of another var or constraint."""
        if other := self.scope.constraints.get(name):
            raise taken(other.symbol, span)
        if (symbol := self.scope.get(name)) and symbol.kind == "var":
            raise taken(symbol, span)


def _check_operators(constraint: t.Constraint) -> None:
    if "!=" in constraint.operators:
        fix = "use >=, <= or ==; to leave rows out, put the test after `if`"
        raise SvmError("`!=` cannot be a constraint", constraint.span, help=fix)
    if {"<", ">"} <= {operator[0] for operator in constraint.operators}:
        fix = "write it as in 0 <= a <= C, or as two constraints"
        raise SvmError("a chain must run one way", constraint.span, help=fix)
