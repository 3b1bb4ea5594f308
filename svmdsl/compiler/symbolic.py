"""Arrays that depend on a new row, whose numbers are not at hand when a decision is exported.

Such an array `is_deferred`, so arithmetic on it stays a tree of operations. Sums, other reductions
and joins, which would need its numbers, make the nodes of this file instead.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from svmdsl.atoms import Atom
from svmdsl.compiler.known import Known, Leaf, Operation, Substitution, Window
from svmdsl.compiler.labels import Label, Labels, minus, union
from svmdsl.compiler.operations import apply
from svmdsl.compiler.values import Value
from svmdsl.errors import Span, SvmError
from svmdsl.problem import Array

ROWS = Label(1)
"""The label of the new rows. Its size is 1, so that a volume counts the entries for one row."""


def varies(*arrays: Known | Value) -> bool:
    """Say whether any of these arrays depends on the new row."""
    return any(ROWS in each.labels for each in arrays)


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


def reduction(function: Atom | str, over: Labels, span: Span | None, *parts: Known) -> Known:
    """Return the `Reduction` of the first part along these labels, under new ones."""
    own = {label: label.fresh() for label in over}
    return Reduction(function, (parts[0].substituted(own), *parts[1:]), span, (*own.values(),))


def end_to_end(parts: list[Value]) -> Value:
    """Join values that are not empty along their first axes, as a choice between two halves."""
    if len(parts) == 1:
        return parts[0]
    first, second = end_to_end(parts[: len(parts) // 2]), end_to_end(parts[len(parts) // 2 :])
    (left, *rest), right = first.axes, second.axes[0]
    whole = Label(left.size + right.size)
    steps = np.arange(whole.size) - left.size
    before = first.substituted({left: Leaf(steps.clip(max=-1) + left.size, (whole,))})
    after = second.substituted({right: Leaf(steps.clip(min=0), (whole,))})
    chosen = apply("where", Leaf(1.0 * (steps < 0), (whole,)), before.known, after.known)
    return Value.of(chosen, (whole, *rest))
