"""Where a solver's log goes."""

from __future__ import annotations

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def solver_log(verbose: bool) -> Iterator[None]:
    """Send all that Pyomo logs and a solver prints to standard error if verbose, else nowhere.

    Solvers print some things from C whatever their options say, so the file descriptors are caught.
    """
    from pyomo.common.log import LoggingIntercept
    from pyomo.common.tee import capture_output

    with (
        capture_output(sys.stderr if verbose else io.StringIO(), capture_fd=True),
        LoggingIntercept(sys.stderr, "pyomo"),
    ):
        yield
