"""What a model asks for, and what the user says about the data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import Literal

ColumnRef = str | int
"""A column's name, or its number from 1."""


@dataclass(frozen=True)
class Wanted:
    """One `data` statement. It is optional when the model file holds a default."""

    name: str
    axes: tuple[str | int, ...]
    optional: bool = False


@dataclass(frozen=True)
class Request:
    """A model's `data` statements, which of them is the target, and what the target holds."""

    arrays: tuple[Wanted, ...]
    target: str | None = None
    labels: Literal["binary", "classes", "values"] | None = None

    @property
    def matrix(self) -> Wanted | None:
        """The array that takes the feature columns."""
        matrices = [w for w in self.arrays if len(w.axes) == 2 and w.name != self.target]
        return min(matrices, key=lambda w: w.optional, default=None)

    @property
    def label(self) -> Wanted | None:
        """The array that takes the label column."""
        return next((w for w in self.arrays if w.name == self.target and len(w.axes) == 1), None)

    @property
    def others(self) -> tuple[Wanted, ...]:
        return tuple(w for w in self.arrays if w not in (self.matrix, self.label))

    @property
    def row_axis(self) -> str | int | None:
        first = self.matrix or self.label
        return first.axes[0] if first else None

    @property
    def per_row(self) -> tuple[Wanted, ...]:
        """The other vectors that a table's columns can fill."""
        axis = self.row_axis
        return tuple(w for w in self.others if len(w.axes) == 1 and axis in (None, w.axes[0]))


@dataclass(frozen=True)
class DataOptions:
    """The command line's data options. `header` is None to judge from the first row."""

    label: ColumnRef | None = None
    positive: object = None
    classes: Sequence[object] = ()
    drop: Sequence[ColumnRef] = ()
    drop_missing: bool = False
    features: Sequence[ColumnRef] = ()
    standardize: bool = False
    columns: Mapping[str, ColumnRef] = field(default_factory=dict)
    arrays: Mapping[str, str | PathLike[str]] = field(default_factory=dict)
    encoding: str | None = None
    header: bool | None = None
    sheet: str | int | None = None

    def __post_init__(self) -> None:
        for name in ("classes", "drop", "features"):
            given = getattr(self, name)
            items = () if given is None else (given,) if isinstance(given, str | int) else given
            object.__setattr__(self, name, tuple(items))
        for name in ("columns", "arrays"):
            object.__setattr__(self, name, dict(getattr(self, name) or {}))
