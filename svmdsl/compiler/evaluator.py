"""Expressions to values. A loop is a label on whole arrays, never a Python loop."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np

from svmdsl.compiler import arithmetic
from svmdsl.compiler.arithmetic import Selection, aligned, gathered, multiply, summed
from svmdsl.compiler.functions import Functions
from svmdsl.compiler.helpers import Helpers
from svmdsl.compiler.known import (
    ONE,
    Known,
    Label,
    Labels,
    Leaf,
    apply,
    evaluate,
    minus,
    settled,
    times,
)
from svmdsl.compiler.values import Value
from svmdsl.errors import Span, SvmError
from svmdsl.language import tree
from svmdsl.problem import Array
from svmdsl.problem.limits import MAX_LENGTH, reserve

COMPARISONS = {
    "==": "equal",
    "!=": "not_equal",
    "<": "less",
    "<=": "less_equal",
    ">": "greater",
    ">=": "greater_equal",
}


@contextmanager
def located(span: Span) -> Iterator[None]:
    """Give this place to any error that has none yet."""
    try:
        yield
    except SvmError as error:
        if error.span is not None:
            raise
        raise SvmError(error.message, span, error.label, error.help) from None
    except MemoryError:
        raise SvmError("this needs more memory than the machine has free", span) from None


@dataclass(frozen=True)
class Scope:
    """Loop indices and function parameters."""

    names: Mapping[str, Value] = field(default_factory=dict)
    skipped: bool = False
    """Inside a branch that no entry takes: only the axes of values matter, so all are ones."""

    def within(self, selection: Selection) -> Scope:
        names = {name: value.substituted(selection.changes) for name, value in self.names.items()}
        return Scope(names, self.skipped or not selection.label.size)


TOP = Scope()


class Evaluator:
    """Evaluates a program's expressions, given what its names stand for."""

    def __init__(self, program: tree.Program) -> None:
        self.values: dict[str, Value] = {}
        self.lengths: dict[str, int] = {}
        self.duals: dict[str, Value] = {}
        self.helpers = Helpers([*program.shapes, *program.constraints])
        self._lets = {let.name: let for let in program.all(tree.Let)}
        self._functions = {function.name: function for function in program.all(tree.Function)}

    def labels(self, axes: tuple[tree.Axis, ...]) -> Labels:
        return tuple(Label(a) if isinstance(a, int) else Label(self.lengths[a], a) for a in axes)

    def value(self, node: tree.Expr, scope: Scope = TOP) -> Value:
        with located(node.span):
            result = self._dispatch(node, scope)
        return Value.of(ONE, result.axes) if scope.skipped else result

    def known(self, node: tree.Expr, scope: Scope = TOP) -> Value:
        value = self.value(node, scope)
        if value.degree:
            raise SvmError("this must be known before the solve", node.span)
        return value

    def named(self, name: str) -> Value:
        """A `let` is evaluated when first used, as some can be only after the solve."""
        if name not in self.values and name in self._lets:
            value = self.value(self._lets[name].value)
            if not (value.degree or isinstance(value.known, Leaf) or value.known.is_sparse):
                with located(self._lets[name].span):
                    value = Value.of(settled(value.known), value.axes)
            self.values[name] = value
        return self.values[name] if name in self.values else Value.number(self.lengths[name])

    def _dispatch(self, node: tree.Expr, scope: Scope) -> Value:
        match node:
            case tree.Number(number):
                return Value.number(number)
            case tree.Name(name):
                return scope.names[name] if name in scope.names else self.named(name)
            case tree.Negate(operand):
                return self.value(operand, scope).negated()
            case tree.Binary(operator, left, right):
                return self._binary(
                    operator, self.value(left, scope), self.value(right, scope), node.span
                )
            case tree.Transpose(operand):
                value = self.value(operand, scope)
                return Value(value.axes[::-1], value.terms)
            case tree.Index():
                return self._index(node, scope)
            case tree.Call(function, arguments):
                values = [self.value(argument, scope) for argument in arguments]
                return Functions(self.helpers, node.span).call(function, values)
            case tree.Apply():
                return self._apply(node, scope)
            case tree.Dual(constraint):
                if constraint not in self.duals:
                    raise SvmError(f"the solve gave no dual for {constraint}")
                return self.duals[constraint]
            case tree.Compare(operator, left, right):
                a, b = aligned(self.known(left, scope), self.known(right, scope))
                return Value.of(apply(COMPARISONS[operator], a.known, b.known), a.axes)
            case tree.Not(operand):
                value = self.known(operand, scope)
                return Value.of(apply("logical_not", value.known), value.axes)
            case tree.Logical(operator, left, right):
                settled_ = tree.Number(float(operator == "or"), span=node.span)
                branches = (settled_, right) if operator == "or" else (right, settled_)
                return self._choose(left, *branches, scope, node.span)
            case tree.Conditional(then, condition, otherwise):
                return self._choose(condition, then, otherwise, scope, node.span)
            case tree.Reduce():
                return self._reduce(node, scope)
            case tree.Comprehension(body, loops):
                inner, labels, _ = self.loops(loops, scope)
                value = self.value(body, inner)
                return Value(labels + value.axes, value.terms)
            case tree.ListOf(items):
                if (numbers := _literal(node)) is not None:
                    labels = tuple(Label(size) for size in numbers.shape)
                    return Value.of(Leaf(numbers, labels), labels)
                return arithmetic.stacked([self.value(item, scope) for item in items])
        raise AssertionError(node)

    def _binary(self, operator: str, left: Value, right: Value, span: Span) -> Value:
        if operator in "+-":
            return arithmetic.add(left, right, span, subtract=operator == "-")
        if operator == "*":
            left, right = aligned(left, right)
            return multiply(left, right, span)
        if operator == "@":
            return arithmetic.contract(left, right, span)
        functions = Functions(self.helpers, span)
        return functions.divide(left, right) if operator == "/" else functions.power(left, right)

    def _apply(self, node: tree.Apply, scope: Scope) -> Value:
        function = self._functions[node.function]
        names = {}
        for parameter, argument in zip(function.parameters, node.arguments, strict=True):
            value = self.value(argument, scope)
            if parameter.axes:
                with located(argument.span):
                    value = aligned(Value.of(ONE, self.labels(parameter.axes)), value)[1]
            names[parameter.name] = value
        return self.value(function.body, Scope(names, scope.skipped))

    def _index(self, node: tree.Index, scope: Scope) -> Value:
        base = self.value(node.base, scope)
        changes = {
            label: self._place(index, label, node.base, scope)
            for label, index in zip(base.axes, node.indices, strict=False)
            if index is not None
        }
        return base.substituted(changes, minus(base.axes, tuple(changes)))

    def _place(self, index: tree.Expr, label: Label, base: tree.Expr, scope: Scope) -> Label | Leaf:
        """An index as positions from 0; or as a label, where it runs along the whole axis."""
        known = self.known(index, scope).known
        numbers = _whole(known, index.span, "an index")
        if numbers.size and not 1 <= numbers.min() <= numbers.max() <= label.size:
            wrong = numbers.min() if numbers.min() < 1 else numbers.max()
            raise SvmError(
                f"index {wrong} is out of range",
                index.span,
                f"{base.span.text} has {label.size} entries here, counted from 1",
            )
        if numbers.shape == (label.size,) and np.all(numbers[1:] > numbers[:-1]):
            return known.labels[0]
        return Leaf(np.asarray(numbers - 1), known.labels)

    def loops(self, loops: tuple[tree.Loop, ...], scope: Scope) -> tuple[Scope, Labels, Known]:
        """The scope inside the loops, their labels, and which entries lie within their ranges."""
        labels: Labels = ()
        inside: Known = ONE
        for loop in loops:
            if isinstance(loop.over, str):
                label, ends = Label(self.lengths[loop.over], loop.over), []
            else:
                live = replace(scope, skipped=False)
                ends = [self.known(end, live).known for end in (loop.over.first, loop.over.last)]
                firsts, lasts = (_whole(end, loop.over.span, "a range's end") for end in ends)
                first, last = (
                    (int(firsts.min()), int(lasts.max())) if firsts.size and lasts.size else (1, 0)
                )
                end = loop.over.last
                whole = first == 1 and isinstance(end, tree.Name) and end.name in self.lengths
                label = Label(max(0, last - first + 1), end.span.text if whole else None, first)
            with located(loop.span):
                reserve(label.size, "steps", MAX_LENGTH)
                counter = Leaf(
                    np.arange(label.start, label.start + label.size, dtype=float), (label,)
                )
                for limit, comparison in zip(ends, ("greater_equal", "less_equal"), strict=False):
                    if limit.labels:
                        inside = times(inside, apply(comparison, counter, limit))
            scope = Scope(
                {**scope.names, loop.name: Value.of(counter)}, scope.skipped or not label.size
            )
            labels += (label,)
        return scope, labels, inside

    def passing(self, condition: tree.Expr | None, inside: Known, scope: Scope) -> Known:
        """Which entries are within their ranges and pass the filter."""
        if condition is None:
            return inside
        return self._guarded(inside, condition, scope).known

    def _guarded(self, holds: Known, node: tree.Expr, scope: Scope) -> Value:
        """The node's value where `holds`, and 0 elsewhere, where it is not evaluated."""
        if holds is ONE:
            return self.value(node, scope)
        selection = Selection.where(holds, holds.labels)
        value = self.value(node, scope.within(selection))
        if not selection.label.size:
            return Value.number(0).over(value.axes)
        return gathered(value, selection, holds.labels) if holds.labels else value

    def _choose(
        self, condition: tree.Expr, then: tree.Expr, otherwise: tree.Expr, scope: Scope, span: Span
    ) -> Value:
        test = self.known(condition, scope)
        if not test.axes:
            yes = self._guarded(test.known, then, scope)
            no = self._guarded(apply("logical_not", test.known), otherwise, scope)
            return arithmetic.add(yes, no, span)
        test, yes, no = aligned(test, self.value(then, scope), self.value(otherwise, scope))
        if not (yes.degree or no.degree):
            return Value.of(apply("where", test.known, yes.known, no.known), test.axes)
        return arithmetic.add(
            yes.scaled(test.known), no.scaled(apply("logical_not", test.known)), span
        )

    def _reduce(self, node: tree.Reduce, scope: Scope) -> Value:
        inner, own, inside = self.loops(node.loops, scope)
        passes = self.passing(node.condition, inside, inner)
        selection = Selection.where(passes, passes.labels)
        body = self.value(node.body, inner.within(selection))
        if scope.skipped:
            return body
        # The filter's labels are now one. Those of enclosing loops come back by gathering.
        over, outer = minus(own, passes.labels), minus(passes.labels, own)
        functions = Functions(self.helpers, node.span)

        def added(value: Value) -> Value:
            if outer:
                return gathered(summed(value, over), selection, outer)
            return summed(value, (*over, selection.label) if passes is not ONE else over)

        if node.function == "sum":
            return added(body)
        count = added(Value.of(ONE))
        if not evaluate(count.known, count.labels).all():
            raise SvmError(f"there are no entries to take the {node.function} of")
        if node.function == "mean":
            return functions.divide(added(body), count)
        if node.function == "max":
            return functions.largest(body, over, selection, outer)
        return functions.largest(body.negated(), over, selection, outer).negated()


def _whole(known: Known, span: Span, what: str) -> Array:
    numbers = evaluate(known, known.labels)
    whole = np.clip(numbers, -(2.0**62), 2.0**62).astype(np.int64)
    if not np.array_equal(whole, numbers):
        wrong = np.extract(whole != numbers, numbers)[0]
        raise SvmError(f"{what} must be a whole number, and this is {wrong:g}", span)
    return whole


def _literal(node: tree.Expr) -> Array | None:
    """A list of plain numbers as an array, without a value for each."""
    match node:
        case tree.Number(number):
            return np.array(number, dtype=float)
        case tree.Negate(tree.Number(number)):
            return np.array(-number, dtype=float)
        case tree.ListOf(items):
            parts = [part for item in items if (part := _literal(item)) is not None]
            if len(parts) == len(items) and len({part.shape for part in parts}) == 1:
                return np.stack(parts)
    return None
