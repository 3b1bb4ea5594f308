"""The first line of a `%%svm` cell."""

import keyword
import shlex
from collections.abc import Mapping
from typing import Any

from svmdsl.errors import SvmError
from svmdsl.flags import Argument, Flag, Flags, Parser, Sources
from svmdsl.model import Model
from svmdsl.options import DATA, KERNEL, PROBLEM, SOLVING

USAGE = "%%svm [NAME] [--solve] [--result NAME] [--data D] [--set NAME=VALUE] [--solver S] ..."
_OWN: Flags = {
    "name": Argument("NAME", "Keep the model in this variable.", "?"),
    "solve": Flag("--solve", None, "Solve a model that needs no other option."),
    "result": Flag("--result", "NAME", "Keep the result in this variable."),
}
_FLAGS = {**_OWN, "kernel": KERNEL, **PROBLEM, **SOLVING, **DATA}


def read(line: str, variables: Mapping[str, Any]) -> dict[str, Any]:
    """Give the values of the model's name and of the flags, by their keywords. Data may be among
    the notebook's `variables`."""
    parser = Parser(_FLAGS, f"write {USAGE}", prog="%%svm", add_help=False)
    words = shlex.shlex(line, posix=True)
    words.whitespace_split, words.escape = True, ""  # a backslash belongs to a Windows path
    try:
        given = parser.keywords(list(words))
    except ValueError:
        parser.error("a quotation mark is not closed")
    for name in map(given.get, ("name", "result")):
        if name is not None and (not name.isidentifier() or keyword.iskeyword(name)):
            parser.error(f"{name!r} cannot be the name of a Python variable")
    return {
        name: _data(value, variables, f"--{name}") if isinstance(value, Sources) else value
        for name, value in given.items()
    }


def _data(given: Sources, variables: Mapping[str, Any], flag: str) -> Any:
    """Find one variable, file or sample, or else a variable for each of the model's arrays."""
    if given.main and given.arrays:
        fix = f"give one source, or a variable for each array, as in {flag} X=points"
        raise SvmError(f"{flag} names both {given.main} and single arrays", help=fix)
    if given.main:
        found = variables.get(given.main, given.main)
        return given.main if isinstance(found, Model) else found
    for variable in given.arrays.values():
        if variable not in variables:
            raise SvmError(
                f"{flag}: the notebook has no variable named {variable}",
                help="run the cell that defines it first",
            )
    return {name: variables[variable] for name, variable in given.arrays.items()}
