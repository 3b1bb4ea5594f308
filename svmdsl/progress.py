"""How far a long job has got, for whoever listens. With no listener, nothing is printed."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

Listener: TypeAlias = Callable[[str, float | None], None]
"""Takes what is being done, and the share of it that is done if that is known."""

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report(doing: str, share: float | None = None) -> None:
    if listener := _listener.get():
        listener(doing, share)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
