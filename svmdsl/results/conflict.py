"""Why a model is infeasible, in constraint names and data rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from svmdsl.problem import Array


@dataclass(frozen=True, eq=False)
class Overlap:
    """A point in the convex hulls of both classes, which no hyperplane can then separate."""

    point: Array
    """In the units of the user's data."""
    rows: Array
    """The rows of the file that make it."""
    weights: Array
    """Each row's share in the point. They add up to 1 within each class."""
    positive: Array
    """Whether each row is of the +1 class."""


@dataclass(frozen=True, eq=False)
class Conflict:
    rows: Mapping[str, list[int]] | None
    """For each constraint that takes part: its data rows, or else its entries, from 1."""
    overlap: Overlap | None
    reason: str
