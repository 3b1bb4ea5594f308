"""Keeping small problems on one thread.

NumPy and SciPy each bring a BLAS whose idle threads spin. On small matrices they gain nothing, and
when the cores are busy, as in a parallel study, they make a solve ten times slower or worse.
"""

from __future__ import annotations

import threading
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

WORTH_THREADS = 4_000_000
"""Coefficients."""


@cache
def _controller() -> Any:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


class _OneThread:
    """The limit is the whole process's, so of solves that overlap, only the last may lift it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._solves = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._solves:
                self._limit = _controller().limit(limits=1, user_api="blas")
            self._solves += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._solves -= 1
            if not self._solves:
                self._limit.restore_original_limits()


_ONE_THREAD = _OneThread()


def threads_for(coefficients: int) -> AbstractContextManager[Any]:
    return nullcontext() if coefficients >= WORTH_THREADS else _ONE_THREAD
