"""The signs that a value can take, as a subset of {-1, 0, 1}."""

Possible = frozenset[int]
ANY, POSITIVE, NOT_NEGATIVE = frozenset({-1, 0, 1}), frozenset({1}), frozenset({0, 1})
NEGATIVE, ZERO = frozenset({-1}), frozenset({0})


def multiplied(left: Possible, right: Possible) -> Possible:
    """Return the signs that a product can take."""
    return frozenset(a * b for a in left for b in right)
