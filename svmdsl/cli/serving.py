"""The command that opens the workbench."""

import threading
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from svmdsl.cli import console
from svmdsl.cli.options import command
from svmdsl.errors import SvmError
from svmdsl.flags import Argument, Flag

MOST_MODELS = 4


@command(
    models=Argument("MODEL", "Up to four .svm files or shipped models to start with.", "*"),
    data=Flag("--data", "FILE", "A file or a sample to start with."),
    port=Flag("--port", "N", "The port on 127.0.0.1. The default is 8765, or any free one.", int),
    no_browser=Flag("--no-browser", None, "Print the address, but do not open it."),
)
def serve(
    models: Sequence[str] = (),
    data: str | None = None,
    port: int | None = None,
    no_browser: bool = False,
) -> None:
    """Open the workbench: edit models and drag the points in a browser."""
    if missing := [name for name in ("tornado", "latex2mathml", "orjson") if not find_spec(name)]:
        raise SvmError(
            f"the workbench needs {missing[0]}, which is not installed",
            help='run pip install ".[web]" in the clone',
        )
    if len(models) > MOST_MODELS:
        raise SvmError(f"the workbench holds {MOST_MODELS} models, and {len(models)} were given")
    if port is not None and not 0 <= port < 2**16:
        raise SvmError(f"--port is a number from 0 to {2**16 - 1}, and it is {port}")
    import webbrowser

    from svmdsl import catalog
    from svmdsl.web import server

    def announce(address: str) -> None:
        console.write(address)
        console.remark("The workbench is at that address. Press Ctrl-C to stop it.")
        if not no_browser:  # Opening a browser may not return until it is closed.
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()

    # A model with mistakes opens too, to be mended.
    texts = [{"name": Path(each).stem, "text": catalog.source(each).text} for each in models]
    server.serve({"formulations": texts, "data": _opened(data)}, port, announce)


def _opened(data: str | None) -> dict[str, Any] | None:
    """Read the data that the page starts with."""
    if data is None:
        return None
    from svmdsl.data import read
    from svmdsl.data.catalog import samples
    from svmdsl.web import points

    if data in samples() and not Path(data).is_file():
        return {"sample": data}
    return {**points.for_page(read(data)), "name": Path(data).name}
