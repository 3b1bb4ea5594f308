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


def threads_for(coefficients: int) -> AbstractContextManager[Any]:
    """The limit is the whole process's, so only the main thread sets it. Two threads that each put
    back the limit that they found could leave it at 1 for good."""
    if coefficients >= WORTH_THREADS or threading.current_thread() is not threading.main_thread():
        return nullcontext()
    return _controller().limit(limits=1, user_api="blas")
