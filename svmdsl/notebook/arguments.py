"""The first line of a `%%svm` cell."""

import argparse
import keyword
import re
import shlex
from collections.abc import Mapping
from typing import Any, NoReturn

from svmdsl.errors import SvmError
from svmdsl.model import Model
from svmdsl.options import DATA, KERNEL, PROBLEM, SOLVING, Flag, Sources, given_twice, keywords

USAGE = "%%svm [NAME] [--solve] [--result NAME] [--data D] [--set NAME=VALUE] [--solver S] ..."
_OWN = {
    "solve": Flag("--solve", None, "Solve a model that needs no other option."),
    "result": Flag("--result", "NAME", "Keep the result in this variable."),
}
_FLAGS = {**_OWN, "kernel": KERNEL, **PROBLEM, **SOLVING, **DATA}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SvmError(f"%%svm: {message}", help=f"write {USAGE}")


class _Once(argparse.Action):
    def __call__(self, _: Any, parsed: argparse.Namespace, value: Any, flag: Any = None) -> None:
        if getattr(parsed, self.dest) is not None:
            raise given_twice(flag)
        setattr(parsed, self.dest, value)


def read(line: str, variables: Mapping[str, Any]) -> tuple[str | None, dict[str, Any]]:
    """Give the model's name, if there is one, and the values of the flags by their keywords. Data
    may be among the notebook's `variables`."""
    parser = _Parser(add_help=False, allow_abbrev=False)
    parser.add_argument("name", nargs="?")
    for name, flag in _FLAGS.items():
        if flag.metavar is None:
            switch = flag.name.partition("/")[0]
            parser.add_argument(switch, dest=name, action=argparse.BooleanOptionalAction)
        else:
            action: Any = "append" if flag.read else _Once
            parser.add_argument(flag.name, dest=name, action=action, type=flag.type)
    # argparse would take the value in `--classes -1,1` for a flag.
    words = shlex.shlex(re.sub(r"(--[a-z-]+) +(?=-\d)", r"\1=", line), posix=True)
    words.whitespace_split, words.escape = True, ""  # a backslash belongs to a Windows path
    try:
        parsed = parser.parse_args(list(words))
    except ValueError:
        parser.error("a quotation mark is not closed")
    for name in (parsed.name, parsed.result):
        if name is not None and (not name.isidentifier() or keyword.iskeyword(name)):
            parser.error(f"{name!r} cannot be the name of a Python variable")
    return parsed.name, {
        name: _data(value, variables, _FLAGS[name].name) if isinstance(value, Sources) else value
        for name, value in keywords(_FLAGS, vars(parsed)).items()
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
