"""The list of commands, and the way in and out of the program."""

import _thread
import atexit
import gc
import signal
import sys
import threading
from argparse import ArgumentParser
from collections.abc import Sequence
from typing import Any

from svmdsl.cli import console, editing, exits, inspecting, serving, solving
from svmdsl.cli.options import Command
from svmdsl.errors import OutOfMemory, SvmError
from svmdsl.flags import Argument, Flag, Parser
from svmdsl.wording import suggest

_DESCRIPTION = "Write a support vector machine as its mathematics, then solve and compare."
_EXAMPLE = "Try: svmdsl compare hard_margin soft_margin --data overlapping"
_COMMANDS = {
    name: each
    for module in (solving, serving, editing, inspecting)
    for name, each in vars(module).items()
    if isinstance(each, Command)
}

_FEW_FLAGS = 10
_GROUPS = {
    "everyday options": (
        "data label standardize params kernel kernels cv test output plot save keep json"
    ),
    "choosing among fits": "best tune metrics repeats groups baselines match seed",
    "classes and weights": "positive classes multiclass probability weights class_weight",
    "reading the data": (
        "features drop drop_missing fill_missing scale columns header encoding sheet"
    ),
    "tables and pictures": "overlay chart html csv latex predictions",
    "checking homework": "exact rows fix",
    "large data": "memory jobs cluster landmarks",
    "the solver": "solver solvers time_limit solver_options starts verbose",
}
"""The keywords under each title in the help of a command that has more than a few flags."""


def run(words: Sequence[str]) -> int:
    """Run the command that these words make, and give its exit code."""
    if not words or words[0].startswith("-"):
        return _about(words[:1])
    name, *rest = words
    if (command := _COMMANDS.get(name)) is None:
        raise SvmError(f"there is no command {name}", help=suggest(name, _COMMANDS, "commands"))
    prog = f"svmdsl {name}"
    about = {"prog": prog, "description": command.run.__doc__}
    groups = _GROUPS if len(command.flags) > _FEW_FLAGS else {}
    if groups:  # A line that listed every flag would fill the screen.
        named = (each for each in command.flags.values() if isinstance(each, Argument))
        about["usage"] = " ".join(
            [prog, *(e.metavar + "..." * bool(e.nargs) for e in named), "[options]"]
        )
    parser = Parser(command.flags, f"see {prog} --help", groups, **about)
    return command.run(**parser.keywords(rest)) or 0


def _about(words: Sequence[str]) -> int:
    """Print the version or the list of commands, for a line that names no command."""
    flags = {"version": Flag("--version", None, "Show the version.")}
    advice = "the command comes first; see svmdsl --help"
    parser = Parser(flags, advice, prog="svmdsl", description=_DESCRIPTION, epilog=_EXAMPLE)
    listed = parser.add_subparsers(title="commands", metavar="COMMAND", parser_class=ArgumentParser)
    for name, command in _COMMANDS.items():
        listed.add_parser(name, help=command.run.__doc__)
    if "version" not in parser.parse_args(words):
        console.remark(parser.format_help().rstrip())
        return exits.BAD_INPUT
    from importlib import metadata

    console.write(f"svmdsl {metadata.version('svmdsl')}")
    return 0


class _Terminated(BaseException):
    """The exception that SIGTERM raises. A library may catch a `SystemExit`, but not this."""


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
    """Run the program, and turn each way of failing into its message and exit code."""
    console.prepare_streams()
    # Importing SciPy and Pyomo makes many objects and no garbage. Looking for some, then and at
    # exit, would take a third of a small solve's whole time.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    usual, hook = signal.signal(signal.SIGTERM, _terminate), sys.unraisablehook
    sys.unraisablehook = _signal_again
    try:
        sys.exit(run(sys.argv[1:]))
    except KeyboardInterrupt:
        console.remark("interrupted")
        sys.exit(exits.INTERRUPTED)
    except _Terminated:
        sys.exit(exits.TERMINATED)
    except SvmError as error:
        console.complain(error)
        sys.exit(exits.UNSOLVED if isinstance(error, OutOfMemory) else exits.BAD_INPUT)
    except MemoryError:
        console.complain(SvmError("out of memory", help="try fewer rows or features"))
        sys.exit(exits.UNSOLVED)
    finally:
        signal.signal(signal.SIGTERM, usual)
        sys.unraisablehook = hook
