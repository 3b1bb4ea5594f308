"""Ctrl-C, held back to a moment when it is safe.

Raised just anywhere, it is lost in the hooks that run at a fork, or skips a step of tidying up.
"""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def held() -> Iterator[Callable[[], None]]:
    """Ctrl-C takes effect only at the end, or when the function that this gives is called."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield lambda: None
        return
    waiting: list[Any] = []

    def deliver() -> None:
        if waiting:
            frame = waiting.pop()
            waiting.clear()
            handler(signal.SIGINT, frame)

    signal.signal(signal.SIGINT, lambda _, frame: waiting.append(frame))
    try:
        yield deliver
    finally:
        signal.signal(signal.SIGINT, handler)
        deliver()
