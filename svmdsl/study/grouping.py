"""Putting things in groups, in the order in which each group is first met, and choosing a few."""

from collections.abc import Callable, Iterable, Sequence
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


def evenly(items: Sequence[T], most: int) -> list[T]:
    """Take at most so many items, evenly spread from the first to the last."""
    size = min(most, len(items))
    return [items[round(k * (len(items) - 1) / max(1, size - 1))] for k in range(size)]
