"""What an atom may ask of the stage that calls it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias, TypeVar

if TYPE_CHECKING:
    from svmdsl.atoms.atom import Atom
    from svmdsl.problem import Expression
    from svmdsl.problem.cones import Cone

Array: TypeAlias = Any
Parts: TypeAlias = "Sequence[tuple[Expression, Array]]"
"""Each argument in array form, with its owners: the entry of the result that each row goes to."""
Numbers: TypeAlias = Sequence[tuple[Array, Array]]
"""Each argument as a number for each row, with its owners."""
V = TypeVar("V", bound="Operand")


class Operand(Protocol):
    @property
    def degree(self) -> int: ...

    @property
    def constant(self) -> float | None: ...

    @property
    def shape(self) -> tuple[int, ...]: ...

    def negated(self: V) -> V: ...


class Builder(Protocol[V]):
    """One call. A reduction runs over its loops if it has any, and else over all the entries."""

    def each(self, atom: Atom, *arguments: V) -> V:
        """The atom, element by element: computed if it is known, and else a new unknown."""

    def across(self, atom: Atom, argument: V) -> V:
        """A reduction by the atom: computed if it is known, and else a new unknown."""

    def root(self, norm: Atom, squares: V) -> V:
        """The norm of the terms that are squared in each entry."""

    def of_squares(self, atom: Atom, squares: V, other: V) -> V:
        """The atom of the terms that are squared in each entry, and of another argument."""

    def affine(self, argument: V) -> V:
        """The same value, with a new unknown in its place if it is quadratic."""

    def positive(self, known: V, fault: str) -> V:
        """The same value, which is refused if it can be seen not to be positive."""

    def not_negative(self, argument: V) -> V:
        """The same value, which the model must then keep from being negative."""

    def total(self, argument: V) -> V: ...

    def mean(self, argument: V) -> V: ...

    def product(self, left: V, right: V) -> V: ...

    def quotient(self, above: V, known: V) -> V: ...

    def ones(self, like: V) -> V: ...


class Epigraph(Protocol):
    """The rows and cones of one helper variable u."""

    u: Expression

    def above(self, part: Expression, owners: Array) -> None:
        """Hold `u[owners] >= part`."""

    def require(self, body: Expression, relation: Literal[">=", "=="] = ">=") -> None:
        """Hold `body >= 0`, or `body == 0`."""

    def cones(self, head: Expression, tails: Parts, kind: Cone | None = None) -> None:
        """Hold each head and the tails that it owns in a cone: by default, `head >= ‖tails‖`."""

    def variable(
        self, size: int | None = None, lower: Array = ..., upper: Array = ...
    ) -> Expression:
        """A further unknown: by default, free and as long as u."""

    def floor(self, part: Expression) -> Array:
        """A lower bound on each row, from the variables' bounds."""


def ones(like: Expression) -> tuple[Expression, Array]:
    """A part that is 1 in each entry."""
    import numpy as np

    return type(like)(np.ones(like.size)), np.arange(like.size)
