"""Keeping small problems on one thread, and sharing large jobs among several.

NumPy and SciPy each bring a BLAS whose idle threads spin. On small matrices they gain nothing, and
when the cores are busy, as in a parallel study, they make a solve ten times slower or worse.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, NamedTuple, TypeVar

WORTH_THREADS = 4_000_000
"""The number of coefficients from which BLAS gains by threads."""

WORTH_POOL = 200_000
"""The number of coefficients, about half a millisecond's work, from which a pool gains. Its threads
do not spin."""

T = TypeVar("T")


class _Team(NamedTuple):
    """The threads among which `for_each` shares its tasks."""

    size: int
    pool: ThreadPoolExecutor
    """The team's other threads. The thread that made the team works beside them."""


_team: ContextVar[_Team | None] = ContextVar("team", default=None)


@cache
def _libraries() -> list[Any]:
    """Return the controller of each BLAS that is loaded."""
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


def _cores() -> int:
    """Return the number of threads to use where no BLAS can be asked, as Apple's Accelerate cannot.
    That is every core, unless Accelerate's own variable sets a limit, as it does in the workers of
    a parallel study."""
    limit = os.environ.get("VECLIB_MAXIMUM_THREADS", "")
    return (int(limit) if limit.isdecimal() else os.cpu_count()) or 1


@contextmanager
def threads_for(coefficients: int) -> Iterator[None]:
    """Keep BLAS to one thread if the problem is small.

    The limit is the whole process's, so only the main thread sets it. Two threads that each put
    back the limit that they found could leave it at 1 for good.
    """
    applies = coefficients < WORTH_THREADS and threading.current_thread() is threading.main_thread()
    found = [
        (each, n) for each in (_libraries() if applies else ()) if (n := each.num_threads) != 1
    ]
    try:
        for library, _ in found:
            library.set_num_threads(1)
        yield
    finally:
        for library, before in found:
            library.set_num_threads(before)


@contextmanager
def pooled_threads() -> Iterator[_Team]:
    """Open a context in which `for_each` has as many threads as BLAS may use, and BLAS keeps to
    one. Otherwise the threads of BLAS would spin after every call, on the cores that the tasks
    need."""
    if team := _team.get():
        yield team
        return
    size = 1
    if threading.current_thread() is threading.main_thread():
        # SCS brings a BLAS that is built for one thread, which says nothing of the limit.
        size = max((each.num_threads or 1 for each in _libraries()), default=0) or _cores()
    with threads_for(0), ThreadPoolExecutor(max(1, size - 1)) as pool:
        token = _team.set(team := _Team(size, pool))
        try:
            yield team
        finally:
            _team.reset(token)


def for_each(task: Callable[[T], None], parts: Sequence[T], coefficients: int) -> None:
    """Run the task on each part, on as many threads as BLAS may use. Unlike the threads of BLAS,
    these also share out NumPy's other functions. `coefficients` is the size of the whole job. An
    error or Ctrl-C cancels the parts that have not begun."""
    waiting = list(parts)
    turns = iter(waiting)

    def work() -> None:
        try:
            for part in turns:
                task(part)
        finally:
            waiting.clear()

    if coefficients < WORTH_POOL or len(parts) < 2:
        with threads_for(0):
            return work()
    with pooled_threads() as team:
        others = min(team.size, len(parts)) - 1
        helping = [team.pool.submit(work) for _ in range(others)]
        try:
            work()
        finally:
            for each in helping:
                if not each.cancel():
                    each.result()
