"""The filters of loops. Their conditions are applied one at a time, so that the cost follows the
number of entries that pass.

An equality between values that share no loop, as in `qid[i] == qid[j]`, is a join, and goes first.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from svmdsl.compiler.arithmetic import EVERYTHING, Selection, aligned
from svmdsl.compiler.known import Known, Leaf, evaluate, positions
from svmdsl.compiler.labels import Label, Labels, minus, shape_of, union, volume
from svmdsl.compiler.values import Value
from svmdsl.errors import SvmError
from svmdsl.language import tree
from svmdsl.language.uses import substituted
from svmdsl.problem import Array, Sparse
from svmdsl.problem.limits import reserve

if TYPE_CHECKING:
    from svmdsl.compiler.evaluator import Evaluator, Frame

_Sides = list[Value]
"""The two sides of an equality, over the same axes."""


def passing(
    evaluator: Evaluator,
    condition: tree.Expr | None,
    inside: Known,
    frame: Frame,
    loops: Labels = (),
) -> Selection:
    """Select the entries that lie `inside` their ranges and pass the condition. The labels `loops`
    are collapsed even if the condition does not use them."""
    parts, passed = list(_parts(condition)), _Survivors()
    while joins := _joins(evaluator, parts, frame):
        # Equalities between the same loops make one join.
        first = next(iter(joins.values()))
        alike = {place: found for place, each in joins.items() if (found := _turned(each, first))}
        step = _joined(list(alike.values()))
        parts = [part for place, part in enumerate(parts) if place not in alike]
        passed, frame = passed.then(step), frame.within(step)
    for bound in inside.factors():
        step = Selection.where(bound.substituted(passed.changes))
        passed, frame = passed.then(step), frame.within(step)
    for part in parts:
        if not frame.skipped:
            step = Selection.where(evaluator.known(part, frame).known)
            passed, frame = passed.then(step), frame.within(step)
    return passed.selection(loops) if passed.labels else EVERYTHING


def _parts(node: tree.Expr | None) -> Iterator[tree.Expr]:
    """Yield the conditions that are joined by `and`, looking inside the user's functions."""
    if isinstance(node, tree.Logical) and node.operator == "and":
        yield from _parts(node.left)
        yield from _parts(node.right)
    elif isinstance(node, tree.Apply):
        parameters = (each.symbol for each in node.symbol.parameters)
        arguments = dict(zip(parameters, node.arguments, strict=True))
        yield from _parts(substituted(node.symbol.body, arguments))
    elif node is not None:
        yield node


def _joins(evaluator: Evaluator, parts: list[tree.Expr], frame: Frame) -> dict[int, _Sides]:
    """Return the evaluated sides of each part that is a join, by its place in the list. An equality
    that has a value only where earlier parts hold is not taken as a join."""
    found = {}
    for place, part in enumerate(parts):
        if isinstance(part, tree.Compare) and part.operator == "==":
            with suppress(SvmError):
                left, right = aligned(*(evaluator.known(e, frame) for e in (part.left, part.right)))
                if left.loops and right.loops and set(left.loops).isdisjoint(right.loops):
                    found[place] = [Value.of(e.known.settled(), e.axes) for e in (left, right)]
    return found


def _turned(sides: _Sides, model: _Sides) -> _Sides | None:
    """Return the sides, swapped if need be so that each is on the same loops as that side of
    `model`. Return None if neither order fits."""
    wanted, ways = [set(each.loops) for each in model], (sides, sides[::-1])
    return next((way for way in ways if [set(each.loops) for each in way] == wanted), None)


def _joined(equalities: list[_Sides]) -> Selection:
    """Select the entries at which all these equalities hold, without forming any other pair. Every
    left side is on the same loops, and so is every right side."""
    left, right = (side.loops for side in equalities[0])
    keys = np.zeros(volume(left) + volume(right), dtype=np.int64)
    for p, q in equalities:
        for column in np.vstack([_by_entry(p, left), _by_entry(q, right)]).T:
            codes = np.unique(column, return_inverse=True)[1]
            keys = np.unique(keys * len(keys) + codes, return_inverse=True)[1]
    first, second = _matches(keys[: volume(left)], keys[volume(left) :])
    places = *np.unravel_index(first, shape_of(left)), *np.unravel_index(second, shape_of(right))
    return Selection.at(left + right, places)


def _by_entry(value: Value, loops: Labels) -> Array:
    """Return the value as a matrix with a row for each entry of the loops."""
    return evaluate(value.known, loops + value.axes).reshape(volume(loops), volume(value.axes))


def _matches(left: Array, right: Array) -> tuple[Array, Array]:
    """Return each pair of places at which the two vectors of keys are equal. The keys number the
    distinct values from 0."""
    kinds = len(left) + len(right)
    reserve(int(np.bincount(left, minlength=kinds) @ np.bincount(right, minlength=kinds)))
    return (Sparse.selecting(left, kinds) @ Sparse.adding(right, kinds)).sparse().nonzero()


@dataclass(frozen=True)
class _Survivors:
    """The entries that have passed the conditions so far. Loops that no condition has tied together
    still have separate labels."""

    changes: dict[Label, Leaf] = field(default_factory=dict)
    labels: Labels = ()

    def then(self, step: Selection) -> _Survivors:
        """Return the entries that also pass this further selection."""
        earlier = {old: at.substituted(step.changes) for old, at in self.changes.items()}
        further = {old: at for old, at in step.changes.items() if old not in self.labels}
        labels = (*minus(self.labels, tuple(step.changes)), step.label)
        return _Survivors({**earlier, **further}, labels)

    def selection(self, loops: Labels) -> Selection:
        """Return all the entries under one label, sorted by these loops and then by any others."""
        collapsed = union(loops, self.changes)
        order = self.labels + minus(loops, tuple(self.changes))
        if not collapsed:
            return Selection(Label(volume(order)), {})
        places = [positions((each,)).substituted(self.changes).flat(order) for each in collapsed]
        ascending = np.lexsort(places[::-1])
        return Selection.at(collapsed, [each[ascending].astype(np.int64) for each in places])
