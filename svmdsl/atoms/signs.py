"""The signs that a value can take, as a subset of {-1, 0, 1}."""

from __future__ import annotations

from collections.abc import Iterable

Possible = frozenset[int]
ANY, POSITIVE, NOT_NEGATIVE = frozenset({-1, 0, 1}), frozenset({1}), frozenset({0, 1})
NEGATIVE, ZERO = frozenset({-1}), frozenset({0})


def raised(base: Possible, power: int) -> Possible:
    return base if power % 2 else frozenset(map(abs, base))


def multiplied(left: Possible, right: Possible) -> Possible:
    return frozenset(a * b for a in left for b in right)


def added(parts: Iterable[Possible]) -> Possible:
    found = ZERO
    for part in parts:
        pairs = [(a, b) for a in found for b in part]
        found = ANY if any(a * b < 0 for a, b in pairs) else frozenset(a or b for a, b in pairs)
    return found
