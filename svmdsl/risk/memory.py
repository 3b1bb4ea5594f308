"""The last result of a costly function of one array, which several callers ask for in turn."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from svmdsl.problem import Array

T = TypeVar("T")


class Memory:
    """The last argument and result of each of an object's functions, by name."""

    def __init__(self) -> None:
        self._last: dict[str, tuple[Array, Any]] = {}

    def recall(self, name: str, argument: Array, work: Callable[[Array], T]) -> T:
        """Return `work(argument)`, which the caller must not change."""
        last = self._last.get(name)
        if last is None or not np.array_equal(last[0], argument):
            last = self._last[name] = argument.copy(), work(argument)
        return last[1]
