"""A line of progress on a terminal, which says what a long command is doing and is then erased.

A report only stores its words, and one thread draws them.
"""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from svmdsl import progress
from svmdsl.cli.console import harmless

DELAY = 0.5
INTERVAL = 0.1

_BAR_WIDTH = 20
_USUAL_COLUMNS = 80
_ERASE = "\r\x1b[K"


@contextmanager
def progress_shown(wanted: bool = True) -> Iterator[None]:
    """Show the library's reports on standard error, if that is a terminal that can erase them."""
    if not (wanted and sys.stderr.isatty()) or os.environ.get("TERM") in ("dumb", "unknown"):
        yield
        return
    line = _Line(sys.stderr.fileno())
    line.start()
    try:
        with progress.listening(line.hear):
            yield
    finally:
        line.finished.set()
        line.join()


class _Line(threading.Thread):
    """The thread that draws the latest report, from `DELAY` seconds on until it is `finished`."""

    def __init__(self, terminal: int) -> None:
        super().__init__(daemon=True)
        self.terminal = terminal
        self.began = time.monotonic()
        self.finished = threading.Event()
        self.latest: tuple[str, float | None] = ("working", None)

    def hear(self, doing: str, share: float | None) -> None:
        self.latest = doing, share

    def run(self) -> None:
        if self.finished.wait(DELAY):
            return
        with suppress(OSError):  # the terminal has gone
            while not self.finished.is_set():
                self._draw(self._text())
                self.finished.wait(INTERVAL)
            self._draw("")

    def _draw(self, text: str) -> None:
        with suppress(OSError):  # a job in the background must not write over the shell's prompt
            if sys.platform != "win32" and os.tcgetpgrp(self.terminal) != os.getpgrp():
                return
        os.write(self.terminal, (_ERASE + text).encode(errors="replace"))

    def _text(self) -> str:
        from rich.cells import set_cell_size

        doing, share = self.latest
        words = [str(timedelta(seconds=int(time.monotonic() - self.began)))]
        if share is not None:
            words += [("━" * round(share * _BAR_WIDTH)).ljust(_BAR_WIDTH, "·"), f"{share:.0%}"]
        columns = 0
        with suppress(OSError, ValueError):  # Windows raises the second before Python 3.12
            columns = os.get_terminal_size(self.terminal).columns
        text = " ".join(words + harmless(doing).split())
        return set_cell_size(text, (columns or _USUAL_COLUMNS) - 1).rstrip()
