"""The `%%svm` cell magic."""

import keyword
import shlex
from collections.abc import Mapping
from typing import Any

from svmdsl.errors import SvmError
from svmdsl.flags import Argument, Flag, Flags, Parser, Sources
from svmdsl.model import Model, parse
from svmdsl.options import DATA, KERNEL, PROBLEM, SOLVING
from svmdsl.results import Result

USAGE = "%%svm [NAME] [--solve] [--result NAME] [--data D] [--set NAME=VALUE] [--solver S] ..."
_OWN: Flags = {
    "name": Argument("NAME", "Keep the model in this variable.", "?"),
    "solve": Flag("--solve", None, "Solve a model that needs no other option."),
    "result": Flag("--result", "NAME", "Keep the result in this variable."),
}
_FLAGS = {**_OWN, "kernel": KERNEL, **PROBLEM, **SOLVING, **DATA}


class CellError(SvmError):
    """A mistake in a cell. It stops Run All, and IPython shows it without a traceback."""

    def _render_traceback_(self) -> list[str]:
        return f"error: {self}".split("\n")


def register(shell: Any) -> None:
    """Give an IPython shell the magic."""

    def svm(line: str, cell: str) -> Model | Result:
        """Write a model in a cell, keep it in the variable NAME, and show it typeset.

        %%svm [NAME] [--solve] [--result NAME] [--data D] [--set NAME=VALUE] [--solver S] ...

        With any option, the model is solved too, and --result keeps the result in a variable.
        D is a variable, a file or a sample. --data X=points --data y=labels gives arrays by name.
        The other options are those that `svmdsl solve` has for its data, kernel and solver.
        """
        try:
            return _run(line, cell, shell.user_ns)
        except SvmError as error:
            raise CellError(*error.args) from None

    shell.register_magic_function(svm, "cell")


def _run(line: str, cell: str, variables: dict[str, Any]) -> Model | Result:
    from IPython.display import display

    given = _arguments(line, variables)
    name = given.pop("name", None)
    # The blank line stands for the magic's own, so that errors give the cell's line numbers.
    model = parse("\n" + cell, name or "cell").with_kernel(given.get("kernel"))
    if name:
        variables[name] = model
    if not given:
        return model
    display(model)
    result = model.solve(**{k: given[k] for k in given if k not in ("solve", "result", "kernel")})
    if "result" in given:
        variables[given["result"]] = result
    return result


def _arguments(line: str, variables: Mapping[str, Any]) -> dict[str, Any]:
    """Read a cell's first line as the model's name and the flags' values, by their keywords. Data
    may be among the notebook's `variables`."""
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
            fix = "run the cell that defines it first"
            raise SvmError(f"{flag}: the notebook has no variable named {variable}", help=fix)
    return {name: variables[variable] for name, variable in given.arrays.items()}
