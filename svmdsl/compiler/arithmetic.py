"""Adding, multiplying and summing values, and selecting some of their entries."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from svmdsl.compiler.contraction import total
from svmdsl.compiler.known import IDENTITY, Known, Leaf, evaluate, positions
from svmdsl.compiler.labels import Label, Labels, grid_of, minus, shape_of, volume
from svmdsl.compiler.lowering import lower
from svmdsl.compiler.operations import added, times
from svmdsl.compiler.shifts import StandIn, without_shifts
from svmdsl.compiler.values import Term, Value
from svmdsl.errors import Span, SvmError
from svmdsl.problem import Array, Grid, Sparse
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
    changes: Mapping[Label, Leaf]
    """Each collapsed label, in terms of the new one."""

    @staticmethod
    def at(labels: Labels, places: Sequence[Array] | Array) -> Selection:
        """`places` has each entry's position on each label."""
        label = Label(len(places[0]))
        leaves = (Leaf(at, (label,)) for at in places)
        return Selection(label, dict(zip(labels, leaves, strict=True)))

    @staticmethod
    def where(condition: Known) -> Selection:
        labels, kept = condition.labels, np.flatnonzero(condition.flat(condition.labels))
        if not labels:
            return Selection(Label(len(kept)), {})
        return Selection.at(labels, np.unravel_index(kept, [max(1, e.size) for e in labels]))

    def rows(self, loops: Labels) -> Labels:
        """The labels that run over the selected entries of these loops."""
        return loops if self is EVERYTHING else (self.label,)

    def grid(self, loops: Labels, axes: Labels = ()) -> Grid:
        """The places, on the user's axes, of the selected entries of these loops and axes."""
        whole = grid_of(loops + axes)
        if self is EVERYTHING:
            return whole
        return whole.take(self.owners((self.label, *axes), loops + axes))

    def owners(self, rows: Labels, kept: Labels) -> Array:
        """For each entry of `rows`, its flat place among `kept`, whose labels may be collapsed."""
        reserve(volume(rows))
        if volume(kept) > np.iinfo(np.int64).max:
            raise SvmError(f"this runs over {volume(kept):.3g} entries, too many to number")
        flat = np.zeros(shape_of(rows), dtype=np.int64)
        for label in kept if flat.size else ():
            flat *= label.size
            flat += evaluate(positions((label,)).substituted(self.changes), rows)
        return flat.ravel()


EVERYTHING = Selection(Label(1), {})


def gathered(value: Value, selection: Selection, onto: Labels, function: str = "add") -> Value:
    """Each selected entry put back at its place among the collapsed labels `onto`, and combined
    with any others there. Only known values combine by a function other than `add`."""
    others = minus(value.labels, (selection.label,))
    rows, kept = (selection.label, *others), onto + others
    owners = selection.owners(rows, kept)
    if value.degree:
        placing = Sparse.adding(owners, volume(kept))
        return Value.stored(lower(value, rows).mapped_by(placing), kept, value.axes)
    reserve(volume(kept))
    result = np.full(volume(kept), IDENTITY[function])
    getattr(np, function).at(result, owners, value.known.flat(rows))
    return Value.of(Leaf(result.reshape(shape_of(kept)), kept), value.axes)
