"""Labels, which name the axes of the compiler's arrays.

Two arrays line up along a label that they share, as with the subscripts of `einsum`.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass

from svmdsl.errors import SvmError
from svmdsl.problem import Grid


@dataclass(eq=False, slots=True)
class Label:
    """One use of an axis: a loop's index, or a dimension of a value. Labels are compared by
    identity, so two loops over one axis have different labels."""

    size: int
    axis: str | None = None
    start: int = 1
    """The index that the user writes for the first entry."""

    @staticmethod
    def on(axis: object, size: int) -> Label:
        """Return a new label for a declared axis, which may be only a length."""
        return Label(size, axis if isinstance(axis, str) else None)

    def fresh(self) -> Label:
        """Return a new label for the same axis."""
        return Label(self.size, self.axis, self.start)


Labels = tuple[Label, ...]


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


def common_label(labels: Labels) -> Label:
    """Return a new label to stand for all of these, or raise an error if their lengths differ."""
    sizes = list(dict.fromkeys(shape_of(labels)))
    if len(sizes) > 1:
        named = ", ".join(f"{each.axis} is {each.size}" for each in labels if each.axis)
        raise SvmError(f"lengths {sizes[0]} and {sizes[1]} do not match", label=named or None)
    return next((label for label in labels if label.axis), labels[0]).fresh()
