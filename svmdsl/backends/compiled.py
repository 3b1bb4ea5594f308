"""The one way that an inner loop is compiled, with Numba.

Importing this imports Numba, and importing a module of loops compiles them or reads them from the
cache. So a backend names that module in its `modules` and imports it nowhere else at the top: it is
then loaded only for a problem that needs it, and before the clock starts.

Nothing can interrupt a loop, so each call must be short, with the deadline read in Python between
calls. The backend `stops_by_itself`, since a child process would compile every loop again.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from svmdsl import progress

Function = TypeVar("Function", bound=Callable[..., Any])

ARITHMETIC = {"reassoc", "contract", "nsz", "arcp"}
"""What lets a sum be vectorised. Infinities and NaN keep their meaning."""

OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": ARITHMETIC}


def loop(*signatures: str) -> Callable[[Function], Function]:
    """Compile now, for these types alone, as `"f8(f8[::1], i8)"`, so that no call compiles.

    The loop releases the GIL. Numba keeps it beside the source or else in the user's cache folder.
    """

    def compiled(function: Function) -> Function:
        progress.report("compiling the inner loops, which is slow only the first time")
        try:
            found = numba.njit(list(signatures), cache=True, **OPTIONS)(function)
        except (RuntimeError, OSError):  # there is no folder to write to, or the disk is full
            found = numba.njit(list(signatures), **OPTIONS)(function)
        return cast(Function, found)

    return compiled


def inlined(function: Function) -> Function:
    """A part of the loops in its own file, whose changes are all that renew their cache."""
    return numba.njit(inline="always", **OPTIONS)(function)
