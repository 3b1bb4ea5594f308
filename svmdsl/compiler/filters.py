"""Filters, applied one part at a time, so that a filter costs what passes it.

An equality between values that share no loop, as in `qid[i] == qid[j]`, is a join, and goes first.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from svmdsl.compiler.arithmetic import EVERYTHING, Selection, aligned
from svmdsl.compiler.joins import Equality, joined
from svmdsl.compiler.known import (
    Known,
    Leaf,
    Substitution,
    evaluate,
    factors,
    substitute,
    substitute_leaf,
)
from svmdsl.compiler.labels import Label, Labels, minus, union, volume
from svmdsl.errors import SvmError
from svmdsl.language import tree

if TYPE_CHECKING:
    from svmdsl.compiler.evaluator import Evaluator, Frame


def passing(
    evaluator: Evaluator,
    condition: tree.Expr | None,
    inside: Known,
    frame: Frame,
    loops: Labels = (),
) -> Selection:
    """The entries that are `inside` their ranges and pass the filter, with `loops` collapsed even
    if it does not use them."""
    parts, passed = list(_parts(condition)), _Survivors()
    while joins := _joins(evaluator, parts, frame):
        first, *_ = equalities = list(joins.values())
        step = joined(equalities)
        parts = [part for part in parts if not (part in joins and joins[part].like(first))]
        passed, frame = passed.then(step), frame.within(step)
    for bound in factors(inside):
        step = passed.where(bound)
        passed, frame = passed.then(step), frame.within(step)
    for part in parts:
        if not frame.skipped:
            test = evaluator.known(part.test, part.frame(evaluator, frame)).known
            step = Selection.where(test, test.labels)
            passed, frame = passed.then(step), frame.within(step)
    return passed.selection(loops) if passed.labels else EVERYTHING


@dataclass(frozen=True, eq=False)
class _Part:
    """One of the conditions that a filter joins with `and`, and the calls that lead to it."""

    test: tree.Expr
    calls: tuple[tree.Apply, ...]

    def frame(self, evaluator: Evaluator, outer: Frame) -> Frame:
        for call in self.calls:
            outer = evaluator.inside(call, outer)
        return outer


def _parts(node: tree.Expr | None, calls: tuple[tree.Apply, ...] = ()) -> Iterator[_Part]:
    if isinstance(node, tree.Logical) and node.operator == "and":
        yield from _parts(node.left, calls)
        yield from _parts(node.right, calls)
    elif isinstance(node, tree.Apply):
        yield from _parts(node.symbol.body, (*calls, node))
    elif node is not None:
        yield _Part(node, calls)


def _joins(evaluator: Evaluator, parts: list[_Part], frame: Frame) -> dict[_Part, Equality]:
    """An equality that has a value only where earlier parts hold is left to wait its turn."""
    found = {}
    for part in parts:
        if isinstance(test := part.test, tree.Compare) and test.operator == "==":
            with suppress(SvmError):
                inner = part.frame(evaluator, frame)
                sides = aligned(
                    evaluator.known(test.left, inner), evaluator.known(test.right, inner)
                )
                if (equality := Equality(*sides)).is_join:
                    found[part] = equality.evaluated()
    return found


@dataclass(frozen=True)
class _Survivors:
    """What has passed so far. Loops that no part of the filter ties together are still apart."""

    changes: Substitution = field(default_factory=dict)
    labels: Labels = ()

    def then(self, step: Selection) -> _Survivors:
        earlier = {
            old: substitute_leaf(at, step.changes) if isinstance(at, Leaf) else at
            for old, at in self.changes.items()
        }
        further = {old: at for old, at in step.changes.items() if old not in self.labels}
        labels = (*minus(self.labels, tuple(step.changes)), step.label)
        return _Survivors({**earlier, **further}, labels)

    def where(self, condition: Known) -> Selection:
        condition = substitute(condition, self.changes)
        return Selection.where(condition, condition.labels)

    def selection(self, loops: Labels) -> Selection:
        """All of them under one label, in the order of these loops and then of any others."""
        collapsed = union(loops, self.changes)
        order = self.labels + minus(loops, tuple(self.changes))
        if not collapsed:
            return Selection(Label(volume(order)), {})
        counters = (Leaf(np.arange(each.size), (each,)) for each in collapsed)
        places = [evaluate(substitute(each, self.changes), order).ravel() for each in counters]
        ascending = np.lexsort(places[::-1])
        return Selection.at(collapsed, [each[ascending].astype(np.int64) for each in places])
