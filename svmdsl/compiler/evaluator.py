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
    Counter,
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
    """Give this place to any error that has none yet. NumPy's warnings are not shown: a
    coefficient that overflows is refused once it is assembled."""
    try:
        with np.errstate(all="ignore"):
            yield
    except SvmError as error:
        if error.span is not None:
            raise
        raise SvmError(error.message, span, error.label, error.help) from None
    except MemoryError:
        raise SvmError("this needs more memory than the machine has free", span) from None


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
        self.affine_only = False
        """Refuse any other use of an unknown before spending time or memory on it."""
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
            case tree.Call(function, arguments):
                values = [self.value(argument, frame) for argument in arguments]
                if function not in ("sum", "mean"):
                    self._allow_curved(*values)
                return Functions(self.helpers, node.span).call(function, values)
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
            case tree.Reduce():
                return self._reduce(node, frame)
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
        if operator == "/" or left.degree:
            self._allow_curved(right)
        if operator == "^" and right.constant not in (0, 1):
            self._allow_curved(left)
        if operator == "*":
            left, right = aligned(left, right)
            return multiply(left, right, span)
        if operator == "@":
            return arithmetic.contract(left, right, span)
        functions = Functions(self.helpers, span)
        return functions.divide(left, right) if operator == "/" else functions.power(left, right)

    def _allow_curved(self, *values: Value) -> None:
        if self.affine_only and any(value.degree for value in values):
            raise SvmError("this is not affine")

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

    def _reduce(self, node: tree.Reduce, frame: Frame) -> Value:
        inner, own, inside = self.loops(node.loops, frame, sliding=True)
        passes = self.passing(node.condition, inside, inner)
        selection = Selection.where(passes, passes.labels)
        body = self.value(node.body, inner.within(selection))
        if frame.skipped:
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
        self._allow_curved(body)
        if node.function == "max":
            return functions.largest(body, over, selection, outer)
        return functions.largest(body.negated(), over, selection, outer).negated()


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
