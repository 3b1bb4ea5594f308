"""Adding, multiplying, summing and placing values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from svmdsl.compiler.contraction import IDENTITY, total
from svmdsl.compiler.known import (
    Known,
    Leaf,
    Substitution,
    added,
    evaluate,
    positions,
    substitute,
    times,
)
from svmdsl.compiler.labels import Label, Labels, minus, shape_of, volume
from svmdsl.compiler.lowering import lower
from svmdsl.compiler.shifts import StandIn, without_shifts
from svmdsl.compiler.values import Term, Value
from svmdsl.errors import Span, SvmError
from svmdsl.problem import Array, Sparse
from svmdsl.problem.limits import reserve


def aligned(*values: Value) -> list[Value]:
    """The values over one set of labels. The checker matches names, and this matches lengths."""
    arrays = [value for value in values if value.axes]
    axes = tuple(common_label(labels) for labels in zip(*(v.axes for v in arrays), strict=True))
    return [value.over(axes) for value in values]


def common_label(labels: Labels) -> Label:
    sizes = list(dict.fromkeys(shape_of(labels)))
    if len(sizes) > 1:
        named = [f"{each.axis} is {each.size}" for each in labels if each.axis]
        raise SvmError(
            f"lengths {sizes[0]} and {sizes[1]} do not match", label=", ".join(named) or None
        )
    return next((label for label in labels if label.axis), labels[0]).fresh()


def add(left: Value, right: Value, span: Span, subtract: bool = False) -> Value:
    left, right = aligned(left, right)
    if not (left.degree or right.degree):
        function = "subtract" if subtract else "add"
        return Value.of(added(function, left.known, right.known, span), left.axes)
    return Value(left.axes, left.terms + (right.negated() if subtract else right).terms)


def multiply(left: Value, right: Value, span: Span) -> Value:
    """The product of values whose shared axes have the same labels, with the axes of the left."""
    if not right.degree:
        return left.scaled(right.known, span)
    if not left.degree:
        return Value(left.axes, right.scaled(left.known, span).terms)
    if left.degree + right.degree > 2:
        raise SvmError(
            "this product is of degree three or more in the unknowns",
            help="models may be linear or quadratic",
        )
    first = _one_term(left)
    second = first if right is left else _one_term(right)
    factor = times(first.factor, second.factor, span=span)
    return Value(left.axes, (Term(factor, first.unknowns + second.unknowns),))


def _one_term(value: Value) -> Term:
    """A sum is lowered whole before it is multiplied, so a square of a sum stays a square."""
    if len(value.terms) > 1:
        value = Value.stored(lower(value, value.labels), value.labels, value.axes)
    return value.terms[0]


def contract(left: Value, right: Value, span: Span, stand_in: StandIn) -> Value:
    """`left @ right`."""
    inner = common_label((left.axes[-1], right.axes[0]))
    before = tuple(label.fresh() for label in left.axes[:-1])
    after = tuple(label.fresh() for label in right.axes[1:])
    product = multiply(left.over((*before, inner)), right.over((inner, *after)), span)
    return summed(Value(before + after, product.terms), (inner,), stand_in)


def summed(value: Value, over: Labels, stand_in: StandIn | None = None) -> Value:
    axes = minus(value.axes, over)
    indexed = {label for t in value.terms for each in t.unknowns for label in each.index.labels}
    if indexed.isdisjoint(over):
        return Value(axes, tuple(Term(total(t.factor, over), t.unknowns) for t in value.terms))
    rows = minus(value.labels, over)
    value, shifts = without_shifts(value, over, stand_in) if stand_in else (value, ())
    whole = sum((lower(Value((), (term,)), rows) for term in shifts), lower(value, rows, over))
    return Value.stored(whole, rows, axes)


@dataclass(frozen=True, eq=False)
class Selection:
    """The entries of some labels that pass a condition, collapsed to the one label `label`."""

    label: Label
    changes: Substitution
    """Each collapsed label, in terms of the new one."""

    @staticmethod
    def at(labels: Labels, places: Sequence[Array] | Array) -> Selection:
        """`places` has each entry's position on each label."""
        label = Label(len(places[0]))
        return Selection(
            label, {old: Leaf(at, (label,)) for old, at in zip(labels, places, strict=True)}
        )

    @staticmethod
    def where(condition: Known, labels: Labels) -> Selection:
        if not labels:
            return Selection(Label(int(bool(evaluate(condition, ())))), {})
        kept = np.flatnonzero(evaluate(condition, labels))
        return Selection.at(labels, np.unravel_index(kept, [max(1, e.size) for e in labels]))

    def owners(self, rows: Labels, kept: Labels) -> Array:
        """For each entry of `rows`, its flat place among `kept`, whose labels may be collapsed."""
        reserve(volume(rows))
        if volume(kept) > np.iinfo(np.int64).max:
            raise SvmError(f"this runs over {volume(kept):.3g} entries, too many to number")
        flat = np.zeros(shape_of(rows), dtype=np.int64)
        for label in kept if flat.size else ():
            flat *= label.size
            flat += evaluate(substitute(positions((label,)), self.changes), rows)
        return flat.ravel()


EVERYTHING = Selection(Label(1), {})


def gathered(value: Value, selection: Selection, onto: Labels, function: str = "add") -> Value:
    """Each selected entry put back at its place among the collapsed labels `onto`, and combined
    with any others there. Only known values combine by a function other than `add`."""
    others = minus(value.labels, (selection.label,))
    rows, kept = (selection.label, *others), onto + others
    owners = selection.owners(rows, kept)
    if value.degree:
        placing = Sparse.selecting(owners, volume(kept)).transposed()
        return Value.stored(lower(value, rows).mapped_by(placing), kept, value.axes)
    reserve(volume(kept))
    result = np.full(volume(kept), IDENTITY[function])
    getattr(np, function).at(result, owners, evaluate(value.known, rows).ravel())
    return Value.of(Leaf(result.reshape(shape_of(kept)), kept), value.axes)


def stacked(items: list[Value]) -> Value:
    """`[e, f, ...]`."""
    items = aligned(*items)
    label, axes = Label(len(items)), items[0].axes
    if not any(item.degree for item in items):
        labels = Value((), tuple(item.terms[0] for item in items)).labels
        reserve(label.size * volume(labels))
        array = np.stack([evaluate(item.known, labels) for item in items])
        return Value.of(Leaf(array, (label, *labels)), (label, *axes))
    terms: tuple[Term, ...] = ()
    for place, item in enumerate(items):
        one = Label(1)
        terms += gathered(
            item, Selection(one, {label: Leaf(np.array([place]), (one,))}), (label,)
        ).terms
    return Value((label, *axes), terms)
