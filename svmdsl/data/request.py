"""What a model asks of its data."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self


@dataclass(frozen=True)
class Wanted:
    """One `data` statement. It is optional when the model file holds a default.

    An axis is a length or a name. A computed length counts as a name here, and is checked when the
    model is bound. `categories` is the new axis that a vector's categories form, if they do.
    """

    name: str
    axes: tuple[str | int, ...]
    optional: bool = False
    categories: str | None = None
    row_axes: tuple[str | int, ...] = ()
    """The axes of one example, if that is itself a matrix. It is held as one row of features."""

    def flattened(self) -> Self:
        """Join the axes of one example into one axis of features."""
        if len(self.axes) <= 2:
            return self
        rows, *rest = self.axes
        return replace(self, axes=(rows, " × ".join(map(str, rest))), row_axes=tuple(rest))

    @property
    def declared_axes(self) -> tuple[str | int, ...]:
        return (self.axes[0], *self.row_axes) if self.row_axes else self.axes

    @property
    def is_square(self) -> bool:
        return len(self.axes) == 2 and self.axes[0] == self.axes[1]


@dataclass(frozen=True)
class Request:
    """A model's `data` statements, which of them is the target, and what the target holds.

    The classes are `ordered` if the model depends on which comes before which. With
    `unlabelled`, a row may have no label, and its code is then 0. `arguments` are the further
    vectors that the decision reads from new rows, and `scored` what else scoring them reads.
    """

    arrays: tuple[Wanted, ...]
    target: str | None = None
    labels: Literal["binary", "classes", "values"] | None = None
    ordered: bool = False
    unlabelled: bool = False
    arguments: tuple[str, ...] = ()
    scored: tuple[str, ...] = ()

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(wanted.name for wanted in self.arrays)

    @cached_property
    def matrix(self) -> Wanted | None:
        """The array that takes the feature columns."""
        matrices = [w for w in self.arrays if len(w.axes) == 2 and w.name != self.target]
        return min(matrices, key=lambda w: (not w.row_axes, w.optional), default=None)

    @cached_property
    def takes_gram(self) -> bool:
        """Whether the matrix has a column for each training row."""
        return self.matrix is not None and self.matrix.is_square

    @cached_property
    def label(self) -> Wanted | None:
        """The array that takes the label column."""
        return next((w for w in self.arrays if w.name == self.target and len(w.axes) == 1), None)

    @cached_property
    def others(self) -> tuple[Wanted, ...]:
        return tuple(w for w in self.arrays if w not in (self.matrix, self.label))

    @cached_property
    def shared(self) -> frozenset[str]:
        """The names of the arrays that are not over the rows."""
        return frozenset(w.name for w in self.arrays if w.axes[:1] != (self.row_axis,))

    @cached_property
    def categorical(self) -> tuple[Wanted, ...]:
        return tuple(w for w in self.others if w.categories)

    @cached_property
    def row_axis(self) -> str | int | None:
        first = self.matrix or self.label
        return first.axes[0] if first else None

    @cached_property
    def per_row(self) -> tuple[Wanted, ...]:
        """The other vectors that a table's columns can fill."""
        axis = self.row_axis
        return tuple(w for w in self.others if len(w.axes) == 1 and axis in (None, w.axes[0]))
