"""The first line of a `%%svm` cell."""

from __future__ import annotations

import argparse
import keyword
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

from svmdsl.errors import SvmError
from svmdsl.model import Model
from svmdsl.options import DATA, KERNEL, PROBLEM, SOLVING, Sources, given_twice, keywords

USAGE = "%%svm [NAME] [--solve] [--result NAME] [--data D] [--set NAME=VALUE] [--solver S] ..."
_FLAGS = {**PROBLEM, **SOLVING, **DATA}


@dataclass(frozen=True)
class Arguments:
    name: str | None
    result: str | None
    kernel: str | None
    solving: dict[str, Any] | None
    """The keywords of `Model.solve`, if the cell is to be solved."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SvmError(f"%%svm: {message}", help=f"write {USAGE}")


class _Once(argparse.Action):
    def __call__(self, _: Any, parsed: argparse.Namespace, value: Any, flag: Any = None) -> None:
        if getattr(parsed, self.dest) is not None:
            raise given_twice(flag)
        setattr(parsed, self.dest, value)


def _parser() -> _Parser:
    parser = _Parser(add_help=False, allow_abbrev=False)
    parser.add_argument("name", nargs="?")
    parser.add_argument("--solve", action="store_true")
    parser.add_argument("--result", action=_Once)
    parser.add_argument(KERNEL.name, action=_Once)
    for name, flag in _FLAGS.items():
        if flag.metavar is None:
            switch = flag.name.partition("/")[0]
            parser.add_argument(switch, dest=name, action=argparse.BooleanOptionalAction)
        else:
            action: Any = "append" if flag.read else _Once
            parser.add_argument(flag.name, dest=name, action=action, type=flag.type)
    return parser


def read(line: str, variables: Mapping[str, Any]) -> Arguments:
    """Any option means that the cell is solved. Data may be among the notebook's `variables`."""
    parsed = _parser().parse_args(_words(line))
    given = {
        name: _data(value, variables, _FLAGS[name].name) if isinstance(value, Sources) else value
        for name, value in keywords(_FLAGS, vars(parsed)).items()
    }
    solved = given or parsed.solve or parsed.result or parsed.kernel
    return Arguments(
        _variable(parsed.name), _variable(parsed.result), parsed.kernel, given if solved else None
    )


def _words(line: str) -> list[str]:
    words = shlex.shlex(line, posix=True)
    words.whitespace_split, words.escape = True, ""  # a backslash belongs to a Windows path
    try:
        return list(words)
    except ValueError:
        raise SvmError("%%svm: a quotation mark is not closed") from None


def _variable(name: str | None) -> str | None:
    if name is not None and (not name.isidentifier() or keyword.iskeyword(name)):
        raise SvmError(
            f"%%svm: {name!r} cannot be the name of a Python variable", help=f"write {USAGE}"
        )
    return name


def _data(given: Sources, variables: Mapping[str, Any], flag: str) -> Any:
    """One variable, file or sample, or else a variable for each of the model's arrays."""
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
