"""Expressions to values. A loop is a label on whole arrays, never a Python loop."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from svmdsl.compiler import arithmetic
from svmdsl.compiler.arithmetic import EVERYTHING, Selection, aligned, gathered
from svmdsl.compiler.calls import Call
from svmdsl.compiler.helpers import Helpers
from svmdsl.compiler.known import (
    ONE,
    Counter,
    Known,
    Leaf,
    apply,
    evaluate,
    located,
    settled,
    times,
)
from svmdsl.compiler.labels import Label, Labels, minus
from svmdsl.compiler.values import Value
from svmdsl.errors import Span, SvmError
from svmdsl.language import tree
from svmdsl.language.applications import Application, application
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


@dataclass(frozen=True)
class Frame:
    """Loop indices and function parameters."""

    values: Mapping[tree.Symbol, Value] = field(default_factory=dict)
    skipped: bool = False
    """Inside a branch that no entry takes: only the axes of values matter, so all are ones."""

    def within(self, selection: Selection) -> Frame:
        values = {key: value.substituted(selection.changes) for key, value in self.values.items()}
        return Frame(values, self.skipped or not selection.label.size)


TOP = Frame()


class Evaluator:
    """Evaluates a program's expressions, given what its names stand for."""

    def __init__(self, program: tree.Program) -> None:
        self.values: dict[str, Value] = {}
        self.lengths: dict[str, int] = {}
        self.duals: dict[str, Value] = {}
        self.helpers = Helpers([*program.shapes, *program.constraints])
        self._symbols = program.symbols

    def labels(self, axes: tuple[tree.Axis, ...]) -> Labels:
        return tuple(Label(a) if isinstance(a, int) else Label(self.lengths[a], a) for a in axes)

    def value(self, node: tree.Expr, frame: Frame = TOP) -> Value:
        if frame.skipped and not node.axes:
            return Value.of(ONE)
        with located(node.span):
            result = self._dispatch(node, frame)
        return Value.of(ONE, result.axes) if frame.skipped else result

    def known(self, node: tree.Expr, frame: Frame = TOP) -> Value:
        value = self.value(node, frame)
        if value.degree:
            raise SvmError("this must be known before the solve", node.span)
        return value

    def named(self, name: str) -> Value:
        """A `let` is evaluated when first used, as some can be only after the solve."""
        if name not in self.values and (body := self._symbols[name].body):
            value = self.value(body)
            if not (value.degree or isinstance(value.known, Leaf) or value.known.is_sparse):
                with located(self._symbols[name].span):
                    value = Value.of(settled(value.known), value.axes)
            self.values[name] = value
        return self.values[name] if name in self.values else Value.number(self.lengths[name])

    def _dispatch(self, node: tree.Expr, frame: Frame) -> Value:
        if found := application(node):
            return self._call(found, frame, node.span)
        match node:
            case tree.Number(number):
                return Value.number(number)
            case tree.Name(name):
                return frame.values[node.symbol] if node.symbol.is_local else self.named(name)
            case tree.Negate(operand):
                return self.value(operand, frame).negated()
            case tree.Binary(operator, left, right):
                return self._binary(
                    operator, self.value(left, frame), self.value(right, frame), node.span
                )
            case tree.Transpose(operand):
                value = self.value(operand, frame)
                return Value(value.axes[::-1], value.terms)
            case tree.Index():
                return self._index(node, frame)
            case tree.Apply():
                return self._apply(node, frame)
            case tree.Dual(constraint):
                if constraint not in self.duals:
                    raise SvmError(f"the solve gave no dual for {constraint}")
                return self.duals[constraint]
            case tree.Compare(operator, left, right):
                a, b = aligned(self.known(left, frame), self.known(right, frame))
                return Value.of(apply(COMPARISONS[operator], a.known, b.known), a.axes)
            case tree.Not(operand):
                value = self.known(operand, frame)
                return Value.of(apply("logical_not", value.known), value.axes)
            case tree.Logical(operator, left, right):
                fixed = tree.Number(float(operator == "or"), span=node.span)
                yes, no = (fixed, right) if operator == "or" else (right, fixed)
                return self._choose(left, yes, no, frame, node.span)
            case tree.Conditional(then, condition, otherwise):
                return self._choose(condition, then, otherwise, frame, node.span)
            case tree.Comprehension(body, loops):
                inner, labels, _ = self.loops(loops, replace(frame, skipped=False))
                value = self.value(body, replace(inner, skipped=inner.skipped or frame.skipped))
                return Value(labels + value.axes, value.terms)
            case tree.ListOf(items):
                if (numbers := _literal(node)) is not None:
                    labels = tuple(Label(size) for size in numbers.shape)
                    return Value.of(Leaf(numbers, labels), labels)
                return arithmetic.stacked([self.value(item, frame) for item in items])
        raise AssertionError(node)

    def _binary(self, operator: str, left: Value, right: Value, span: Span) -> Value:
        if operator in "+-":
            return arithmetic.add(left, right, span, subtract=operator == "-")
        if left.degree and right.degree:
            self.helpers.allow_curved()
        if operator == "@":
            return arithmetic.contract(left, right, span)
        left, right = aligned(left, right)
        return arithmetic.multiply(left, right, span)

    def _call(self, found: Application, frame: Frame, span: Span) -> Value:
        atom, call = found.atom, Call(self.helpers, span)
        if found.over:
            inner, own, inside = self.loops(found.over.loops, frame, sliding=True)
            passes = self.passing(found.over.condition, inside, inner)
            selection = EVERYTHING if passes is ONE else Selection.where(passes, passes.labels)
            values = [self.value(each, inner.within(selection)) for each in found.arguments]
            if frame.skipped:
                return values[0]
            # The filter's labels are now one. Those of enclosing loops come back by gathering.
            over, onto = minus(own, passes.labels), minus(passes.labels, own)
            call = Call(self.helpers, span, over, selection, onto)
        elif atom.is_reduction(len(values := [self.value(e, frame) for e in found.arguments])):
            call = Call(self.helpers, span, values[0].axes)
        elif len(values) > 1:
            values = aligned(*values)
        if atom.needs_entries and not call.has_entries():
            raise SvmError(f"there are no entries to take the {atom.name} of")
        return atom.build(call, values)

    def _apply(self, node: tree.Apply, frame: Frame) -> Value:
        function, values = node.symbol, {}
        assert function.body is not None
        for parameter, argument in zip(function.parameters, node.arguments, strict=True):
            value = self.value(argument, frame)
            if parameter.axes:
                with located(argument.span):
                    value = aligned(Value.of(ONE, self.labels(parameter.axes)), value)[1]
            values[parameter.symbol] = value
        return self.value(function.body, Frame(values, frame.skipped))

    def _index(self, node: tree.Index, frame: Frame) -> Value:
        base = self.value(node.base, frame)
        changes = {
            label: self._place(index, label, node.base, frame)
            for label, index in zip(base.axes, node.indices, strict=False)
            if index is not None
        }
        return base.substituted(changes, minus(base.axes, tuple(changes)))

    def _place(self, index: tree.Expr, label: Label, base: tree.Expr, frame: Frame) -> Label | Leaf:
        """An index as positions from 0; or as a label, where it runs along the whole axis."""
        known = self.known(index, frame).known
        if isinstance(known, Counter):
            (own,) = known.labels
            if (own.start, own.size) == (1, label.size):
                return own
        numbers = _whole(known, index.span, "an index")
        if numbers.size and not 1 <= numbers.min() <= numbers.max() <= label.size:
            wrong = numbers.min() if numbers.min() < 1 else numbers.max()
            raise SvmError(
                f"index {wrong} is out of range",
                index.span,
                f"{base.span.text} runs from 1 to {label.size} here",
            )
        if numbers.shape == (label.size,) and np.all(numbers[1:] > numbers[:-1]):
            return known.labels[0]
        return Leaf(np.asarray(numbers - 1), known.labels)

    def loops(
        self, loops: tuple[tree.Loop, ...], frame: Frame, sliding: bool = False
    ) -> tuple[Frame, Labels, Known]:
        """The frame inside the loops, their labels, and which entries lie within their ranges.

        With `sliding`, a label counts from its range's own start, so `i - 1..i + 1` has 3 entries.
        """
        labels: Labels = ()
        inside: Known = ONE
        for loop in loops:
            with located(loop.span):
                if isinstance(loop.over, str):
                    label = Label(self.lengths[loop.over], loop.over)
                    counter = _counter(label)
                else:
                    label, counter, inside = self._range(loop.over, inside, frame, sliding)
            values = {**frame.values, loop.symbol: Value.of(counter)}
            frame, labels = Frame(values, frame.skipped or not label.size), (*labels, label)
        return frame, labels, inside

    def _range(
        self, over: tree.Range, inside: Known, frame: Frame, sliding: bool
    ) -> tuple[Label, Known, Known]:
        first, last = (self._end(end, inside, frame) for end in (over.first, over.last))
        if sliding and first.labels:
            widths = apply("subtract", last, first)
            label = Label(int(evaluate(widths, widths.labels).max(initial=-1)) + 1, None, 0)
            steps = _counter(label)
            inside = times(inside, apply("less_equal", steps, widths))
            return label, apply("add", first, steps), inside
        low, high = int(first.array.min()), int(last.array.max())
        end = over.last.symbol if isinstance(over.last, tree.Name) else tree.UNRESOLVED
        whole = low == 1 and end.kind == "axis"
        label = Label(max(0, high - low + 1), end.name if whole else None, low)
        counter = _counter(label)
        for side, comparison in ((first, "greater_equal"), (last, "less_equal")):
            if side.labels:
                inside = times(inside, apply(comparison, counter, side))
        return label, counter, inside

    def _end(self, end: tree.Expr, inside: Known, frame: Frame) -> Leaf:
        """A range's end, which need have no value outside the ranges before it."""
        try:
            known = self.known(end, frame).known
            return Leaf(_whole(known, end.span, "a range's end"), known.labels)
        except SvmError:
            known = self._guarded(inside, end, frame).known
            return Leaf(_whole(known, end.span, "a range's end"), known.labels)

    def passing(self, condition: tree.Expr | None, inside: Known, frame: Frame) -> Known:
        """Which entries are within their ranges and pass the filter."""
        if condition is None:
            return inside
        return self._guarded(inside, condition, frame).known

    def _guarded(self, holds: Known, node: tree.Expr, frame: Frame) -> Value:
        """The node's value where `holds`, and 0 elsewhere, where it is not evaluated."""
        if holds is ONE:
            return self.value(node, frame)
        selection = Selection.where(holds, holds.labels)
        value = self.value(node, frame.within(selection))
        if not selection.label.size:
            return Value.number(0).over(value.axes)
        return gathered(value, selection, holds.labels) if holds.labels else value

    def _choose(
        self, condition: tree.Expr, then: tree.Expr, otherwise: tree.Expr, frame: Frame, span: Span
    ) -> Value:
        test = self.known(condition, frame)
        if not test.axes:
            yes = self._guarded(test.known, then, frame)
            no = self._guarded(apply("logical_not", test.known), otherwise, frame)
            return arithmetic.add(yes, no, span)
        try:
            branches = self.value(then, frame), self.value(otherwise, frame)
        except SvmError as error:
            fix = "a condition on a whole array guards nothing: write [e if c else f for i in n]"
            raise SvmError(error.message, error.span, error.label, error.help or fix) from None
        test, yes, no = aligned(test, *branches)
        if not (yes.degree or no.degree):
            return Value.of(apply("where", test.known, yes.known, no.known), test.axes)
        return arithmetic.add(
            yes.scaled(test.known), no.scaled(apply("logical_not", test.known)), span
        )


def _counter(label: Label) -> Known:
    reserve(label.size, "steps", MAX_LENGTH)
    return Counter(np.arange(label.start, label.start + label.size, dtype=float), (label,))


def _whole(known: Known, span: Span, what: str) -> Array:
    numbers = evaluate(known, known.labels)
    whole = np.clip(numbers, -(2.0**62), 2.0**62).astype(np.int64)
    if not np.array_equal(whole, numbers):
        wrong = np.extract(whole != numbers, numbers)[0]
        raise SvmError(f"{what} must be a whole number, and this is {wrong}", span)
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
