"""The `%%svm` cell magic."""

from typing import Any

from svmdsl.errors import SvmError
from svmdsl.model import Model, parse
from svmdsl.notebook import arguments
from svmdsl.results import Result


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

    given = arguments.read(line, variables)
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
