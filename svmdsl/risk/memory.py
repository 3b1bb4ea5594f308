"""The last result of a costly function of one array, which several callers ask for in turn."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from svmdsl.problem import Array

T = TypeVar("T")

SAMPLE = 50
"""About so many entries are compared first, which is nearly always enough to tell a new array."""


class Memory:
    """The last argument and result of each of an object's functions, by name."""

    def __init__(self) -> None:
        self._last: dict[str, tuple[Array, Any]] = {}

    def recall(self, name: str, argument: Array, work: Callable[[Array], T]) -> T:
        """Return `work(argument)`, which the caller must not change."""
        last, sample = self._last.get(name), slice(None, None, 1 + len(argument) // SAMPLE)
        is_alike = last and np.array_equal(last[0][sample], argument[sample])
        if not (last and is_alike and np.array_equal(last[0], argument)):
            last = self._last[name] = (kept := argument.copy()), work(kept)
        return last[1]
