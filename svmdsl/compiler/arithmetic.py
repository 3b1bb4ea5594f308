"""Adding, multiplying and summing values, and selecting some of their entries."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from svmdsl.atoms import Atom
from svmdsl.compiler.contraction import total
from svmdsl.compiler.known import IDENTITY, Known, Leaf, evaluate, is_shifted, positions, windows
from svmdsl.compiler.labels import Label, Labels, common_label, grid_of, minus, shape_of, volume
from svmdsl.compiler.lowering import lower
from svmdsl.compiler.operations import added, apply, times
from svmdsl.compiler.symbolic import varies
from svmdsl.compiler.values import Term, Unknown, Value
from svmdsl.errors import Span, SvmError
from svmdsl.problem import Array, Expression, Grid, Sparse
from svmdsl.problem.limits import reserve

StandIn = Callable[[Expression], Expression]
"""A function that gives a new variable, which the problem holds equal to an expression."""


def aligned(*values: Value) -> list[Value]:
    """Return the values with the same labels for their axes. A scalar is repeated along them. The
    checker has matched the axes' names, and their lengths are checked here."""
    first, *others = dict.fromkeys([value.axes for value in values if value.axes] or [()])
    axes = tuple(map(common_label, zip(first, *others, strict=True))) if others else first
    return [value.over(axes) for value in values]


def computed(function: Atom | str, *values: Value, span: Span | None = None) -> Value:
    """Apply a function to known values that are `aligned`, entry by entry."""
    return Value.of(apply(function, *[each.known for each in values], span=span), values[0].axes)


def add(left: Value, right: Value, span: Span, subtract: bool = False) -> Value:
    """Return the sum of two values, or with `subtract` their difference."""
    left, right = aligned(left, right)
    if not (left.degree or right.degree):
        function = "subtract" if subtract else "add"
        return Value.of(added(function, left.known, right.known, span), left.axes)
    return Value(left.axes, left.terms + (right.negated() if subtract else right).terms)


def multiply(left: Value, right: Value, span: Span) -> Value:
    """Multiply two values entry by entry. Their shared axes must have the same labels, and the
    result has the axes of `left`."""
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
    """Return the value as a single term. A sum is lowered to one expression first, so that the
    square of a sum stays a square and is not multiplied out."""
    if len(value.terms) > 1:
        value = Value.stored(lower(value, value.labels), value.labels, value.axes)
    return value.terms[0]


def summed(value: Value, over: Labels, stand_in: StandIn | None = None) -> Value:
    """Return the value summed over these labels.

    With `stand_in`, a sum against `Shifted` data stays sparse. If X = M - s, then Σⱼ X[i, j]·w[j]
    is Σⱼ M[i, j]·w[j] - u, where u = Σⱼ s[j]·w[j] is the same for every row. Written out in each
    row, u would make the matrix dense, so it gets a variable. So does Σᵢ a[i] in Σᵢ a[i]·X[i, j].
    """
    axes, rows = minus(value.axes, over), minus(value.labels, over)
    indexed = {label for t in value.terms for each in t.unknowns for label in each.index.labels}
    if indexed.isdisjoint(over):
        return Value(axes, tuple(Term(total(t.factor, over), t.unknowns) for t in value.terms))
    terms, shifts = [], []
    for term in value.terms:
        parts = term.factor.factors()
        shifted = [each for each in parts if is_shifted(each)]
        if stand_in and len(shifted) == len(term.unknowns) == term.degree == 1:
            matrix, shift = shifted[0].without_shift()
            rest = [each for each in parts if each not in shifted]
            held = _held_sum(times(*rest, shift), term.unknowns[0], over, stand_in)
            shifts.append(lower(held.negated(), rows))
            term = Term(times(*rest, matrix), term.unknowns)
        terms.append(term)
    return Value.stored(sum(shifts, lower(Value((), tuple(terms)), rows, over)), rows, axes)


def _held_sum(factor: Known, unknown: Unknown, over: Labels, stand_in: StandIn) -> Value:
    """Return the sum of `factor * unknown` as a multiple of new variables that hold it. For
    `W[y[i]] @ s` there is a variable for each class, rather than for each row."""
    index, chosen = unknown.index.unchosen(over)
    outside = [each for each in factor.factors() if set(each.labels).isdisjoint(over)]
    inside = times(*(each for each in factor.factors() if each not in outside))
    every = Value((), (Term(inside, (Unknown(unknown.source, index),)),))
    rows = minus(every.labels, over)
    held = Value.stored(stand_in(lower(every, rows, over)), rows, ())
    return held.substituted(chosen).scaled(times(*outside))


@dataclass(frozen=True, eq=False)
class Selection:
    """The entries of some labels that pass a condition. The one label `label` runs over those
    entries, in place of the labels that it collapses."""

    label: Label
    changes: Mapping[Label, Leaf]
    """For each collapsed label, the position on it of each selected entry."""

    @staticmethod
    def at(labels: Labels, places: Sequence[Array] | Array) -> Selection:
        """Select some entries. `places` has a vector for each label, with each entry's position on
        it."""
        label = Label(len(places[0]))
        leaves = (Leaf(at, (label,)) for at in places)
        return Selection(label, dict(zip(labels, leaves, strict=True)))

    @staticmethod
    def where(condition: Known) -> Selection:
        """Select the entries at which the condition is true."""
        reserve(volume(labels := condition.labels))
        found, passed = [np.zeros(0, dtype=int)], 0
        for window in windows(labels):
            holds = condition.in_window(labels, window)
            found.append(passed + np.flatnonzero(holds))
            passed += holds.size
        kept = np.concatenate(found)
        if not labels:
            return Selection(Label(len(kept)), {})
        return Selection.at(labels, np.unravel_index(kept, [max(1, e.size) for e in labels]))

    def rows(self, loops: Labels) -> Labels:
        """Return the labels that run over the selected entries of these loops."""
        return loops if self is EVERYTHING else (self.label,)

    def grid(self, loops: Labels, axes: Labels = ()) -> Grid:
        """Return the places, on the user's axes, of the selected entries of these loops and
        axes."""
        whole = grid_of(loops + axes)
        if self is EVERYTHING:
            return whole
        return whole.take(self.owners((self.label, *axes), loops + axes))

    def owners(self, rows: Labels, kept: Labels) -> Array:
        """Return the flat position among the labels `kept` of each entry of `rows`. `kept` may
        include collapsed labels."""
        reserve(volume(rows))
        if volume(kept) > np.iinfo(np.int64).max:
            raise SvmError(f"this runs over {volume(kept):.3g} entries, too many to number")
        flat = np.zeros(shape_of(rows), dtype=np.int64)
        for label in kept if flat.size else ():
            flat *= label.size
            flat += evaluate(positions((label,)).substituted(self.changes), rows)
        return flat.ravel()

    def padded(self, node: Known, onto: Labels, neutral: float) -> tuple[Known, Labels]:
        """Lay out the node's selected entries in a row for each place on the collapsed labels
        `onto`, and fill out the short rows with `neutral`. Also return the label along a row, if
        one is needed."""
        if not onto:
            return node, self.rows(())
        owners = self.owners((self.label,), onto)
        counts = np.bincount(owners, minlength=volume(onto)).reshape(*shape_of(onto), 1)
        steps, labels = np.arange(counts.max()), (*onto, Label(int(counts.max())))
        places = np.minimum(counts.cumsum().reshape(counts.shape) - counts + steps, len(owners) - 1)
        node = node.substituted({self.label: Leaf(owners.argsort(kind="stable")[places], labels)})
        if not (real := steps < counts).all():
            node = apply("where", Leaf(1.0 * real, labels), node, Value.number(neutral).known)
        return node, labels[-1:]


EVERYTHING = Selection(Label(1), {})
"""The selection of a loop that has no filter."""


def gathered(value: Value, selection: Selection, onto: Labels, function: str = "add") -> Value:
    """Put each selected entry back at its place among the collapsed labels `onto`, and combine the
    entries that land on one place by `function`. A value with unknowns, or one that depends on a
    new row, can only be added."""
    if varies(value):
        padded, along = selection.padded(value.known, onto, 0)
        return Value.of(total(padded, along), value.axes)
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
