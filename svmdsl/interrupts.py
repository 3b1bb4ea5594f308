"""Ctrl-C and SIGTERM, held back to a moment when it is safe to act on them.

An exception that a signal raises just anywhere can be lost in the hooks that run at a fork, be
taken for a solver's failure, or skip a step of tidying up.
"""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def held() -> Iterator[Callable[[], None]]:
    """Run the signals' handlers only at the end, or when the function given is called."""
    handlers: dict[int, Any] = {}
    waiting: dict[int, Any] = {}

    def deliver() -> None:
        while waiting:
            number, frame = waiting.popitem()
            handlers[number](number, frame)

    try:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if callable(handler := signal.getsignal(number)):
                    handlers[number] = handler
                    signal.signal(number, waiting.__setitem__)
        yield deliver
    finally:
        for each, handler in handlers.items():
            signal.signal(each, handler)
        deliver()
