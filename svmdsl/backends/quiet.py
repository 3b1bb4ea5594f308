"""Keeping Pyomo's warnings about our own calls out of the caller's log."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def unlogged(logger: str) -> Iterator[None]:
    """Drop what this thread, and no other, gives to that logger."""
    thread = threading.get_ident()

    def from_another(_: logging.LogRecord) -> bool:
        return threading.get_ident() != thread

    logging.getLogger(logger).addFilter(from_another)
    try:
        yield
    finally:
        logging.getLogger(logger).removeFilter(from_another)
