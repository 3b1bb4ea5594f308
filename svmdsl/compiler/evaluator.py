"""Evaluating a program's expressions.

A loop becomes a label on whole arrays, and is never run as a Python loop.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.atoms.log_weight import NotAWeight
from svmdsl.atoms.smallest import GAP
from svmdsl.atoms.sum import ATOM as SUM
from svmdsl.compiler.arithmetic import Selection, add, aligned, computed, gathered, summed
from svmdsl.compiler.calls import Call
from svmdsl.compiler.filters import passing
from svmdsl.compiler.helpers import Helpers
from svmdsl.compiler.known import ONE, WINDOW, Counter, Known, Leaf, evaluate, located
from svmdsl.compiler.labels import Label, Labels, minus, volume
from svmdsl.compiler.matrices import blocks
from svmdsl.compiler.operations import apply, is_over_pairs, masked, times
from svmdsl.compiler.pieces import piecewise
from svmdsl.compiler.rearranging import concat, diag, listed, scattered, trace
from svmdsl.compiler.values import Value
from svmdsl.errors import Span, SvmError
from svmdsl.language import tree
from svmdsl.language.spellings.applications import Application, application
from svmdsl.language.spellings.compositions import called, regrouped
from svmdsl.language.uses import is_known
from svmdsl.language.walk import literal
from svmdsl.problem import Array
from svmdsl.problem.limits import MAX_LENGTH, reserve
from svmdsl.shifted import is_compressed

COMPARISONS = {
    "==": "equal",
    "!=": "not_equal",
    "<": "less",
    "<=": "less_equal",
    ">": "greater",
    ">=": "greater_equal",
}
REARRANGEMENTS: dict[str, Any] = {"diag": diag, "trace": trace, "concat": concat}
REARRANGEMENTS |= {"I": diag, "blocks": blocks}


class NotKnown(SvmError):
    """The error for a value that must be known before the solve, and depends on an unknown."""


@dataclass(frozen=True)
class Frame:
    """The values of the loop indices and function parameters that are in scope."""

    values: Mapping[tree.Symbol, Value] = field(default_factory=dict)
    skipped: bool = False
    """Whether no entry takes this branch. Then only the axes of a value matter, so every value is
    an array of ones."""

    def within(self, selection: Selection) -> Frame:
        """Return the frame for just the selected entries of its loops."""
        values = {key: value.substituted(selection.changes) for key, value in self.values.items()}
        return Frame(values, self.skipped or not selection.label.size)


TOP = Frame()


def array_value(array: Any, axes: tuple[tree.Axis | None, ...]) -> Value:
    """Return a dense, sparse or `Shifted` array as a known value on these axes."""
    array = array if is_compressed(array) else np.asarray(array, dtype=float)
    labels = tuple([Label.on(*each) for each in zip(axes, array.shape, strict=True)])
    if sparse.issparse(array) and len(labels) > 2:
        places = np.ravel_multi_index(array.coords, array.shape)
        return Value.of(scattered(array.data, places, labels), labels)
    return Value.of(Leaf(array, labels), labels)


class Evaluator:
    """Evaluates a program's expressions, given what its names stand for."""

    def __init__(self, program: tree.Program) -> None:
        self.arrays: dict[str, Any] = {}
        """The known arrays and numbers by name. Each becomes one of `values` when first used."""
        self.values: dict[str, Value] = {}
        self.lengths: dict[str, int] = {}
        self.duals: dict[str, Value] = {}
        self.given: frozenset[str] = frozenset()
        """The names whose values come from a solve. A `let` among them is not looked into."""
        self.filtered: list[tuple[Leaf, Array]] = []
        """For each filtered variable, the array that is 1 at its unknowns, and their places
        on each axis."""
        self.helpers = Helpers([*program.shapes, *program.constraints])
        self.program = program

    def labels(self, axes: tuple[tree.Axis, ...]) -> Labels:
        """Return a new label for each of these axes."""
        return tuple([Label.on(axis, self.length(axis)) for axis in axes])

    def length(self, axis: tree.Axis) -> int:
        if not isinstance(axis, tree.Length):
            return self.lengths[axis] if isinstance(axis, str) else axis
        size = int(_whole(self.known(axis.value).known, axis.value.span, "a length"))
        if size < 0:
            raise SvmError(f"a length must be 0 or more, and this is {size}", axis.value.span)
        return size

    def value(self, node: tree.Expr, frame: Frame = TOP) -> Value:
        """Evaluate a node, which may depend on unknowns."""
        if frame.skipped and not node.axes:
            return Value.of(ONE)
        with located(node.span):
            result = self._dispatch(node, frame)
        return Value.of(ONE, result.axes) if frame.skipped else result

    def known(self, node: tree.Expr, frame: Frame = TOP) -> Value:
        """Evaluate a node that must not depend on unknowns."""
        value = self.value(node, frame)
        if value.degree:
            raise NotKnown("this must be known before the solve", node.span)
        return value

    def named(self, name: str) -> Value:
        """Return the value of a name. A `let` is evaluated when first used, as some can be only
        after the solve."""
        if name not in self.values and name in self.arrays:
            self.values[name] = array_value(self.arrays[name], self.program.shapes.get(name, ()))
        if name not in self.values and (body := self.program.symbols[name].body):
            value = self.value(body)
            lazy = ONE if value.degree else value.known
            if not (isinstance(lazy, Leaf) or lazy.is_sparse or lazy.is_deferred):
                with located(self.program.symbols[name].span):
                    value = Value.of(value.known.settled(), value.axes)
            self.values[name] = value
        return self.values[name] if name in self.values else Value.number(self.lengths[name])

    def _dispatch(self, node: tree.Expr, frame: Frame) -> Value:
        if meant := regrouped(node, self.given):
            with suppress(NotAWeight):
                return self._dispatch(meant, frame)
        if found := application(node):
            return self._call(found, frame, node.span)
        match node:
            case tree.Number(number):
                return Value.number(number)
            case tree.Name(name):
                return frame.values[node.symbol] if node.symbol.is_local else self.named(name)
            case tree.Negate(operand):
                return self.value(operand, frame).negated()
            case tree.Binary("@", tree.Binary("*", c, p)) if not c.axes and is_known(node):
                # In `gamma * p @ q` the number goes outside, so that the rows stay as they are.
                product = replace(node, left=p)
                return self._dispatch(replace(node, operator="*", left=c, right=product), frame)
            case tree.Binary(operator, left, right):
                a, b = self.value(left, frame), self.value(right, frame)
                if operator in "+-":
                    return add(a, b, node.span, subtract=operator == "-")
                call = Call(self.helpers, node.span)
                return call.contraction(a, b) if operator == "@" else call.product(*aligned(a, b))
            case tree.Transpose(operand):
                value = self.value(operand, frame)
                return Value(value.axes[::-1], value.terms)
            case tree.Index():
                return self._index(node, frame)
            case tree.Slice():
                return self._slice(node, frame)
            case tree.Rearranged(function, arguments):
                return REARRANGEMENTS[function](*(self.value(each, frame) for each in arguments))
            case tree.Apply():
                values = [self.value(each, frame) for each in node.arguments]
                return self.applied(node.symbol, values, frame.skipped)
            case tree.Dual(constraint):
                if constraint not in self.duals:
                    raise SvmError(f"the solve gave no dual for {constraint}")
                return self.duals[constraint]
            case tree.Compare(operator, left, right):
                a, b = aligned(self.known(left, frame), self.known(right, frame))
                if called(node) & {"smallest", "largest"}:
                    a, b = aligned(computed(GAP, a, b), Value.number(0))
                if node.is_whole:
                    a, b = summed(computed("not_equal", a, b), a.axes), Value.number(0)
                return computed(COMPARISONS[operator], a, b)
            case tree.Not(operand):
                return computed("logical_not", self.known(operand, frame))
            case tree.Logical(operator, left, right):
                fixed = tree.Number(float(operator == "or"), span=node.span)
                yes, no = (fixed, right) if operator == "or" else (right, fixed)
                return self._choose(self.known(left, frame), yes, no, frame, node.span)
            case tree.Conditional(then, condition, otherwise):
                try:
                    test = self.known(condition, frame)
                except NotKnown:
                    return piecewise(self, node, frame)
                return self._choose(test, then, otherwise, frame, node.span)
            case tree.Comprehension(body, loops):
                inner, labels, _ = self.loops(loops, replace(frame, skipped=False))
                value = self.value(body, replace(inner, skipped=inner.skipped or frame.skipped))
                return Value(labels + value.axes, value.terms)
            case tree.ListOf(items):
                return listed(*(self.value(item, frame) for item in items))
        raise AssertionError(node)

    def _call(self, found: Application, frame: Frame, span: Span) -> Value:
        """Evaluate a call of an atom, which may have loops and a filter."""
        atom, call = found.atom, Call(self.helpers, span)
        if found.over:
            inner, own, inside = self.loops(found.over.loops, frame, sliding=True)
            if atom is SUM and inside is ONE and (terms := self._filtered(found.over, inner)):
                return Call(self.helpers, span, own).total(terms)
            selection = passing(self, found.over.condition, inside, inner)
            values = [self.value(each, inner.within(selection)) for each in found.arguments]
            if frame.skipped:
                return values[0]
            # The filter's labels are now one. Those of enclosing loops come back by gathering.
            over, onto = minus(own, tuple(selection.changes)), minus(selection.changes, own)
            call = Call(self.helpers, span, over, selection, onto)
        elif atom.is_reduction(len(values := [self.value(e, frame) for e in found.arguments])):
            if atom.skips_zeros:
                values[0] = self._without_zeros(values[0])
            call = Call(self.helpers, span, values[0].axes)
        elif atom.rank and frame.skipped:
            return values[0]
        elif len(values) > 1:
            values = aligned(*values)
        if atom.needs_entries and not call.count.known.settled().array.all():
            raise SvmError(f"there are no entries to take the {atom.name} of")
        return atom.build(call, values)

    def _filtered(self, node: tree.Reduce, frame: Frame) -> Value | None:
        """Return the terms of a filtered sum over the features of each pair of rows, with 0 for
        those that the filter leaves out. Listing the terms that pass would take n×n×d numbers.
        Return None for any other sum."""
        labels = {label for value in frame.values.values() for label in value.labels}
        if len(labels) < 3 or (holds := self._tested(node.condition, frame)) is None:
            return None
        return self._masked(holds, node.body, frame) if len(holds.labels) > 2 else None

    def _tested(self, node: tree.Expr | None, frame: Frame) -> Known | None:
        """Return the truth of comparisons that are joined by `and` and `or`, or None unless each of
        them has a value everywhere."""
        if isinstance(node, tree.Logical):
            left, right = self._tested(node.left, frame), self._tested(node.right, frame)
            return left and right and apply(f"logical_{node.operator}", left, right)
        if isinstance(node, tree.Compare) and node.operator != "==":
            with suppress(SvmError):
                return self.known(node, frame).known
        return None

    def _masked(self, holds: Known, node: tree.Expr, frame: Frame) -> Value | None:
        """Return the node's value where `holds` is true and 0 elsewhere, without listing the
        entries. Return None unless the condition is on pairs of rows and the node is known."""
        whole = any(len(leaf.labels) == len(holds.labels) for leaf in holds.leaves())
        if whole or frame.skipped or not is_over_pairs(holds.labels):
            return None
        with suppress(SvmError):
            value = self.value(node, frame)
            if not (value.degree or value.known.is_deferred):
                return Value.of(masked(holds, value.known, node.span), value.axes)
        return None

    def _without_zeros(self, value: Value) -> Value:
        """Return a multiple of a filtered variable as a vector over just its unknowns. Return any
        other value as it is."""
        for mask, places in self.filtered:
            for axes in (value.axes, value.axes[::-1]):
                if all(_has_factor(term.factor, mask.array, axes) for term in value.terms):
                    selection = Selection.at(axes, places)
                    return value.substituted(selection.changes, (selection.label,))
        return value

    def applied(self, function: tree.Symbol, values: list[Value], skipped: bool = False) -> Value:
        """Evaluate one of the user's functions on these arguments."""
        assert function.body is not None
        local = function.bound(values)
        for each in function.parameters:
            if each.axes:
                shape = Value.of(ONE, self.labels(each.axes))
                local[each.symbol] = aligned(shape, local[each.symbol])[1]
        return self.value(function.body, Frame(local, skipped))

    def _index(self, node: tree.Index, frame: Frame) -> Value:
        base = self.value(node.base, frame)
        changes = {
            label: self._place(self.known(index, frame).known, index, label, node.base)
            for label, index in zip(base.axes, node.indices, strict=False)
            if index is not None
        }
        return base.substituted(changes, minus(base.axes, tuple(changes)))

    def _slice(self, node: tree.Slice, frame: Frame) -> Value:
        base, over = self.value(node.base, frame), node.over
        width = node.axes[node.place]
        if isinstance(width, tree.Length):
            with located(over.span):
                known = self.known(width.value, replace(frame, skipped=False)).known
                sizes = np.unique(_whole(known, over.span, "a slice's length"))
            if len(sizes) > 1:
                raise SvmError("a slice's length cannot depend on an index", over.span)
            width = int(sizes.max(initial=0))
        assert isinstance(width, int)
        old, steps = base.axes[node.place], Label(width)
        axes = [steps if each is old else each for each in base.axes]
        if frame.skipped:
            return Value.of(ONE, tuple(axes))
        reserve(width, "steps", MAX_LENGTH)
        known = apply("add", self.known(over.first, frame).known, Leaf(np.arange(width), (steps,)))
        return base.substituted({old: self._place(known, over, old, node.base)}, tuple(axes))

    def _place(self, known: Known, index: tree.Node, label: Label, base: tree.Expr) -> Label | Leaf:
        """Check an index into the axis `label`, and return it as positions from 0. An index that
        runs along the whole axis is returned as its own label, so that no data is copied."""
        if isinstance(known, Counter):
            (own,) = known.labels
            if (own.start, own.size) == (1, label.size):
                return own
        numbers = _whole(known, index.span, "an index")
        if numbers.size and not 1 <= numbers.min() <= numbers.max() <= label.size:
            wrong = numbers.min() if numbers.min() < 1 else numbers.max()
            extent = f"{base.span.text} runs from 1 to {label.size} here"
            raise SvmError(f"index {wrong} is out of range", index.span, extent)
        if numbers.shape == (label.size,) and np.all(numbers[1:] > numbers[:-1]):
            return known.labels[0]
        return Leaf(np.asarray(numbers - 1), known.labels)

    def loops(
        self, loops: tuple[tree.Loop, ...], frame: Frame, sliding: bool = False
    ) -> tuple[Frame, Labels, Known]:
        """Return the frame inside the loops, their labels, and which entries lie within their
        ranges.

        With `sliding`, a label counts from its range's own start, so `i - 1..i + 1` has 3 entries.
        """
        labels: Labels = ()
        inside: Known = ONE
        for loop in loops:
            with located(loop.span):
                if isinstance(loop.over, str):
                    label = Label(self.lengths[loop.over], loop.over)
                    counter = _counter(label)
                elif loop.members:
                    label = Label(len(loop.members))
                    counter = Leaf(np.array([*map(literal, loop.members)]), (label,))
                else:
                    label, counter, inside = self._range(loop.over, inside, frame, sliding)
            values = {**frame.values, loop.symbol: Value.of(counter)}
            frame, labels = Frame(values, frame.skipped or not label.size), (*labels, label)
        return frame, labels, inside

    def _range(
        self, over: tree.Range, inside: Known, frame: Frame, sliding: bool
    ) -> tuple[Label, Known, Known]:
        """Return the label of a loop over a range, the values of its index, and which entries lie
        within this range and the earlier ones."""
        first, last = (self._end(end, inside, frame) for end in (over.first, over.last))
        low, high = int(first.array.min()), int(last.array.max())
        if sliding and first.labels:
            widths = apply("subtract", last, first)
            label = Label(int(evaluate(widths, widths.labels).max(initial=-1)) + 1, None, 0)
            # A long range gains little by sliding, and could then not be joined.
            if 2 * label.size <= high - low or volume((label, *widths.labels)) <= WINDOW:
                steps = _counter(label)
                inside = times(inside, apply("less_equal", steps, widths))
                return label, apply("add", first, steps), inside
        end = over.last.symbol if isinstance(over.last, tree.Name) else tree.UNRESOLVED
        whole = low == 1 and end.kind == "axis"
        label = Label(max(0, high - low + 1), end.name if whole else None, low)
        counter = _counter(label)
        for side, comparison in ((first, "greater_equal"), (last, "less_equal")):
            if side.labels:
                inside = times(inside, apply(comparison, counter, side))
        return label, counter, inside

    def _end(self, end: tree.Expr, inside: Known, frame: Frame) -> Leaf:
        """Evaluate one end of a range. It need have no value outside the earlier ranges."""
        with suppress(SvmError):
            known = self.known(end, frame).known
            return Leaf(_whole(known, end.span, "a range's end"), known.labels)
        known = self._guarded(inside, end, frame).known
        return Leaf(_whole(known, end.span, "a range's end"), known.labels)

    def _guarded(self, holds: Known, node: tree.Expr, frame: Frame) -> Value:
        """Return the node's value where `holds` is true and 0 elsewhere. The node is not evaluated
        at those other entries."""
        if holds is ONE:
            return self.value(node, frame)
        if found := self._masked(holds, node, frame):
            return found
        selection = Selection.where(holds)
        value = self.value(node, frame.within(selection))
        if not selection.label.size:
            return Value.number(0).over(value.axes)
        return gathered(value, selection, holds.labels) if holds.labels else value

    def _choose(
        self, test: Value, then: tree.Expr, otherwise: tree.Expr, frame: Frame, span: Span
    ) -> Value:
        """Evaluate `then if test else otherwise`, for a known test."""
        if not test.axes:
            yes = self._guarded(test.known, then, frame)
            no = self._guarded(apply("logical_not", test.known), otherwise, frame)
            return add(yes, no, span)
        try:
            branches = self.value(then, frame), self.value(otherwise, frame)
        except SvmError as error:
            fix = "a condition on a whole array guards nothing: write [e if c else f for i in n]"
            raise SvmError(error.message, error.span, error.label, error.help or fix) from None
        test, yes, no = aligned(test, *branches)
        if not (yes.degree or no.degree):
            return computed("where", test, yes, no)
        return add(yes.scaled(test.known), no.scaled(apply("logical_not", test.known)), span)


def _has_factor(product: Known, array: object, axes: Labels) -> bool:
    """Return whether this stored array, on these axes, is a factor of the product."""
    leaves = (each for each in product.factors() if isinstance(each, Leaf))
    return any(each.array is array and each.indices == axes for each in leaves)


def _counter(label: Label) -> Known:
    reserve(label.size, "steps", MAX_LENGTH)
    return Counter(np.arange(label.start, label.start + label.size, dtype=float), (label,))


def _whole(known: Known, span: Span, what: str) -> Array:
    """Evaluate an array as integers, or raise an error if any entry is not whole."""
    numbers = evaluate(known, known.labels)
    whole = np.clip(numbers, -(2.0**62), 2.0**62).astype(np.int64)
    if not np.array_equal(whole, numbers):
        wrong = np.extract(whole != numbers, numbers)[0]
        raise SvmError(f"{what} must be a whole number, and this is {wrong}", span)
    return whole
