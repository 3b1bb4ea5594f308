"""What an atom may ask of the stage that calls it.

An atom takes NumPy and the cones from here. They are imported when first used, so that `check`
does not wait for them.
"""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias, TypeVar


class _Lazy:
    """A module that is imported when one of its names is first asked for."""

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return vars(self).setdefault(name, getattr(import_module(self._module), name))


if TYPE_CHECKING:
    import numpy as np

    from svmdsl.atoms.atom import Atom
    from svmdsl.problem import Expression, cones
else:
    np, cones = _Lazy("numpy"), _Lazy("svmdsl.problem.cones")

Array: TypeAlias = Any
Parts: TypeAlias = "Sequence[tuple[Expression, Array]]"
"""Each argument in array form, with its owners: the entry of the result that each row goes to."""
Numbers: TypeAlias = Sequence[tuple[Array, Array]]
"""Each argument as a number for each row, with its owners."""
V = TypeVar("V", bound="Operand")


class Operand(Protocol):
    """A value as a `Builder` holds it. `constant` is set if the value is one known number."""

    @property
    def degree(self) -> int: ...

    @property
    def constant(self) -> float | None: ...

    @property
    def shape(self) -> tuple[int, ...]: ...

    def negated(self: V) -> V: ...


class Builder(Protocol[V]):
    """The operations from which an atom builds one call.

    A reduction runs over the call's loops if it has any, and otherwise over all the entries.
    """

    def each(self, atom: Atom, *arguments: V) -> V:
        """Apply the atom element by element. An unknown argument gives a new unknown."""

    def across(self, atom: Atom, argument: V, *known: V) -> V:
        """Reduce the argument by the atom, which may take further `known` numbers. An unknown
        argument gives a new unknown."""

    def whole(self, atom: Atom, array: V, *numbers: V) -> V:
        """Compute the atom's `value` on the whole of a known vector or matrix."""

    def symmetric(self, matrix: V, user: str) -> V:
        """Return the matrix, or refuse it if it is not affine and symmetric, as `user` needs."""

    def root(self, norm: Atom, squares: V) -> V:
        """Return the root of a sum of squares, as the norm of what is squared."""

    def of_squares(self, atom: Atom, squares: V, other: V) -> V:
        """Apply the atom to what is squared in a sum of squares, and to another argument."""

    def affine(self, argument: V) -> V:
        """Return the argument, or a new unknown that stands for it if it is quadratic."""

    def positive(self, known: V, fault: str) -> V:
        """Return a known value, or refuse it with `fault` if it can be seen not to be positive."""

    def not_negative(self, argument: V) -> V:
        """Return the argument, and require the model to keep it at 0 or more."""

    def total(self, argument: V) -> V: ...

    def mean(self, argument: V) -> V: ...

    def product(self, left: V, right: V) -> V: ...

    def quotient(self, above: V, known: V) -> V: ...

    def ones(self, like: V) -> V: ...


class Epigraph(Protocol):
    """The rows and cones of one helper variable u."""

    u: Expression
    exact: bool
    """Whether the model gains from a larger u."""

    def above(self, part: Expression, owners: Array) -> None:
        """Hold `u[owners] >= part`."""

    def require(self, body: Expression, relation: Literal[">=", "=="] = ">=") -> None:
        """Hold `body >= 0`, or `body == 0`."""

    def cones(self, head: Expression, tails: Parts, kind: Any = None) -> None:
        """Hold each head and the tails that it owns in a cone: by default, `head >= ‖tails‖`."""

    def variable(
        self, size: int | None = None, lower: Array = ..., upper: Array = ...
    ) -> Expression:
        """Add a further unknown, which by default is free and as long as u."""

    def floor(self, part: Expression) -> Array:
        """Return a lower bound on each row, from the variables' bounds."""


def ones(like: Expression) -> tuple[Expression, Array]:
    """Return a part that is 1 in each entry."""
    return type(like)(np.ones(like.size)), np.arange(like.size)
