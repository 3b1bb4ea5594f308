"""Writing to a terminal, a pipe or a file. Text is never read as markup."""

import io
import json
import os
import re
import shutil
import sys
from typing import Any, TextIO

from svmdsl.errors import SvmError

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_STYLES = {
    r"(?m)^error:": "bold red",
    r"(?m)^help:": "bold cyan",
    r"(?m)^warning\b:?": "bold yellow",
    r"(?m)(?<= )(optimal|feasible|ok)(?= +[-\d]|$)": "green",
    r"(?m)(?<= )(infeasible|unbounded)(?= +-|$)": "yellow",
    r"(?m)(?<= )(unsolved|refused)(?= +[-\d]|$)": "red",
}


def prepare_streams() -> None:
    """Make both output streams write UTF-8, whatever the system's code page. A closed one discards
    its text."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:
            setattr(sys, name, io.TextIOWrapper(io.BytesIO(), "utf-8", "backslashreplace"))
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def width() -> int:
    """Give the number of columns to fill. Piped output does not depend on the window."""
    return max(40, shutil.get_terminal_size().columns) if sys.stdout.isatty() else 80


def show(report: str | dict[str, Any] | list[Any]) -> None:
    """Print a report: text for people to read, or records as JSON."""
    is_text = isinstance(report, str)
    write(_coloured(str(report), sys.stdout) if is_text else json.dumps(report, allow_nan=False))


def write(text: str) -> None:
    """Print text as it is."""
    _send(text, sys.stdout)


def complain(error: SvmError, severity: str = "error", spaced: bool = False) -> None:
    """Print an error or a warning on standard error, with a blank line after it if `spaced`."""
    _send(_coloured(f"{severity}: {error}" + "\n" * spaced, sys.stderr), sys.stderr)


def remark(text: str) -> None:
    """Print a line on standard error."""
    _send(harmless(text), sys.stderr)


def harmless(text: str) -> str:
    """Replace the control characters that a terminal would obey."""
    return _CONTROL.sub("\ufffd", text)


def _coloured(text: str, stream: TextIO) -> str:
    """Remove all that a terminal would obey from the text, and then add our own colours."""
    text = harmless(text)
    if not stream.isatty():
        return text
    from rich.console import Console
    from rich.text import Text

    styled = Text(text)
    for pattern, style in _STYLES.items():
        styled.highlight_regex(pattern, style)
    terminal = Console(file=stream, soft_wrap=True)
    with terminal.capture() as captured:
        terminal.print(styled, end="")
    return captured.get()


def _send(text: str, stream: TextIO) -> None:
    try:
        print(text, file=stream, flush=True)
    except OSError as error:
        # Python flushes the stream again when it exits, and that must not fail too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if stream is sys.stdout and not isinstance(error, BrokenPipeError):
            raise SvmError(f"cannot write the output: {error.strerror}") from None
