"""The labels on the axes of a value."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

from svmdsl.problem import Grid


@dataclass(frozen=True, eq=False)
class Label:
    """One use of an axis: a loop's index, or a dimension of a value."""

    size: int
    axis: str | None = None
    start: int = 1

    def fresh(self) -> Label:
        return Label(self.size, self.axis, self.start)


Labels: TypeAlias = tuple[Label, ...]


def union(*groups: Iterable[Label]) -> Labels:
    return tuple(dict.fromkeys(itertools.chain(*groups)))


def minus(labels: Iterable[Label], others: Labels) -> Labels:
    return tuple(label for label in labels if label not in others)


def shape_of(labels: Iterable[Label]) -> tuple[int, ...]:
    return tuple(label.size for label in labels)


def grid_of(labels: Labels) -> Grid:
    axes, starts = tuple(each.axis for each in labels), tuple(each.start for each in labels)
    return Grid(shape_of(labels), axes, starts)


def volume(labels: Iterable[Label]) -> int:
    return math.prod(shape_of(labels))
