"""The command that an editor starts."""

import signal
from importlib.util import find_spec
from typing import Annotated

from typer import Option

from svmdsl.errors import SvmError


def lsp(_: Annotated[bool, Option("--stdio", hidden=True)] = True) -> None:
    """Serve an editor, by the Language Server Protocol on standard input and output."""
    if not (find_spec("pygls") and find_spec("pygls.lsp.server")):
        raise SvmError(
            "the language server needs pygls 2 or later, which is not installed",
            help='run pip install ".[editor]" in the clone',
        )
    from svmdsl.editor.server import serve

    # It has nothing to clear up, and an orderly exit would wait for the thread that reads.
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, signal.SIG_DFL)
    serve()
