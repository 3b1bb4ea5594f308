"""Where a solver's printing goes. Some comes from C whatever the solver's options say."""

from __future__ import annotations

import ctypes
import logging
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

_ONE_AT_A_TIME = threading.RLock()


def send_to(path: Path) -> None:
    """From now on, all that this process prints or Pyomo logs goes to a file. For a child."""
    global _ONE_AT_A_TIME
    _ONE_AT_A_TIME = threading.RLock()
    file = os.open(path, os.O_WRONLY | os.O_APPEND)
    for descriptor in (1, 2):
        os.dup2(file, descriptor)
    sys.stdout, sys.stderr = (
        open(descriptor, "w", buffering=1, encoding="utf-8", closefd=False)  # noqa: SIM115
        for descriptor in (1, 2)
    )
    logger = logging.getLogger("pyomo")
    logger.handlers, logger.propagate = [logging.StreamHandler(sys.stderr)], False
    keep_pyomos_lock_local()


def keep_pyomos_lock_local() -> None:
    """Pyomo shares this lock between processes, and one may be killed while it holds it."""
    if dependencies := sys.modules.get("pyomo.common.dependencies"):
        vars(dependencies)["capture_output_lock"] = threading.Lock()


def flush() -> None:
    """Write out what C's streams hold."""
    _c_library().fflush(None)


@contextmanager
def silence() -> Iterator[None]:
    """Drop what C code prints and Pyomo logs, for the length of a short solve."""
    logger = logging.getLogger("pyomo")
    with _ONE_AT_A_TIME, open(os.devnull, "wb") as nowhere:
        flush()
        level, saved = logger.level, {each: os.dup(each) for each in (1, 2)}
        try:
            logger.setLevel(logging.CRITICAL)
            for descriptor in saved:
                os.dup2(nowhere.fileno(), descriptor)
            yield
        finally:
            flush()
            for descriptor, copy in saved.items():
                os.dup2(copy, descriptor)
                os.close(copy)
            logger.setLevel(level)


@cache
def _c_library() -> ctypes.CDLL:
    return ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
