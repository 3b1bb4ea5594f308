"""A solved decision as a tree of operations on a new row, from which it is exported.

The evaluator leaves an array unevaluated if it `is_deferred`. A new row is such an array, so all
that depends on the row stays a tree, and all else is worked out as it always is. Only reductions,
choices and computed indices need code of their own.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from svmdsl.atoms import Atom
from svmdsl.compiler.arithmetic import EVERYTHING, Selection, aligned, computed
from svmdsl.compiler.calls import Call
from svmdsl.compiler.contraction import total
from svmdsl.compiler.evaluator import COMPARISONS, Evaluator, Frame
from svmdsl.compiler.filters import passing
from svmdsl.compiler.known import (
    ONE,
    Known,
    Leaf,
    Operation,
    Substitution,
    Window,
    positions,
    same_entries,
    scalar,
)
from svmdsl.compiler.labels import Label, Labels, common_label, minus, shape_of, union, volume
from svmdsl.compiler.operations import apply, times
from svmdsl.compiler.values import Value
from svmdsl.errors import Span, SvmError
from svmdsl.language import tree
from svmdsl.language.spellings.applications import Application, operands
from svmdsl.language.spellings.compositions import regrouped
from svmdsl.language.uses import free_locals
from svmdsl.problem import Array

ROWS = Label(1)
"""The label of the new rows. Its size is 1, so that a volume counts the entries for one row."""


@dataclass(eq=False)
class Entries(Known):
    """Some of a new row's numbers: those at `places` in the layout that `points_of` gives."""

    places: Leaf

    operands, is_sparse, is_deferred = (), False, True

    def __post_init__(self) -> None:
        self.labels = (ROWS, *self.places.labels)

    def substituted(self, changes: Substitution) -> Known:
        return Entries(self.places.substituted(changes))

    def in_window(self, order: Labels, window: Window, strict: bool = True) -> Array:
        raise SvmError(
            "cannot export a decision in which a range, a slice or a delta depends on the new row",
            help="write a range as a filter, as in for j in d if j <= x[1]",
        )


@dataclass(eq=False)
class Reduction(Operation):
    """An atom, or "add", that reduces its first operand along the labels `over`, which no other
    node has. Any further operands are the atom's settings."""

    over: Labels

    def __post_init__(self) -> None:
        self.labels = minus(union(*(each.labels for each in self.operands)), self.over)
        self.is_sparse, self.is_deferred = False, True


def varies(node: Known) -> bool:
    """Say whether an array depends on the new row."""
    return ROWS in node.labels


def applied(node: Known, *names: str) -> tuple[Known, ...]:
    """Return the node's operands if it applies one of these NumPy functions entry by entry."""
    if type(node) is not Operation:
        return ()
    own = node.function
    return node.operands if (own if isinstance(own, str) else own.ufunc) in names else ()


def factored(node: Known) -> tuple[Known, list[Known]]:
    """Write a node as a constant times some factors that depend on the new row."""
    constant: Known = ONE
    factors: list[Known] = []
    for each in node.factors():
        if not varies(each):
            constant = times(constant, each)
        elif (sides := applied(each, "divide")) and not varies(sides[1]):
            above, more = factored(sides[0])
            constant, factors = times(constant, apply("divide", above, sides[1])), factors + more
        else:
            factors.append(each)
    return constant, factors


def _same(a: Known, b: Known) -> bool:
    """Say whether two nodes are plainly one array."""
    if isinstance(a, Entries) and isinstance(b, Entries):
        a, b = a.places, b.places
    return a is b or (isinstance(a, Leaf) and isinstance(b, Leaf) and same_entries(a, b))


def as_distance(node: Known) -> tuple[Known, Known, Known] | None:
    """Return p, q and c, if the node is Σ c·(p - q)² for a vector p of the new row's, constant
    vectors q, and a weight c for each of their entries."""
    if not (isinstance(node, Reduction) and node.function == "add"):
        return None
    weight, factors = factored(node.operands[0])
    if len(factors) == 1 and (base := applied(factors[0], "square")):
        scale, factors = factored(base[0])
        weight, factors = times(weight, scale, scale), factors * 2
    sides = [side for each in factors for side in applied(each, "subtract")]
    if len(factors) != 2 or len(sides) != 4 or not all(map(_same, sides[:2], sides[2:])):
        return None
    q, p = sorted(sides[:2], key=varies)
    is_plain = {*p.labels} == {ROWS, *node.over} and {*weight.labels} <= {*node.over} <= {*q.labels}
    return (p, q, weight) if is_plain and not varies(q) else None


def _reduction(function: Atom | str, over: Labels, span: Span | None, *parts: Known) -> Known:
    own = {label: label.fresh() for label in over}
    return Reduction(function, (parts[0].substituted(own), *parts[1:]), span, (*own.values(),))


def summed(node: Known, over: Labels) -> Known:
    """Sum a node over these labels. Factors that use none of them stay outside the sum."""
    inside = [each for each in node.factors() if not {*over}.isdisjoint(each.labels)]
    if not (any(map(varies, inside)) and volume(over)):
        return total(node, over)
    outside = [each for each in node.factors() if each not in inside]
    unused = minus(over, node.labels)
    found = _reduction("add", minus(over, unused), None, times(*inside))
    return times(*outside, total(ONE, unused), found)


def _regular(selection: Selection, onto: Labels) -> tuple[Substitution, Label, Known]:
    """Lay out the selected entries with a row for each place on the labels `onto` that the
    selection collapsed. Return the way there, the label along a row, and which entries are real,
    since short rows are padded."""
    owners = selection.owners((selection.label,), onto)
    counts = np.bincount(owners, minlength=volume(onto))[:, None]
    steps, labels = np.arange(counts.max()), (*onto, Label(int(counts.max())))
    places = np.minimum(counts.cumsum(axis=0) - counts + steps, len(owners) - 1)
    picked = Leaf(np.argsort(owners, kind="stable")[places].reshape(shape_of(labels)), labels)
    real = Leaf(1.0 * (steps < counts).reshape(shape_of(labels)), labels)
    return {selection.label: picked}, labels[-1], ONE if real.array.all() else real


def _joined(parts: list[Value]) -> Value:
    """Return the values end to end along their first axes. They share any others."""
    if len(parts) == 1:
        return parts[0]
    first, second = _joined(parts[: len(parts) // 2]), _joined(parts[len(parts) // 2 :])
    (left, *rest), right = first.axes, second.axes[0]
    whole = Label(left.size + right.size)
    steps = np.arange(whole.size) - left.size
    before = first.substituted({left: Leaf(steps.clip(max=-1) + left.size, (whole,))})
    after = second.substituted({right: Leaf(steps.clip(min=0), (whole,))})
    chosen = apply("where", Leaf(1.0 * (steps < 0), (whole,)), before.known, after.known)
    return Value.of(chosen, (whole, *rest))


@dataclass
class _TracedCall(Call):
    """A call of an atom on values that depend on the new row. A reduction takes only the entries at
    which `holds` is true."""

    holds: Known = ONE

    def each(self, atom: Atom, *arguments: Value) -> Value:
        if any(varies(each.known) for each in arguments):
            atom.for_export()
        return super().each(atom, *arguments)

    def across(self, atom: Atom, argument: Value, *known: Value) -> Value:
        if atom.root_of(()) == "squares":
            return super().across(atom, argument)
        return self.whole(atom, self._filtered(argument, -np.inf), *known)

    def whole(self, atom: Atom, array: Value, *numbers: Value) -> Value:
        over, parts = self.over or array.axes, [each.known for each in (array, *numbers)]
        if not any(map(varies, parts)):
            return (super().whole if atom.rank else super().across)(atom, array, *numbers)
        if atom.rank and not atom.reduces:
            raise SvmError(f"cannot export {atom.name} of a value that depends on the new row")
        return Value.of(_reduction(atom, over, self.span, *parts), minus(array.axes, over))

    def total(self, argument: Value) -> Value:
        terms = self._filtered(argument, 0).known
        return Value.of(summed(terms, self.over), minus(argument.axes, self.over))

    def product(self, left: Value, right: Value) -> Value:
        """The square of a norm is the sum of squares that the norm is the root of."""
        if left is right and isinstance(root := left.known, Operation) and root.function == "sqrt":
            return Value.of(root.operands[0], left.axes)
        return super().product(left, right)

    @property
    def count(self) -> Value:
        return self.total(Value.of(ONE))

    def _filtered(self, value: Value, neutral: float) -> Value:
        if self.holds is ONE:
            return value
        return Value.of(apply("where", self.holds, value.known, scalar(neutral)), value.axes)


class Tracer(Evaluator):
    """An evaluator for which the decision's arguments are `Entries`."""

    def traced(self, decision: tree.Decision) -> Value:
        """Return the decision's value at a new row."""
        axes = self.labels(decision.parameter.axes)
        row = {decision.parameter.symbol: Value.of(Entries(positions(axes)), axes)}
        for place, each in enumerate(decision.further, volume(axes)):
            row[each.symbol] = Value.of(Entries(Leaf(np.array(place))))
        return self.value(decision.body, Frame(row))

    def _varies(self, node: tree.Expr | None, frame: Frame) -> bool:
        names = () if node is None or frame.skipped else free_locals(node)
        return any(varies(frame.values[each].known) for each in names)

    def _dispatch(self, node: tree.Expr, frame: Frame) -> Value:
        if not self._varies(node, frame) or regrouped(node, self.given):
            return super()._dispatch(node, frame)
        value = partial(self.value, frame=frame)
        match node:
            case tree.Binary("-", tree.Name() as left, tree.Name() as right):
                # A kernel of the row with itself, as in a ball, is then seen to be constant.
                a, b = aligned(value(left), value(right))
                if _same(a.known, b.known):
                    return Value.of(scalar(0), a.axes)
            case tree.Binary("@", tree.Binary("*", number, rows)) if not number.axes:
                return value(
                    replace(node, operator="*", left=number, right=replace(node, left=rows))
                )
            case tree.Binary("@", left, right):
                a, b = value(left), value(right)
                inner = common_label((a.axes[-1], b.axes[0]))
                before, after = ([e.fresh() for e in own] for own in (a.axes[:-1], b.axes[1:]))
                terms = times(a.over((*before, inner)).known, b.over((inner, *after)).known)
                return Value.of(summed(terms, (inner,)), (*before, *after))
            case tree.Compare(operator, left, right) if node.is_whole:
                unequal = computed("not_equal", *aligned(value(left), value(right)))
                count = summed(unequal.known, unequal.axes)
                return Value.of(apply(COMPARISONS[operator], count, scalar(0)))
            case tree.Rearranged("trace"):
                diagonal = value(replace(node, function="diag"))
                return Value.of(summed(diagonal.known, diagonal.axes))
            case tree.Rearranged("concat", items):
                parts = [e if e.axes else e.over((Label(1),)) for e in map(value, items)]
                return _joined([each for each in parts if each.shape[0]])
            case tree.ListOf(items):
                parts = aligned(*map(value, items))
                return _joined([Value((Label(1), *each.axes), each.terms) for each in parts])
        return super()._dispatch(node, frame)

    def _call(self, found: Application, frame: Frame, span: Span) -> Value:
        atom, node = found.atom, found.over
        if not any(self._varies(each, frame) for each in ([node] if node else found.arguments)):
            return super()._call(found, frame, span)
        if node is None:
            values = [self.value(each, frame) for each in found.arguments]
            if atom.is_reduction(len(values)):
                return atom.build(_TracedCall(self.helpers, span, values[0].axes), values)
            return atom.build(_TracedCall(self.helpers, span), aligned(*values))
        # Conditions that are constant select entries. The others can only mask them.
        inner, over, inside = self.loops(node.loops, frame, sliding=True)
        tests = operands(node.condition, "and")
        masks = [each for each in tests if self._varies(each, inner)]
        fixed: list[tree.Expr] = [each for each in tests if not self._varies(each, inner)]
        test = reduce(partial(tree.Logical, "and"), fixed) if fixed else None
        selection = passing(self, test, inside, inner)
        body, *holds = (self.value(each, inner.within(selection)) for each in (node.body, *masks))
        mask = times(*(each.known for each in holds))
        if selection is not EVERYTHING:
            changes, along, real = _regular(selection, minus(selection.changes, over))
            body, mask = body.substituted(changes), times(mask.substituted(changes), real)
            over = (*minus(over, tuple(selection.changes)), along)
        return atom.build(_TracedCall(self.helpers, span, over, holds=mask), [body])

    def _index(self, node: tree.Index, frame: Frame) -> Value:
        """An index that depends on the row picks its entry by a sum with weights of 0 and 1. One
        that is out of range gives 0 / 0, which is no decision."""
        fixed = tuple(None if self._varies(each, frame) else each for each in node.indices)
        value = super()._index(replace(node, indices=fixed), frame)
        rest = (each for each, own in zip(node.indices, fixed, strict=True) if own is None)
        for label, index in zip(value.axes, rest, strict=False):
            if index is not None:
                place = apply("subtract", self.value(index, frame).known, ONE)
                hits = apply("equal", positions((label,)), place)
                parts = (summed(each, (label,)) for each in (times(hits, value.known), hits))
                value = Value.of(apply("divide", *parts), minus(value.axes, (label,)))
        return value

    def _guarded(self, holds: Known, node: tree.Expr, frame: Frame) -> Value:
        if varies(holds):
            return _TracedCall(self.helpers, node.span, holds=holds).total(self.value(node, frame))
        if holds is ONE or not self._varies(node, frame):
            return super()._guarded(holds, node, frame)
        selection = Selection.where(holds)
        changes, along, real = _regular(selection, holds.labels)
        value = self.value(node, frame.within(selection)).substituted(changes)
        return _TracedCall(self.helpers, node.span, (along,), holds=real).total(value)
