"""Putting things in groups, in the order in which each group is first met."""

from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")
K = TypeVar("K")


def tagged(items: Iterable[T], tags: Callable[[T], Iterable[K]]) -> dict[K, list[T]]:
    """Map each tag to the items that have it. An item may have any number of tags."""
    found: dict[K, list[T]] = {}
    for item in items:
        for tag in dict.fromkeys(tags(item)):
            found.setdefault(tag, []).append(item)
    return found


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    """Map each key to the items that have it."""
    return tagged(items, lambda item: [key(item)])
