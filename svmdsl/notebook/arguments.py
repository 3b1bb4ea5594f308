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
from svmdsl.options import pairs

USAGE = (
    "%%svm [NAME] [--solve] [--data D] [--set NAME=VALUE] [--solver S] [--time-limit SECONDS] "
    "[--label COLUMN] [--positive CLASS] [--standardize] [--test D] [--result NAME]"
)


@dataclass(frozen=True)
class Arguments:
    name: str | None
    result: str | None
    solving: dict[str, Any] | None
    """The keywords of `Model.solve`, if the cell is to be solved."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SvmError(f"%%svm: {message}", help=f"write {USAGE}")


def _parser() -> _Parser:
    parser = _Parser(add_help=False, allow_abbrev=False, argument_default=argparse.SUPPRESS)
    parser.add_argument("name", nargs="?", default=None)
    for option in ("--solve", "--standardize"):
        parser.add_argument(option, action="store_true")
    for option in ("--data", "--set"):
        parser.add_argument(option, action="append")
    for option in ("--solver", "--label", "--positive", "--test", "--result"):
        parser.add_argument(option)
    parser.add_argument("--time-limit", type=float)
    return parser


def read(line: str, variables: Mapping[str, Any]) -> Arguments:
    """Any option means that the cell is solved. Data may be among the notebook's `variables`."""
    given = vars(_parser().parse_args(_words(line)))
    name = _variable(given.pop("name"))
    if not given:
        return Arguments(name, None, None)
    given.pop("solve", None)
    result = _variable(given.pop("result", None))
    given["params"] = pairs(given.pop("set", []), "--set", "C=10")
    given["data"] = _data(given.pop("data", []), variables)
    if "test" in given:
        given["test"] = _source(given["test"], variables)
    return Arguments(name, result, given)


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


def _data(texts: list[str], variables: Mapping[str, Any]) -> Any:
    """One source, or else a variable for each of the model's arrays."""
    if not texts:
        return None
    name, equals, _ = texts[0].partition("=")
    if len(texts) == 1 and not (equals and name.isidentifier()):
        return _source(texts[0], variables)
    arrays = pairs(texts, "--data", "X=points --data y=labels")
    for variable in arrays.values():
        if variable not in variables:
            raise SvmError(
                f"--data: the notebook has no variable named {variable}",
                help="run the cell that defines it first",
            )
    return {name: variables[variable] for name, variable in arrays.items()}


def _source(word: str, variables: Mapping[str, Any]) -> Any:
    """A notebook's variable, or else the word itself as a file or a sample."""
    found = variables.get(word, word)
    return word if isinstance(found, Model) else found
