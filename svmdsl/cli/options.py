"""Declaring a command, and passing its flags on to the Python API."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from svmdsl.flags import Argument, Flag, Flags, Sources
from svmdsl.options import DATA, DataOptions

MODEL = Argument("MODEL", "A .svm file or a shipped model.")
MODELS = Argument("MODEL", ".svm files or shipped models.", "+")
JSON = Flag("--json", None, "Print JSON and nothing else.")
PLOT = Flag("--plot", "FILE", "Draw it, as .png, .svg or .pdf.")


class Command(NamedTuple):
    """A command's flags, and the function that takes their keywords. The function's docstring is
    the command's help, and it returns the exit code, or None for 0."""

    flags: Flags
    run: Callable[..., int | None]


def command(**flags: Flag | Argument) -> Callable[[Callable[..., int | None]], Command]:
    """Make the decorated function a command with these flags."""
    return partial(Command, flags)


def output_flag(help: str, metavar: str = "FILE") -> Flag:
    """Make the flag `-o`, with one command's help for it."""
    return Flag("--output", metavar, help, other="-o")


def for_python(given: Mapping[str, Any]) -> dict[str, Any]:
    """Give the flags' keywords for the Python API, in which `--data NAME=FILE` is `arrays`."""
    found = {name: v.main if isinstance(v, Sources) else v for name, v in given.items()}
    if "data" in given:
        found["arrays"] = given["data"].arrays
    if "test" in given and (arrays := given["test"].arrays):
        from svmdsl.data import read

        reading = {name: given[name] for name in given.keys() & DATA.keys() - {"data"}}
        found["test"] = read(found["test"], DataOptions(**reading, arrays=arrays))
    return found
