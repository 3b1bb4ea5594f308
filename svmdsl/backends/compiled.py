"""The one way that an inner loop is compiled, with Numba.

Importing this imports Numba, and importing a module of loops compiles them or reads them from the
cache. So a backend names that module in its `modules` and imports it nowhere else at the top: it is
then loaded only for a problem that needs it, and before the clock starts.

Nothing can interrupt a loop, so each call must be short, with the deadline read in Python between
calls. It is not run in a child process, which would have to load every loop again.

Where Numba is missing or broken, importing this raises ImportError, and another solver must answer.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from svmdsl import progress

try:
    import numba
    from llvmlite import ir
except Exception as error:  # Its compiler, LLVM, fails to load with an OSError.
    raise ImportError(f"Numba cannot be loaded: {error}") from error

Function = TypeVar("Function", bound=Callable[..., Any])

ARITHMETIC = {"reassoc", "contract", "nsz", "arcp"}
"""The options that let a sum be vectorised. Infinities and NaN keep their meaning."""

OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": ARITHMETIC}


def loop(*signatures: str) -> Callable[[Function], Function]:
    """Compile now, for these types alone, as `"f8(f8[::1], i8)"`, so that no call compiles.

    The loop releases the GIL. Numba keeps it beside the source or else in the user's cache folder.
    """

    def compiled(function: Function) -> Function:
        progress.report("compiling the inner loops, which is slow only the first time")
        with suppress(Exception):
            return cast(Function, numba.njit(list(signatures), cache=True, **OPTIONS)(function))
        with suppress(Exception):  # A file in the cache may be damaged. `recompile` empties it.
            numba.njit(cache=True, **OPTIONS)(function).recompile()
            return cast(Function, numba.njit(list(signatures), cache=True, **OPTIONS)(function))
        # There is no folder to write to, or the disk is full.
        return cast(Function, numba.njit(list(signatures), **OPTIONS)(function))

    return compiled


def inlined(function: Function) -> Function:
    """Compile a function into the loops that call it. It must be in their file, since only a
    change to that file renews their cache."""
    return numba.njit(inline="always", **OPTIONS)(function)


@cast(Callable[..., Any], numba.extending.intrinsic)
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """In a loop, have the processor begin to fetch this entry of a contiguous array, counted as if
    the array were flat. It changes no result, and an index out of range is harmless."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        entry = builder.gep(context.make_array(array)(context, builder, values[0]).data, values[1:])
        arguments = entry, *map(ir.IntType(32), (0, 3, 1))  # Data to read, in the nearest cache
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in arguments])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", [entry.type], kind), arguments
        )

    return numba.void(array, index), generate
