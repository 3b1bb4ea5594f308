"""Reports of how far a long job has got. They go to a listener, and are dropped with none."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

Listener: TypeAlias = Callable[[str, float | None], None]
"""A function of what is being done, and of the share that is done if that is known."""

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report(doing: str, share: float | None = None) -> None:
    """Tell the listener what is being done, and what share of it is done."""
    if hear := _listener.get():
        hear(doing, share)


def listener() -> Listener:
    """Give the listener, for reports from another thread."""
    return _listener.get() or (lambda doing, share: None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send the reports that are made inside the block to this listener."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
