"""Fields of a dataclass that are worked out when they are first read."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, Generic, Self, TypeVar

T = TypeVar("T")


class Lazy(Generic[T]):
    """A field that is given either its value, or a function of no arguments that returns it.

    The function is called once, and is then dropped with all that it refers to.
    """

    def __init__(self, default: T | Callable[[], T]) -> None:
        self._default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, holder: object, owner: type | None = None) -> T:
        value: Any = self._default if holder is None else vars(holder)[self._name]
        if holder is not None and callable(value):
            value = vars(holder)[self._name] = value()
        return value

    def __set__(self, holder: object, value: T | Callable[[], T]) -> None:
        vars(holder)[self._name] = value


@dataclass(frozen=True, eq=False, repr=False)
class LazyParts:
    """The base of a dataclass that has `Lazy` fields."""

    def with_parts(self, **changes: Any) -> Self:
        """Return a changed copy. Unlike `dataclasses.replace`, this works out no lazy field, and
        keeps every cached property."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), **changes)
        return other

    def settled(self) -> Self:
        """Work out every field, so that this object holds nothing but their values. Return it."""
        for each in fields(self):
            value = getattr(self, each.name)
            for part in value if isinstance(value, tuple) else [value]:
                if isinstance(part, LazyParts):
                    part.settled()
        return self

    def __getstate__(self) -> dict[str, Any]:
        return vars(self.settled())
