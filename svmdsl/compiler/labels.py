"""Labels, which name the axes of the compiler's arrays.

Two arrays line up along a label that they share, as with the subscripts of `einsum`.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

from svmdsl.problem import Grid


@dataclass(eq=False, slots=True)
class Label:
    """One use of an axis: a loop's index, or a dimension of a value. Labels are compared by
    identity, so two loops over one axis have different labels."""

    size: int
    axis: str | None = None
    start: int = 1
    """The index that the user writes for the first entry."""

    def fresh(self) -> Label:
        """Return a new label for the same axis."""
        return Label(self.size, self.axis, self.start)


Labels: TypeAlias = tuple[Label, ...]


def union(*groups: Iterable[Label]) -> Labels:
    """Return each label of these groups once, in the order of first appearance."""
    return tuple(dict.fromkeys(itertools.chain(*groups)))


def minus(labels: Iterable[Label], others: Labels) -> Labels:
    """Return the labels that are not among `others`."""
    return tuple([label for label in labels if label not in others])


def shape_of(labels: Iterable[Label]) -> tuple[int, ...]:
    return tuple([label.size for label in labels])


def grid_of(labels: Labels) -> Grid:
    """Return the grid that has an axis for each label."""
    axes, starts = tuple(each.axis for each in labels), tuple(each.start for each in labels)
    return Grid(shape_of(labels), axes, starts)


def volume(labels: Iterable[Label]) -> int:
    """Return the number of entries in an array over these labels."""
    return math.prod([label.size for label in labels])
