"""Keeping small problems on one thread, and sharing large jobs among several.

NumPy and SciPy each bring a BLAS whose idle threads spin. On small matrices they gain nothing, and
when the cores are busy, as in a parallel study, they make a solve ten times slower or worse.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

WORTH_THREADS = 4_000_000
"""Coefficients."""

WORTH_POOL = 1_000_000
"""Coefficients, or about a millisecond's work. A pool's threads do not spin."""

T = TypeVar("T")

_workers: ContextVar[int] = ContextVar("workers", default=0)


@cache
def _controller() -> Any:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def threads_for(coefficients: int) -> AbstractContextManager[Any]:
    """The limit is the whole process's, so only the main thread sets it. Two threads that each put
    back the limit that they found could leave it at 1 for good."""
    if coefficients >= WORTH_THREADS or threading.current_thread() is not threading.main_thread():
        return nullcontext()
    return _controller().limit(limits=1, user_api="blas")


@contextmanager
def pooled_threads() -> Iterator[int]:
    """Within this, the threads that BLAS may use go to `for_each`, and BLAS keeps to one. Its own
    would spin after every call, on the cores that the tasks need. It gives their number."""
    if workers := _workers.get():
        yield workers
        return
    workers = 1
    if threading.current_thread() is threading.main_thread():
        libraries = _controller().select(user_api="blas").lib_controllers
        workers = min((each.num_threads or 1 for each in libraries), default=1)
    token = _workers.set(workers)
    try:
        with threads_for(0):
            yield workers
    finally:
        _workers.reset(token)


def for_each(task: Callable[[T], None], parts: Sequence[T], coefficients: int) -> None:
    """Run short tasks on as many threads as BLAS may use, with BLAS on one in each. That puts
    NumPy's other functions on every core too. An error or Ctrl-C cancels those not yet begun."""
    with pooled_threads() as workers:
        if min(workers, len(parts)) <= 1 or coefficients < WORTH_POOL:
            for part in parts:
                task(part)
            return
        with ThreadPoolExecutor(min(workers, len(parts))) as pool:
            try:
                list(pool.map(task, parts))
            finally:
                pool.shutdown(cancel_futures=True)
