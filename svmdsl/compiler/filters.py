"""The filters of loops. Their conditions are applied one at a time, so that the cost follows the
number of entries that pass.

An equality between values that share no loop, as in `qid[i] == qid[j]`, is a join, and goes first.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from svmdsl.compiler.arithmetic import EVERYTHING, Selection, aligned
from svmdsl.compiler.known import Known, Leaf, positions
from svmdsl.compiler.labels import Label, Labels, minus, shape_of, union, volume
from svmdsl.compiler.values import Value
from svmdsl.errors import SvmError
from svmdsl.language import tree
from svmdsl.language.spellings.applications import operands
from svmdsl.problem import Sparse
from svmdsl.problem.limits import reserve

if TYPE_CHECKING:
    from svmdsl.compiler.evaluator import Evaluator, Frame


def passing(
    evaluator: Evaluator, test: tree.Expr | None, inside: Known, frame: Frame, loops: Labels = ()
) -> Selection:
    """Select the entries that lie `inside` their ranges and pass the test. The labels `loops`
    are collapsed even if the condition does not use them."""
    parts, passed = operands(test, "and"), _Survivors(frame)
    while joins := _joins(evaluator, parts, passed.frame):
        passed.narrow(_joined(list(joins.values())))
        parts = [part for place, part in enumerate(parts) if place not in joins]
    for bound in inside.factors():
        passed.narrow(Selection.where(bound.substituted(passed.changes)))
    for part in parts:
        if not passed.frame.skipped:
            passed.narrow(Selection.where(evaluator.known(part, passed.frame).known))
    return passed.selection(loops) if passed.labels else EVERYTHING


def _joins(evaluator: Evaluator, parts: list[tree.Expr], frame: Frame) -> dict[int, list[Value]]:
    """Return the sides of the first join, and of each other join between the same loops, by their
    places in the list. The sides are turned to match those of the first. An equality that has a
    value only where earlier parts hold is not taken as a join."""
    found: dict[int, list[Value]] = {}
    for place, part in enumerate(parts):
        if isinstance(part, tree.Compare) and part.operator == "==":
            with suppress(SvmError):
                p, q = aligned(*(evaluator.known(e, frame) for e in (part.left, part.right)))
                is_join = p.loops and q.loops and set(p.loops).isdisjoint(q.loops)
                wanted = [set(each.loops) for each in next(iter(found.values()), (p, q))]
                for sides in ((p, q), (q, p)):
                    if is_join and [set(each.loops) for each in sides] == wanted:
                        found[place] = [Value.of(e.known.settled(), e.axes) for e in sides]
    return found


def _joined(equalities: list[list[Value]]) -> Selection:
    """Select the entries at which all these equalities hold, without forming any other pair. Every
    left side is on the same loops, and so is every right side."""
    left, right = (side.loops for side in equalities[0])
    count = volume(left) + volume(right)
    keys = np.zeros(count, dtype=np.int64)
    for p, q in equalities:
        both = np.concatenate([p.known.flat(left + p.axes), q.known.flat(right + q.axes)])
        for column in both.reshape(count, volume(p.axes)).T:
            codes = np.unique(column, return_inverse=True)[1]
            keys = np.unique(keys * count + codes, return_inverse=True)[1]
    ours, theirs = np.split(keys, [volume(left)])
    reserve(int(np.bincount(ours, minlength=count) @ np.bincount(theirs, minlength=count)))
    first, second = (
        (Sparse.selecting(ours, count) @ Sparse.adding(theirs, count)).sparse().nonzero()
    )
    places = *np.unravel_index(first, shape_of(left)), *np.unravel_index(second, shape_of(right))
    return Selection.at(left + right, places)


@dataclass
class _Survivors:
    """The entries that have passed the conditions so far. Loops that no condition has tied together
    still have separate labels."""

    frame: Frame
    changes: dict[Label, Leaf] = field(default_factory=dict)
    labels: Labels = ()

    def narrow(self, step: Selection) -> None:
        """Keep only the entries that also pass this further selection."""
        earlier = {old: at.substituted(step.changes) for old, at in self.changes.items()}
        further = {old: at for old, at in step.changes.items() if old not in self.labels}
        self.frame, self.changes = self.frame.within(step), earlier | further
        self.labels = (*minus(self.labels, tuple(step.changes)), step.label)

    def selection(self, loops: Labels) -> Selection:
        """Return all the entries under one label, sorted by these loops and then by any others."""
        collapsed = union(loops, self.changes)
        order = self.labels + minus(loops, tuple(self.changes))
        if not collapsed:
            return Selection(Label(volume(order)), {})
        places = [positions((each,)).substituted(self.changes).flat(order) for each in collapsed]
        ascending = np.lexsort(places[::-1])
        return Selection.at(collapsed, [each[ascending].astype(np.int64) for each in places])
