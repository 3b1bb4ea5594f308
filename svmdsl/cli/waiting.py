"""One passing line on a terminal that says what a long command is doing.

A report only stores its words, and one thread draws them. A forked solver has no such thread, so
it never draws, and no fork happens while a line is being drawn, so it inherits no held lock.
"""

from __future__ import annotations

import io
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
_COLUMNS = 80
_ERASE = "\r\x1b[K"
_DRAWING = threading.Lock()

if sys.platform != "win32":
    os.register_at_fork(
        before=_DRAWING.acquire, after_in_parent=_DRAWING.release, after_in_child=_DRAWING.release
    )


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
                if self._in_foreground():
                    with _DRAWING:
                        self._write(_ERASE + self._text())
                self.finished.wait(INTERVAL)
            if self._in_foreground():
                self._write(_ERASE)

    def _in_foreground(self) -> bool:
        """A job in the background must not write over the shell's prompt."""
        with suppress(OSError):
            return sys.platform == "win32" or os.tcgetpgrp(self.terminal) == os.getpgrp()
        return True

    def _columns(self) -> int:
        with suppress(OSError, ValueError):  # Windows before Python 3.12 knows only 0, 1 and 2
            return os.get_terminal_size(self.terminal).columns or _COLUMNS
        return _COLUMNS

    def _write(self, text: str) -> None:
        os.write(self.terminal, text.encode(errors="replace"))

    def _text(self) -> str:
        from rich.console import Console
        from rich.progress_bar import ProgressBar
        from rich.text import Text

        doing, share = self.latest
        width = self._columns() - 1
        sink = io.StringIO()
        console = Console(file=sink, force_terminal=True, width=width)
        line = Text()
        line.append(f"{timedelta(seconds=int(time.monotonic() - self.began))} ", "dim")
        if share is not None:
            for part in console.render(ProgressBar(1, share, _BAR_WIDTH)):
                line.append(part.text, part.style)
            line.append(f" {share:.0%} ")
        line.append(" ".join(harmless(doing).split()))
        line.truncate(width)
        with console.capture() as captured:
            console.print(line, end="", no_wrap=True)
        return captured.get()
