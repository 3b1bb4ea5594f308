"""The list of commands, and the way in and out of the program."""

import _thread
import atexit
import gc
import signal
import sys
import threading
from typing import Annotated, Any

import typer

from svmdsl.cli import console, editing, exits, inspecting, solving
from svmdsl.cli.options import Command
from svmdsl.errors import SvmError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Try: svmdsl compare hard_margin soft_margin --data overlapping",
)
for command in (
    solving.solve,
    solving.compare,
    solving.same,
    solving.predict,
    editing.check,
    editing.fmt,
    editing.lsp,
    inspecting.explain,
    inspecting.export,
    inspecting.dual,
    inspecting.models,
    inspecting.solvers,
):
    app.command(cls=Command)(command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib import metadata

        console.write(f"svmdsl {metadata.version('svmdsl')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Write a support vector machine as its mathematics, then solve and compare."""


class _Terminated(BaseException):
    """SIGTERM. A library may take a `SystemExit` for its own failure, but none catches this."""


def _terminate(*_: object) -> None:
    """Leave by an exception, so that temporary files and workers go too."""
    raise _Terminated


def _signal_again(lost: Any) -> None:
    """Repeat a signal whose exception was raised where Python can only drop it, as in a destructor
    or a call back from compiled code."""
    number = {KeyboardInterrupt: signal.SIGINT, _Terminated: signal.SIGTERM}.get(lost.exc_type)
    if number is None:
        sys.__unraisablehook__(lost)
    else:
        threading.Timer(0.01, _thread.interrupt_main, [number]).start()


def main() -> None:
    console.prepare_streams()
    # Importing SciPy and Pyomo makes many objects and no garbage. Looking for some, then and at
    # exit, would take a third of a small solve's whole time.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    usual, hook = signal.signal(signal.SIGTERM, _terminate), sys.unraisablehook
    sys.unraisablehook = _signal_again
    try:
        app(prog_name="svmdsl")
    except SystemExit as stop:
        # Typer turns Ctrl-C into this exit, and says nothing.
        if stop.code == exits.INTERRUPTED:
            console.remark("interrupted")
        raise
    except KeyboardInterrupt:
        console.remark("interrupted")
        sys.exit(exits.INTERRUPTED)
    except _Terminated:
        sys.exit(exits.TERMINATED)
    except SvmError as error:
        console.complain(error)
        sys.exit(exits.BAD_INPUT)
    except MemoryError:
        console.complain(SvmError("out of memory", help="try fewer rows or features"))
        sys.exit(exits.UNSOLVED)
    finally:
        signal.signal(signal.SIGTERM, usual)
        sys.unraisablehook = hook
