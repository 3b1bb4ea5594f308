"""The entries at which two known values agree, found by sorting and with no other pair formed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from svmdsl.compiler.arithmetic import Selection
from svmdsl.compiler.known import evaluate, settled
from svmdsl.compiler.labels import Labels, minus, shape_of, volume
from svmdsl.compiler.values import Value
from svmdsl.problem import Array
from svmdsl.problem.limits import reserve


@dataclass(frozen=True)
class Equality:
    """Two known values over the same axes, which are to agree in every entry."""

    left: Value
    right: Value

    @property
    def loops(self) -> tuple[Labels, Labels]:
        return minus(self.left.labels, self.left.axes), minus(self.right.labels, self.right.axes)

    @property
    def is_join(self) -> bool:
        left, right = self.loops
        return bool(left and right) and set(left).isdisjoint(right)

    def evaluated(self) -> Equality:
        return Equality(*(Value.of(settled(e.known), e.axes) for e in (self.left, self.right)))

    def like(self, other: Equality) -> Equality | None:
        """The same, with its sides on the loops of the other's, if they can be."""
        wanted = [*map(set, other.loops)]
        ways = self, Equality(self.right, self.left)
        return next((each for each in ways if [*map(set, each.loops)] == wanted), None)


def joined(equalities: Sequence[Equality]) -> Selection:
    """The entries at which the first equality holds, and all others between the same loops."""
    left, right = equalities[0].loops
    keys = np.zeros(volume(left) + volume(right), dtype=np.int64)
    for each in filter(None, (each.like(equalities[0]) for each in equalities)):
        columns = np.vstack([_by_entry(each.left, left), _by_entry(each.right, right)])
        for column in columns.T:
            codes = np.unique(column, return_inverse=True)[1]
            keys = np.unique(keys * len(keys) + codes, return_inverse=True)[1]
    first, second = _matches(keys[: volume(left)], keys[volume(left) :])
    places = *np.unravel_index(first, shape_of(left)), *np.unravel_index(second, shape_of(right))
    return Selection.at(left + right, places)


def _by_entry(value: Value, loops: Labels) -> Array:
    return evaluate(value.known, loops + value.axes).reshape(volume(loops), volume(value.axes))


def _matches(left: Array, right: Array) -> tuple[Array, Array]:
    """Each pair of places with equal keys, in order."""
    order = np.argsort(right, kind="stable")
    starts, ends = (np.searchsorted(right[order], left, side) for side in ("left", "right"))
    counts = ends - starts
    reserve(int(counts.sum()))
    first = np.repeat(np.arange(len(left)), counts)
    return first, order[np.arange(len(first)) + (ends - counts.cumsum())[first]]
